//! Binary codes as lines of 0s and 1s.

use std::io::Read;

use anyhow::{Context, Result, bail};

use super::blocks::{Block, Blocks, cut_lines, decoded};
use super::excerpt;
use super::part::{Dimension, Parsed, Parser, Part};
use super::table::Table;
use crate::{Options, Picks, Reader, Source, VectorColumns};

fn is_gap(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b',' | b';')
}

fn is_bit(byte: &u8) -> bool {
    matches!(byte, b'0' | b'1')
}

/// Whether the first line is of that kind.
pub fn recognise(source: &Source) -> bool {
    let mut text = Vec::new();
    let is_text = decoded(source.head()).read_to_end(&mut text).is_ok();
    let head = Block { text, first_line: 1, is_last: false };
    let is_bits = |line: &[u8]| line.iter().all(|byte| is_bit(byte) || is_gap(byte));
    is_text && head.lines().next().is_some_and(|line| is_bits(line.text))
}

/// Its vectors have a value for each bit.
pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    let mut blocks = Blocks::new(source);
    let sample = blocks.sample(1, &cut_lines)?;
    let first = sample.lines().find(|line| line.text.iter().any(is_bit)).context("it has no rows")?;
    let dim = Dimension { values: first.text.iter().filter(|byte| is_bit(byte)).count(), line: first.number };
    let table =
        Table::new(&[], &Picks { id: None, vector: VectorColumns::None, fields: Vec::new() }, dim.values);
    Ok(table.stream(Parsed::new(blocks, Bits(dim)), options))
}

struct Bits(Dimension);

impl Bits {
    fn read(&self, line: &[u8], values: &mut Vec<f32>) -> Result<()> {
        if let Some(at) = line.iter().position(|byte| !is_bit(byte) && !is_gap(byte)) {
            bail!("a code is of 0s and 1s, but this one goes on with {}", excerpt(&line[at..]));
        }
        values.clear();
        values.extend(line.iter().filter(|byte| is_bit(byte)).map(|bit| f32::from(bit - b'0')));
        self.0.check(values.len())
    }
}

impl Parser for Bits {
    fn cut(&self, text: &[u8]) -> usize {
        cut_lines(text)
    }

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()> {
        let mut values = Vec::new();
        for line in block.lines().filter(|line| !line.text.iter().all(is_gap)) {
            self.read(line.text, &mut values).map_err(block.in_line(&line))?;
            part.push_vector(&values);
            part.end_row(line.number);
        }
        Ok(())
    }
}
