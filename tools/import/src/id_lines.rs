//! Ids as text, one a line, as editors and spreadsheets save them.
//!
//! A first pass finds out whether they are numbers and how many lines are a heading. The caller's check
//! that there is one id for each row proves that right.

use std::io::{BufRead, BufReader, Read};

use annfile::{Id, IdKind};
use anyhow::{Context, Result, bail, ensure};

use crate::convert::not_a_number;
use crate::options::same_name;
use crate::text::decoded;
use crate::wording::quoted;
use crate::{Format, Found, FoundIds, Options, Reader, Rows, Source, canonical_number};

const MAX_LINE_BYTES: usize = 4096;
const MAX_HEADING_LINES: usize = 8;

/// Whether a file of ids is a plain list, and not an array or a table of several columns.
pub fn recognise(source: &Source) -> bool {
    match Format::stated_by(source) {
        Some(Format::Csv | Format::Tsv) => {
            let head = String::from_utf8_lossy(source.head());
            !head.lines().take(MAX_HEADING_LINES).any(|line| bare(line).contains([',', ';', '\t']))
        }
        format => format.is_none() && source.extension() != "json",
    }
}

pub fn open(mut source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    source.make_rewindable()?;
    let survey = Survey::take(Lines::new(decoded(&mut source)))?;
    source.rewind()?;

    let settled = options.settled_id_kind();
    let is_table = matches!(Format::stated_by(&source), Some(Format::Csv | Format::Tsv));
    let headings = survey.count_headings(options, is_table);
    let all_numbers = survey.lines_to_last_text <= headings as u64;
    let kind = settled.unwrap_or(if all_numbers { IdKind::Number } else { IdKind::Text });
    if let (None, Some((line, cell))) = (settled, &survey.rounded_number)
        && survey.lines_to_last_word <= headings as u64
    {
        bail!("line {line}: {}; save the ids in full, or give --id-kind text", not_a_number(cell));
    }
    let notes = survey.first_lines[..headings]
        .iter()
        .map(|(line, cell)| format!("line {line}: {} is not an id; it is taken for a heading", quoted(cell)));
    let spaced = survey.spaced_line.filter(|_| kind == IdKind::Text && !is_table);
    let notes = spaced
        .map(|line| format!("line {line}: the spaces around an id are part of it"))
        .into_iter()
        .chain(notes);
    let found = Found {
        expected_rows: Some(survey.lines - headings as u64),
        ids: Some(FoundIds { column: String::new(), kind }),
        notes: notes.collect(),
        ..Found::default()
    };
    // Quotes are part of a text id, unless the file is plainly one that a spreadsheet or data frame wrote.
    let unquote = is_table || headings > 0 || survey.quoted_lines == survey.lines;
    let mut lines = Lines::new(decoded(source));
    for _ in 0..headings {
        lines.advance()?;
    }
    Ok(Box::new(IdLines { lines, found, kind, is_table, unquote }))
}

/// Spreadsheets quote cells, and pad rows with empty ones.
fn bare(line: &str) -> &str {
    let is_padding = |letter: char| letter.is_whitespace() || letter == '"';
    line.trim_end_matches(|letter| is_padding(letter) || letter == ',' || letter == ';')
        .trim_start_matches(is_padding)
}

/// A lone separator is a token, and no padding.
fn unpadded(line: &str) -> &str {
    let cell = line.trim_end_matches([' ', '\t', ',', ';']).trim_ascii_start();
    if cell.is_empty() { line } else { cell }
}

fn unquoted(line: &str) -> Option<&str> {
    line.strip_prefix('"')?.strip_suffix('"')
}

/// Counts are of the lines that are not blank.
#[derive(Default)]
struct Survey {
    lines: u64,
    quoted_lines: u64,
    /// The number and bare text of the first few.
    first_lines: Vec<(u64, String)>,
    /// Up to the last that is no canonical number.
    lines_to_last_text: u64,
    /// Up to the last that is no number of any sort.
    lines_to_last_word: u64,
    /// The first with spaces at either end.
    spaced_line: Option<u64>,
    /// The first such as 1.5E+11.
    rounded_number: Option<(u64, String)>,
}

impl Survey {
    fn take(mut lines: Lines<impl Read>) -> Result<Survey> {
        let mut survey = Survey::default();
        while lines.advance()? {
            let line = String::from_utf8_lossy(&lines.line);
            let cell = bare(&line);
            survey.lines += 1;
            survey.quoted_lines += u64::from(unquoted(&line).is_some());
            if line.trim_ascii() != line {
                survey.spaced_line.get_or_insert(lines.number);
            }
            if survey.first_lines.len() <= MAX_HEADING_LINES {
                survey.first_lines.push((lines.number, cell.to_owned()));
            }
            if canonical_number(cell).is_some() {
                continue;
            }
            survey.lines_to_last_text = survey.lines;
            if !is_numeric(cell) {
                survey.lines_to_last_word = survey.lines;
            } else if cell.contains('+') && cell.contains(['e', 'E']) {
                survey.rounded_number.get_or_insert_with(|| (lines.number, cell.to_owned()));
            }
        }
        Ok(survey)
    }

    fn count_headings(&self, options: &Options, is_table: bool) -> usize {
        match options.header {
            Some(false) => 0,
            Some(true) => self.guess_headings(options, is_table).max(1).min(self.first_lines.len()),
            None => self.guess_headings(options, is_table),
        }
    }

    /// Words above numbers are a heading. Above other words only the ids' name is, with a title before it.
    fn guess_headings(&self, options: &Options, is_table: bool) -> usize {
        let cells = || self.first_lines.iter().map(|(_, cell)| cell);
        let words = cells().take_while(|cell| !is_numeric(cell)).count();
        let only_numbers_follow = match options.settled_id_kind() {
            None => self.lines_to_last_word == words as u64,
            Some(kind) => kind == IdKind::Number,
        };
        if only_numbers_follow && words < self.first_lines.len() {
            return words;
        }
        let is_header = |cell: &String| match &options.id_column {
            Some(name) => same_name(cell, name),
            None => same_name(cell, "id") || same_name(cell, "ids"),
        };
        // Further down in a list of words, `id` is one of them.
        let most = if is_table { MAX_HEADING_LINES } else { 2 };
        cells().take(most).position(is_header).map_or(0, |place| place + 1)
    }
}

fn is_numeric(cell: &str) -> bool {
    cell.parse::<f64>().is_ok() && cell.contains(|letter: char| letter.is_ascii_digit())
}

struct Lines<R> {
    text: BufReader<R>,
    line: Vec<u8>,
    number: u64,
}

impl<R: Read> Lines<R> {
    fn new(text: R) -> Self {
        Lines { text: BufReader::new(text), line: Vec::new(), number: 0 }
    }

    /// Goes to the next line that is not blank, if there is one. A lone `,` or `"` is a token, and no blank.
    fn advance(&mut self) -> Result<bool> {
        while self.read_line()? {
            let is_padding = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
            if !self.line.iter().all(is_padding) || matches!(self.line[..], [b',' | b';']) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A line ends with LF, CRLF or CR.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        while let Some(byte) = self.text.by_ref().bytes().next().transpose()? {
            if byte == b'\r' && self.text.fill_buf()?.starts_with(b"\n") {
                self.text.consume(1);
            }
            if byte == b'\r' || byte == b'\n' {
                return Ok(true);
            }
            ensure!(
                self.line.len() < MAX_LINE_BYTES,
                "line {} is longer than {MAX_LINE_BYTES} bytes; give one id a line",
                self.number
            );
            self.line.push(byte);
        }
        Ok(!self.line.is_empty())
    }
}

struct IdLines<R> {
    lines: Lines<R>,
    found: Found,
    kind: IdKind,
    /// Whether each line is a row of CSV, whose padding is no part of the id.
    is_table: bool,
    unquote: bool,
}

impl<R> IdLines<R> {
    fn parse(&self) -> Result<Id> {
        let line = str::from_utf8(&self.lines.line).ok().context("it is not UTF-8")?;
        let line = if self.is_table { unpadded(line) } else { line };
        Ok(match (self.kind, unquoted(line).filter(|_| self.unquote)) {
            (IdKind::Number, _) => {
                Id::Number(bare(line).parse().ok().with_context(|| not_a_number(bare(line)))?)
            }
            (IdKind::Text, Some(inner)) => inner.replace("\"\"", "\"").into(),
            (IdKind::Text, None) => line.into(),
        })
    }
}

impl<R: Read> Reader for IdLines<R> {
    fn found(&self) -> &Found {
        &self.found
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        while rows.count < max_rows && self.lines.advance()? {
            rows.ids.push(self.parse().with_context(|| format!("line {}", self.lines.number))?);
            rows.lines.push(self.lines.number);
            rows.count += 1;
        }
        Ok(())
    }
}
