//! Word vectors as text: on each line a word, which may have spaces in it, and then the numbers.

use std::cmp::Reverse;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Header, counted_against, push_word, table};
use crate::text::blocks::{Block, Blocks, cut_lines};
use crate::text::part::{Parsed, Parser, Part};
use crate::text::shapes::SAMPLE_ROWS;
use crate::text::{excerpt, most_frequent, numbers};
use crate::wording::counted;
use crate::{Format, Options, Reader, Source};

pub fn open_text(source: Source, format: Format, options: &Options) -> Result<Box<dyn Reader>> {
    let mut blocks = Blocks::new(source);
    let sample = blocks.sample(4, &cut_lines)?;
    let mut lines = sample.lines().peekable();
    let first = lines.peek().context("it has no rows")?;
    // In GloVe of dimension 1, two whole numbers are a word and its vector.
    let is_one_number = format == Format::Glove
        && sample.lines().nth(1).is_some_and(|line| split_numbers(line.text, 2).1 < 2);
    let header = Header::parse(first.text).filter(|_| options.header.unwrap_or(!is_one_number));
    if header.is_some() {
        blocks.skip(first.end);
        lines.next();
    }
    let rows: Vec<_> =
        lines.take(SAMPLE_ROWS).map(|line| (split_numbers(line.text, usize::MAX).1, line)).collect();
    // A word may end in a number, so of two counts that are as frequent, the smaller is right.
    let usual =
        most_frequent(rows.iter().map(|&(count, _)| Reverse(count))).map_or(0, |(Reverse(count), _)| count);
    let dim = match (header, rows.first()) {
        (Some(header), _) => header.dim,
        (None, Some((_, line))) if usual == 0 => {
            bail!("line {}: no numbers follow {}", line.number, excerpt(line.text))
        }
        (None, _) => usual,
    };
    let (mut table, has_words) = table(dim, header, options)?;
    let ends_in_fraction = |text: &[u8]| ends_in_fraction(split_numbers(text, dim).0);
    ensure!(
        rows.is_empty() || !rows.iter().all(|(count, line)| *count > dim && ends_in_fraction(line.text)),
        "its header gives the dimension as {dim}, but its lines have {usual} numbers"
    );
    if let Some((_, line)) = rows.iter().find(|(_, line)| ends_in_fraction(line.text)) {
        let word = excerpt(split_numbers(line.text, dim).0);
        table.found.notes.push(format!(
            "the word on line {} is taken to be {word}, as the dimension is {dim}",
            line.number
        ));
    }
    let parts = counted_against(header, Parsed::new(blocks, Lines { dim, has_words }));
    Ok(table.stream(parts, options))
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Takes up to `most` numbers from the end of a line, but not its first field. Returns the rest, and their count.
pub fn split_numbers(line: &[u8], most: usize) -> (&[u8], usize) {
    let (mut word, mut count) = (line.trim_ascii_end(), 0);
    while count < most
        && let Some(space) = word.iter().rposition(is_space)
        && numbers::is_number(&word[space + 1..])
    {
        count += 1;
        // A word may be nothing but a space.
        word = Some(word[..space].trim_ascii_end()).filter(|rest| !rest.is_empty()).unwrap_or(&word[..space]);
    }
    (word, count)
}

/// Whether a word of several fields ends in what looks like a value of a vector.
fn ends_in_fraction(word: &[u8]) -> bool {
    let (start, count) = split_numbers(word, 1);
    count == 1 && word[start.len()..].contains(&b'.')
}

struct Lines {
    dim: usize,
    has_words: bool,
}

impl Lines {
    /// The word, if the line is one field and `dim` numbers with one space before each.
    #[inline]
    fn read_plain<'a>(&self, line: &'a [u8], values: &mut Vec<f32>) -> Option<&'a [u8]> {
        let (word, mut rest) = line.split_at(line.iter().position(is_space)?);
        for _ in 0..self.dim {
            let number = rest.strip_prefix(b" ")?;
            let (value, length) = numbers::leading_value(number)?;
            values.push(value);
            rest = &number[length..];
        }
        rest.trim_ascii().is_empty().then_some(word)
    }

    fn read_any<'a>(&self, line: &'a [u8], values: &mut Vec<f32>) -> Result<&'a [u8]> {
        let (word, count) = split_numbers(line, self.dim);
        let fields = || line.split(is_space).filter(|field| !field.is_empty());
        let numbers = fields().count().saturating_sub(1);
        ensure!(
            count == self.dim || numbers >= self.dim,
            "it has {} after its word, but the dimension is {}",
            counted(count as u64, "number"),
            self.dim
        );
        // A value with several decimals is no part of a word.
        let last_field = word.rsplit(is_space).next().unwrap_or(word);
        let decimals = last_field.iter().rev().take_while(|&&byte| byte != b'.').count();
        ensure!(
            count < self.dim || !ends_in_fraction(word) || decimals < 4,
            "it has {} numbers after its word, but the dimension is {}",
            split_numbers(line, usize::MAX).1,
            self.dim
        );
        for (position, field) in fields().skip(fields().count() - self.dim).enumerate() {
            values.push(
                numbers::value(field)
                    .map_err(|cause| anyhow!("at position {position} of the vector, {cause}"))?,
            );
        }
        Ok(word)
    }

    fn read(&self, line: &[u8], number: u64, values: &mut Vec<f32>, part: &mut Part) -> Result<()> {
        values.clear();
        let word = match self.read_plain(line, values) {
            Some(word) => word,
            None => {
                values.clear();
                self.read_any(line, values)?
            }
        };
        if self.has_words {
            push_word(part, word, number)?;
        }
        part.push_vector(values);
        part.end_row(number);
        Ok(())
    }
}

impl Parser for Lines {
    fn cut(&self, text: &[u8]) -> usize {
        cut_lines(text)
    }

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()> {
        let mut values = Vec::new();
        block.lines().try_for_each(|line| {
            self.read(line.text, line.number, &mut values, part).map_err(block.in_line(&line))
        })
    }
}
