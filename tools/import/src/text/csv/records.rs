//! The records and cells of CSV text.
//!
//! The parser of the csv crate is called for each quoted cell by itself. That allows spaces before an opening
//! quote, and tells quoted text, which is kept to the letter, from bare text, which is trimmed.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memchr_iter, memchr2};

use crate::text::blocks::{Block, MAX_CELLS, count_lines, cut_lines, line_end_length};

pub const QUOTING_RULE: &str = "a quote within a cell is written twice, and the whole cell is put in quotes";

#[derive(Clone, Default)]
pub struct Record {
    text: Vec<u8>,
    cells: Vec<Range<usize>>,
    pub line: u64,
    /// Where it starts and ends in its block.
    pub offset: usize,
    pub end: usize,
    /// Whether it is a line of nothing but spaces.
    pub is_blank: bool,
    /// Whether a quoted cell has a line end in it.
    pub spans_lines: bool,
}

impl Record {
    /// A line as it would be read if quotes meant nothing.
    pub fn without_quoting(line: &[u8], separator: u8) -> Record {
        let mut record = Record::default();
        for cell in line.split(|&byte| byte == separator).take(MAX_CELLS) {
            let start = record.text.len();
            record.text.extend_from_slice(cell.trim_ascii());
            record.cells.push(start..record.text.len());
        }
        record
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// Empty beyond the last cell.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| &self.text[cell.clone()])
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells.iter().map(|cell| &self.text[cell.clone()])
    }

    /// The width without empty cells at the end.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

pub struct Records<'a> {
    parser: Reader,
    separator: u8,
    text: &'a [u8],
    at: usize,
    line: u64,
    /// Room for a quoted cell without its quotes.
    unquoted: Vec<u8>,
}

impl<'a> Records<'a> {
    pub fn new(block: &'a Block, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        let unquoted = vec![0; block.text.len() + 1];
        Records { parser, separator, text: &block.text, at: 0, line: block.first_line, unquoted }
    }

    /// The same parser for other text, which begins on `line`.
    pub fn with_text(self, text: &[u8], line: u64) -> Records<'_> {
        let Records { parser, separator, mut unquoted, .. } = self;
        unquoted.resize(unquoted.len().max(text.len() + 1), 0);
        Records { parser, separator, text, at: 0, line, unquoted }
    }

    /// Up to `count` records that are not empty, and the fault that came before there were so many.
    pub fn first_filled(mut self, count: usize) -> (Vec<Record>, Result<()>) {
        let (mut records, mut record) = (Vec::new(), Record::default());
        while records.len() < count {
            match self.read(&mut record) {
                Ok(true) => records.extend((record.extent() > 0).then(|| record.clone())),
                Ok(false) => break,
                Err(error) => return (records, Err(error)),
            }
        }
        (records, Ok(()))
    }

    /// Reads the next record, or returns false at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.text.clear();
        record.cells.clear();
        (record.line, record.offset) = (self.line, self.at);
        if self.at == self.text.len() {
            return Ok(false);
        }
        loop {
            ensure!(record.width() < MAX_CELLS, "line {}: it has more than {MAX_CELLS} cells", record.line);
            let start = record.text.len();
            self.read_cell(record)?;
            record.cells.push(start..record.text.len());
            if self.text.get(self.at) != Some(&self.separator) {
                break;
            }
            self.at += 1;
        }
        if self.separator == b' ' {
            record.cells.truncate(record.extent().max(1));
        }
        self.at += line_end_length(self.text, self.at);
        record.end = self.at;
        let whole = &self.text[record.offset..self.at];
        record.is_blank = record.width() == 1 && whole.trim_ascii().is_empty();
        let line_ends = count_lines(whole);
        record.spans_lines = line_ends > u64::from(matches!(whole.last(), Some(b'\n' | b'\r')));
        self.line += line_ends;
        Ok(true)
    }

    /// Stops at the separator or line end after the cell.
    #[inline]
    fn read_cell(&mut self, record: &mut Record) -> Result<()> {
        while self.text.get(self.at) == Some(&b' ') {
            self.at += 1;
        }
        let rest = &self.text[self.at..];
        if rest.first() == Some(&b'"') {
            return self.read_quoted(record);
        }
        let length = memchr::memchr3(self.separator, b'\n', b'\r', rest).unwrap_or(rest.len());
        record.text.extend_from_slice(rest[..length].trim_ascii());
        self.at += length;
        Ok(())
    }

    fn read_quoted(&mut self, record: &mut Record) -> Result<()> {
        let (rest, line, column) = (&self.text[self.at..], record.line, record.width());
        let Some(quoted_length) = quoted_length(rest) else {
            bail!("line {line}, column @{column}: the quote that opens this cell is never closed")
        };
        self.parser.reset();
        let (result, read, written) = self.parser.read_field(rest, &mut self.unquoted);
        let length = read - usize::from(matches!(result, ReadFieldResult::Field { .. }));
        let (quoted, after) = rest[..length].split_at(quoted_length);
        if after.trim_ascii().is_empty() {
            record.text.extend_from_slice(&self.unquoted[..written - after.len()]);
        } else {
            // Files without quoting hold such text as: "Hello" she said
            ensure!(
                memchr(self.separator, quoted).is_none() && memchr2(b'\n', b'\r', quoted).is_none(),
                "line {line}, column @{column}: text follows the quote that closes this cell; {QUOTING_RULE}"
            );
            record.text.extend_from_slice(rest[..length].trim_ascii());
        }
        self.at += length;
        Ok(())
    }
}

/// The length of the quoted part of a cell, with its quotes. None if it is not closed.
fn quoted_length(cell: &[u8]) -> Option<usize> {
    let mut quotes = memchr_iter(b'"', cell).skip(1);
    loop {
        let at = quotes.next()?;
        if cell.get(at + 1) != Some(&b'"') {
            return Some(at + 1);
        }
        quotes.next();
    }
}

/// The length of the whole records with which `text` begins. A line end within quotes ends none.
pub fn cut_records(text: &[u8], separator: u8) -> usize {
    let (mut whole, mut outside, mut at) = (0, 0, 0);
    loop {
        let quote = memchr(b'"', &text[at..]).map(|found| at + found);
        if let Some(quote) = quote {
            at = quote + 1;
            let before = text[..quote].iter().rev().find(|&&byte| byte != b' ' || separator == b' ');
            if before.is_some_and(|&byte| byte != separator && byte != b'\n' && byte != b'\r') {
                continue;
            }
        }
        // The quote is included, to show that a CR before it is a whole line end.
        let lines = cut_lines(&text[outside..quote.map_or(text.len(), |quote| quote + 1)]);
        if lines > 0 {
            whole = outside + lines;
        }
        let Some(end) = quote.and_then(|quote| Some(quote + quoted_length(&text[quote..])?)) else {
            return whole;
        };
        (outside, at) = (end, end);
    }
}
