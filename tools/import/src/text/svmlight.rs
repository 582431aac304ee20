//! svmlight, which is also LIBSVM's format: on each line a label, and then `index:value` for each entry.

use annfile::FieldType;
use anyhow::{Context, Result, anyhow, bail, ensure};

use super::blocks::{Block, Blocks, cut_lines};
use super::kinds::Kind;
use super::part::{Parsed, Parser, Part};
use super::shapes::SAMPLE_ROWS;
use super::table::{Table, slot_columns};
use super::{excerpt, numbers, utf8};
use crate::sparse::{Entry, index_of, put_in_order};
use crate::{Candidate, Options, Purpose, Reader, Shape, Source, VectorColumns, pick_columns};

/// The columns that a line may have beside its vector.
pub const COLUMNS: [&str; 2] = ["label", "qid"];

/// Those after the first are enough to tell a line.
const SAMPLE_WORDS: usize = 4;

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(
        !matches!(options.purpose, Purpose::Fields | Purpose::Ids),
        "it holds sparse vectors, and no table"
    );
    let mut candidates = COLUMNS.map(|name| Candidate::new(name, Shape::Field(FieldType::Text))).to_vec();
    candidates.push(Candidate::new("vector", Shape::Numbers));
    let picks = pick_columns(&candidates, options)?;
    ensure!(picks.vector == VectorColumns::List(COLUMNS.len()), "its vectors are the column \"vector\"");
    let mut table = Table::new(&candidates, &picks, 0);
    (table.found.vector_column, table.keeps_empty_fields) = (None, false);
    table.found.set_sparse(0, 0, 0);
    let slots = [0, 1].map(|column| slot_columns(&picks).position(|picked| picked == column));
    let parts = Parsed::new(Blocks::new(source), Svmlight { slots, id_column: picks.id });
    table.stream_queries_or_spool(parts, options)
}

/// Whether more of the first lines are such as `3 1:0.5 7:2` than not. A label alone shows nothing.
pub fn recognise(head: &Block) -> bool {
    let is_term = |word: &[u8]| {
        split_at_colon(word).is_some_and(|(index, value)| {
            (index == b"qid" || index.iter().all(u8::is_ascii_digit)) && numbers::is_number(value)
        })
    };
    let verdicts = head.lines().filter_map(|line| {
        let (_, terms) = split_label(without_comment(line.text));
        let words = terms.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        words.take(SAMPLE_WORDS).map(is_term).reduce(|all, this| all && this)
    });
    verdicts.take(SAMPLE_ROWS).map(|fits| if fits { 1 } else { -1 }).sum::<i32>() > 0
}

pub fn without_comment(line: &[u8]) -> &[u8] {
    line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii()
}

/// The first word, and the text from the second on.
fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

fn split_at_colon(word: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b':', word).map(|colon| (&word[..colon], &word[colon + 1..]))
}

fn split_label(line: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let (word, rest) = split_word(line);
    if word.contains(&b':') { (None, line) } else { (Some(word), rest) }
}

/// The entry with which `text` begins, and what follows it, if it is written in the usual way.
#[inline]
fn plain_entry(text: &[u8]) -> Option<(Entry, &[u8])> {
    // Nine digits are always a valid index.
    let digits = text.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
    let (index, rest) = text.split_at(digits);
    let rest = rest.strip_prefix(b":").filter(|_| digits > 0)?;
    let (value, length) = numbers::leading_value(rest)?;
    let index = index.iter().fold(0, |high, digit| high * 10 + u32::from(digit - b'0'));
    rest.get(length).is_none_or(u8::is_ascii_whitespace).then(|| ((index, value), &rest[length..]))
}

#[cold]
fn any_entry(text: &[u8]) -> Result<(Entry, &[u8])> {
    let (word, rest) = split_word(text);
    let term = split_at_colon(word).and_then(|(index, value)| Some((fast_float2::parse(index).ok()?, value)));
    let Some((index, value)) = term else {
        ensure!(!word.starts_with(b"qid:"), "{} must stand before the entries", excerpt(word));
        bail!("{} is not an index and a value, as 7:0.5 is", excerpt(word))
    };
    let index = index_of(index)?;
    let value = numbers::value(value).map_err(|cause| anyhow!("at index {index}, {cause}"))?;
    Ok(((index, value), rest))
}

/// Fills `entries` from a line without its comment, and returns its cells for [`COLUMNS`].
pub fn parse_line<'a>(line: &'a [u8], entries: &mut Vec<Entry>) -> Result<[Option<&'a [u8]>; 2]> {
    let (label, mut rest) = split_label(line);
    let mut query = None;
    if let (word, after) = split_word(rest)
        && let Some(name) = word.strip_prefix(b"qid:")
    {
        (query, rest) = (Some(name).filter(|name| !name.is_empty()), after);
        query.context("nothing follows qid:")?;
    }
    entries.clear();
    while !rest.is_empty() {
        let (entry, after) = plain_entry(rest).map_or_else(|| any_entry(rest), Ok)?;
        entries.push(entry);
        rest = after.trim_ascii_start();
    }
    put_in_order(entries)?;
    Ok([label, query])
}

/// Classes are often written as `+1` and `-1`.
fn kind_of(cell: &str) -> Kind {
    let signed = cell.strip_prefix('+').filter(|rest| !rest.starts_with('-')).and_then(Kind::of_number);
    if cell.contains(',') { Kind::Labels } else { signed.unwrap_or_else(|| Kind::of_cell(cell)) }
}

struct Svmlight {
    /// For each of `COLUMNS` that is read.
    slots: [Option<usize>; 2],
    id_column: Option<usize>,
}

impl Svmlight {
    fn read(&self, line: &[u8], number: u64, entries: &mut Vec<Entry>, part: &mut Part) -> Result<()> {
        for (column, cell) in parse_line(line, entries)?.into_iter().enumerate() {
            ensure!(
                cell.is_some() || self.id_column != Some(column),
                "it has no {} for its id",
                COLUMNS[column]
            );
            if let (Some(slot), Some(cell)) = (self.slots[column], cell) {
                let text = utf8(cell)?;
                part.push_cell(slot, text, kind_of(text), number);
            }
        }
        part.push_sparse(entries);
        part.end_row(number);
        Ok(())
    }
}

impl Parser for Svmlight {
    fn cut(&self, text: &[u8]) -> usize {
        cut_lines(text)
    }

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()> {
        let mut entries = Vec::new();
        block.lines().try_for_each(|line| match without_comment(line.text) {
            [] => Ok(()),
            text => self.read(text, line.number, &mut entries, part).map_err(block.in_line(&line)),
        })
    }
}
