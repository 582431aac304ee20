//! Text cut into blocks of whole records, which can be parsed side by side.

use std::io::Read;

use anyhow::{Error, Result, anyhow, bail};
use memchr::{memchr_iter, memchr2, memrchr2};

/// The most bytes in one line, or in one record that spans lines.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The most cells or members in a record: more than the widest vector and all fields need.
pub const MAX_CELLS: usize = 1 << 17;
/// Small enough to be parsed while it is in the cache.
const BLOCK_BYTES: usize = 1 << 20;

/// The length of the whole records with which some text begins, or 0.
pub type Cut<'a> = &'a dyn Fn(&[u8]) -> usize;

pub struct Block {
    pub text: Vec<u8>,
    pub first_line: u64,
    pub is_last: bool,
}

pub struct Blocks {
    input: Box<dyn Read>,
    unread: Vec<u8>,
    line: u64,
    /// Whether `unread` holds all that is left.
    ended: bool,
    finished: bool,
}

impl Blocks {
    pub fn new(input: impl Read + 'static) -> Self {
        Blocks { input: Box::new(decoded(input)), unread: Vec::new(), line: 1, ended: false, finished: false }
    }

    /// Whole records from the start: a block of them, and more where that has under so many lines. They
    /// stay to be read.
    pub fn sample(&mut self, lines: u64, cut: Cut) -> Result<Block> {
        let mut length = self.fill(0, cut)?;
        while !self.ended && length < MAX_RECORD_BYTES && count_lines(&self.unread[..length]) < lines {
            length = self.fill(length, cut)?;
        }
        Ok(Block { text: self.unread[..length].to_vec(), first_line: self.line, is_last: self.ended })
    }

    /// Drops the first bytes of the sample.
    pub fn skip(&mut self, bytes: usize) {
        let bytes = bytes.min(self.unread.len());
        self.line += count_lines(&self.unread[..bytes]);
        self.unread.drain(..bytes);
    }

    /// The last block may be empty.
    pub fn next(&mut self, cut: Cut) -> Result<Option<Block>> {
        if self.finished {
            return Ok(None);
        }
        let length = self.fill(0, cut)?;
        let rest = self.unread.split_off(length);
        let text = std::mem::replace(&mut self.unread, rest);
        let first_line = self.line;
        self.line += count_lines(&text);
        self.finished = self.ended;
        Ok(Some(Block { text, first_line, is_last: self.ended }))
    }

    /// Reads until a record ends after `start`, and returns where the last whole one ends.
    fn fill(&mut self, start: usize, cut: Cut) -> Result<usize> {
        let mut wanted = BLOCK_BYTES;
        loop {
            let missing = (start + wanted).saturating_sub(self.unread.len());
            if !self.ended {
                self.unread.reserve(missing);
                self.ended =
                    self.input.by_ref().take(missing as u64).read_to_end(&mut self.unread)? < missing;
            }
            let (before, text) = self.unread.split_at(start);
            match if self.ended { text.len() } else { cut(text) } {
                0 if self.ended => return Ok(start),
                0 if wanted < MAX_RECORD_BYTES => wanted *= 4,
                0 => {
                    let blank = text.len() - text.trim_ascii_start().len();
                    bail!(
                        "line {}: the record that starts here does not end within {} MiB, which is the limit; \
                         a quote or a bracket may be left open",
                        self.line + count_lines(before) + count_lines(&text[..blank]),
                        MAX_RECORD_BYTES >> 20
                    )
                }
                length => return Ok(start + length),
            }
        }
    }
}

/// UTF-8 without a byte-order mark. Bytes that are no UTF-8 pass, to be refused with their place.
pub fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The line ends in `text`, each of which is LF, CRLF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// The length of the line end that starts at `at`, which is 0 at the end of the text.
pub fn line_end_length(text: &[u8], at: usize) -> usize {
    if text[at..].starts_with(b"\r\n") { 2 } else { usize::from(at < text.len()) }
}

/// The [`Cut`] for records of one line. A final CR may be half of a line end, so it ends nothing yet.
pub fn cut_lines(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text))
        .map_or(0, |at| at + line_end_length(text, at))
}

impl Block {
    /// Each line that is not blank, with its number and the offset after it.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (text, mut start) = (&self.text[..], 0);
        let lines = (self.first_line..).map_while(move |number| {
            let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
            let length = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            start += length + line_end_length(rest, length);
            Some(Line { text: &rest[..length], number, end: start })
        });
        lines.filter(|line| !line.text.trim_ascii().is_empty())
    }

    /// Puts the place of a line before what is wrong with it.
    pub fn in_line(&self, line: &Line) -> impl Fn(Error) -> Error {
        move |cause| {
            let stops_short = line.end == self.text.len() && !matches!(self.text[..], [.., b'\n' | b'\r']);
            let hint =
                if stops_short { "; the file ends within this line, so it may be cropped" } else { "" };
            anyhow!("line {}: {cause}{hint}", line.number)
        }
    }
}

pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    pub end: usize,
}
