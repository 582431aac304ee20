//! Cutting bytes into records as they arrive, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use anyhow::{Result, anyhow};

use crate::Source;
use crate::text::decoded;

/// The most bytes in a line or a CSV record, without its line end.
const MAX_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;

/// Where a CSV record has got to. Only a quote at the start of a cell opens anything.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    CellStart,
    Bare,
    Quotes,
    AfterQuote,
}

pub struct Frames {
    input: BufReader<Box<dyn Read>>,
    line_end: u8,
    /// For CSV, what may stand between cells. A line end within quotes then ends no record.
    pub separators: Vec<u8>,
    within: Within,
    record: Vec<u8>,
    /// Whether `record` has been given out.
    is_whole: bool,
    /// The rest of a record that was refused is dropped as it comes.
    is_refused: bool,
    /// That on which the record begins.
    first_line: u64,
    line: u64,
    has_ended: bool,
    /// The lines that a stray quote had taken in, with their numbers, and the one that was given out last.
    freed: VecDeque<(u64, Vec<u8>)>,
    last_freed: Vec<u8>,
}

impl Frames {
    pub fn new(source: Source) -> Frames {
        // A lone CR is a control character in a post, except in a file whose lines all end so.
        let head = source.head();
        let ends_in_returns = !head.contains(&b'\n') && head.trim_ascii_end().contains(&b'\r');
        // The decoder waits for three bytes, which a first line need not have.
        let may_have_mark = head.first().is_some_and(|first| !first.is_ascii());
        let input: Box<dyn Read> = if may_have_mark { Box::new(decoded(source)) } else { Box::new(source) };
        Frames {
            input: BufReader::with_capacity(READ_BYTES, input),
            line_end: if ends_in_returns { b'\r' } else { b'\n' },
            separators: Vec::new(),
            within: Within::CellStart,
            record: Vec::new(),
            is_whole: false,
            is_refused: false,
            first_line: 1,
            line: 1,
            has_ended: false,
            freed: VecDeque::new(),
            last_freed: Vec::new(),
        }
    }

    /// Waits for more bytes, or for the end. It returns false if the end had come before.
    pub fn wait(&mut self) -> io::Result<bool> {
        while !self.has_ended {
            match self.input.fill_buf() {
                Ok(bytes) => {
                    self.has_ended = bytes.is_empty();
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// The next record that has arrived whole, with the number of its first line. It never waits.
    pub fn next(&mut self) -> Option<Result<(u64, &[u8])>> {
        if let Some((line, bytes)) = self.freed.pop_front() {
            self.last_freed = bytes;
            return Some(Ok((line, self.last_freed.strip_suffix(b"\r").unwrap_or(&self.last_freed))));
        }
        if std::mem::take(&mut self.is_whole) {
            self.record.clear();
        }
        while !self.is_whole && !self.input.buffer().is_empty() {
            if self.record.is_empty() && !self.is_refused {
                self.first_line = self.line;
            }
            let is_last_piece = self.take_piece();
            if self.is_refused {
                self.record.clear();
                self.is_refused = !is_last_piece;
            } else if self.record.len() - usize::from(self.record.ends_with(b"\r")) > MAX_BYTES {
                let (line, most, is_open) = (self.first_line, MAX_BYTES >> 20, self.within == Within::Quotes);
                if !(is_open && self.free_later_lines()) {
                    self.record.clear();
                    self.is_refused = !is_last_piece;
                }
                let hint = if is_open { "; a quote may be left open" } else { "" };
                return Some(Err(anyhow!("line {line}: it is longer than the limit of {most} MiB{hint}")));
            } else {
                self.is_whole = is_last_piece;
            }
        }
        self.is_whole |= self.has_ended && !self.record.is_empty();
        self.is_whole.then(|| Ok((self.first_line, self.record.strip_suffix(b"\r").unwrap_or(&self.record))))
    }

    /// For a bad record that spans lines, as a stray quote makes one. Its later lines become records, one each,
    /// so that none is lost and none is read a third time. Tells whether there were any.
    pub fn free_later_lines(&mut self) -> bool {
        let Some(last_end) = memchr::memrchr(self.line_end, &self.record) else { return false };
        let unfinished = self.record.split_off(if self.is_whole { self.record.len() } else { last_end + 1 });
        let lines = std::mem::replace(&mut self.record, unfinished);
        let lines = lines.split(|&byte| byte == self.line_end).map(<[u8]>::to_vec);
        self.freed = (self.first_line..).zip(lines).skip(1).collect();
        self.within = self.record.iter().fold(Within::CellStart, |within, &byte| self.after(within, byte));
        self.first_line = self.line;
        true
    }

    /// Moves bytes to the record up to the next line end, and tells whether that ends the record.
    fn take_piece(&mut self) -> bool {
        let bytes = self.input.buffer();
        let end = memchr::memchr(self.line_end, bytes);
        let piece = &bytes[..end.unwrap_or(bytes.len())];
        if !self.separators.is_empty() {
            self.within = piece.iter().fold(self.within, |within, &byte| self.after(within, byte));
        }
        self.record.extend(piece);
        self.input.consume(end.map_or(piece.len(), |end| end + 1));
        if end.is_none() {
            return false;
        }
        self.line += 1;
        // A refused record ends with its line, or its quote could take the rest of the input.
        if self.within == Within::Quotes && !self.is_refused {
            self.record.push(self.line_end);
            return false;
        }
        self.within = Within::CellStart;
        true
    }

    fn after(&self, within: Within, byte: u8) -> Within {
        match (within, byte) {
            (Within::Quotes, b'"') => Within::AfterQuote,
            (Within::Quotes, _) | (Within::CellStart | Within::AfterQuote, b'"') => Within::Quotes,
            _ if self.separators.contains(&byte) => Within::CellStart,
            (Within::CellStart, b' ') => Within::CellStart,
            _ => Within::Bare,
        }
    }
}
