//! The rows of one block after parsing, and the parsing of many blocks at once.

use std::collections::VecDeque;

use annfile::MAX_DIM;
use anyhow::{Result, anyhow, ensure};

use super::blocks::{Block, Blocks};
use super::kinds::{Kind, Tally};
use crate::SparseRows;
use crate::sparse::Entry;

/// These bound the memory that blocks in flight take.
const MOST_BLOCKS_AT_ONCE: usize = 16;
const MOST_BYTES_AT_ONCE: usize = 16 << 20;
/// Stands in place of a slot after the last cell of a row.
const END_OF_ROW: u32 = u32::MAX;

/// Rows whose vectors are binary, and whose other cells are still text.
///
/// A cell is filed under a slot: the place of its column among the id and the fields.
#[derive(Default)]
pub struct Part {
    pub rows: usize,
    /// Little-endian f32. A sparse row is the count of its entries, and then each one's index and value.
    pub vectors: Vec<u8>,
    /// Of sparse rows: their entries, and the largest index plus one.
    pub entries: u64,
    pub sparse_dim: usize,
    /// For each row, the slot, length and text of each cell that is not null, then its end and its line.
    pub cells: Vec<u8>,
    pub tallies: Vec<Tally>,
    /// The columns that the first records did not have. Their slots follow the others, within this part.
    pub late_names: Vec<String>,
    pub empty_rows: Vec<EmptyRows>,
}

/// Rows without a value, which a file of fields may mean as nulls or as nothing.
#[derive(Clone, Copy)]
pub struct EmptyRows {
    /// The number of other rows above them.
    pub after: u64,
    pub count: u64,
    pub first_line: u64,
}

impl Part {
    pub fn push_vector(&mut self, values: &[f32]) {
        self.vectors.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }

    /// The indices must rise.
    pub fn push_sparse(&mut self, entries: &[Entry]) {
        self.vectors.extend((entries.len() as u64).to_le_bytes());
        let packed = |&(index, value): &Entry| u64::from(index) | u64::from(value.to_bits()) << 32;
        self.vectors.extend(entries.iter().flat_map(|entry| packed(entry).to_le_bytes()));
        self.entries += entries.len() as u64;
        self.sparse_dim = self.sparse_dim.max(entries.last().map_or(0, |&(index, _)| index as usize + 1));
    }

    pub fn push_cell(&mut self, slot: usize, text: &str, kind: Kind, line: u64) {
        if self.tallies.len() <= slot {
            self.tallies.resize_with(slot + 1, Tally::default);
        }
        self.tallies[slot].add(kind, line, text);
        self.cells.extend([slot as u32, text.len() as u32].map(u32::to_le_bytes).as_flattened());
        self.cells.extend(text.as_bytes());
    }

    pub fn end_row(&mut self, line: u64) {
        self.cells.extend(END_OF_ROW.to_le_bytes());
        self.cells.extend(line.to_le_bytes());
        self.rows += 1;
    }

    pub fn push_empty_row(&mut self, line: u64) {
        match self.empty_rows.last_mut() {
            Some(run) if run.after == self.rows as u64 => run.count += 1,
            _ => self.empty_rows.push(EmptyRows { after: self.rows as u64, count: 1, first_line: line }),
        }
    }
}

/// Takes one sparse row from the start of [`Part::vectors`].
pub fn take_sparse(vectors: &mut &[u8], rows: &mut SparseRows) -> Option<()> {
    let (&count, rest) = vectors.as_chunks().0.split_first()?;
    let entries = rest.get(..u64::from_le_bytes(count) as usize)?;
    let packed = entries.iter().map(|&entry| u64::from_le_bytes(entry));
    rows.push_row(packed.map(|entry| (entry as u32, f32::from_bits((entry >> 32) as u32))));
    *vectors = &vectors[size_of_val(&count) + size_of_val(entries)..];
    Some(())
}

/// Takes one row from the start of [`Part::cells`], and returns its line.
pub fn take_row<'a>(cells: &mut &'a [u8], row: &mut Vec<(usize, &'a str)>) -> Option<u64> {
    fn take<const N: usize>(cells: &mut &[u8]) -> Option<[u8; N]> {
        cells.split_off(..N)?.try_into().ok()
    }
    row.clear();
    loop {
        let slot = u32::from_le_bytes(take(cells)?);
        if slot == END_OF_ROW {
            return take(cells).map(u64::from_le_bytes);
        }
        let length = u32::from_le_bytes(take(cells)?) as usize;
        row.push((slot as usize, str::from_utf8(cells.split_off(..length)?).ok()?));
    }
}

/// The dimension of a file's vectors, and the line that shows it.
#[derive(Clone, Copy, Default)]
pub struct Dimension {
    pub values: usize,
    pub line: u64,
}

impl Dimension {
    pub fn check(self, found: usize) -> Result<()> {
        ensure!(found > 0, "the vector is empty");
        ensure!(found <= MAX_DIM, "the vector has dimension {found}, but the most is {MAX_DIM}");
        let Dimension { values, line } = self;
        ensure!(found == values, "the vector has dimension {found}, but that on line {line} has {values}");
        Ok(())
    }
}

/// A format of text, with all that the start of one file has settled.
pub trait Parser: Sync {
    /// The length of the whole records with which `text` begins, or 0.
    fn cut(&self, text: &[u8]) -> usize;

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()>;

    /// Whether many rows may share a line, so that a message must name the row too.
    fn shares_lines(&self) -> bool {
        false
    }
}

/// The parts of a file, in order.
pub struct Parsed<P> {
    blocks: Blocks,
    parser: P,
    ready: VecDeque<(Part, Result<()>)>,
    rows: u64,
}

impl<P: Parser> Parsed<P> {
    pub fn new(blocks: Blocks, parser: P) -> Self {
        Parsed { blocks, parser, ready: VecDeque::new(), rows: 0 }
    }

    /// Each block is parsed while the next is read.
    fn parse_more(&mut self) {
        let (blocks, parser) = (&mut self.blocks, &self.parser);
        let mut results: [Option<(Part, Result<()>)>; MOST_BLOCKS_AT_ONCE] = Default::default();
        let (at_once, mut bytes) = (rayon::current_num_threads() * 4, 0);
        rayon::in_place_scope(|scope| {
            for result in results.iter_mut().take(at_once) {
                if bytes > MOST_BYTES_AT_ONCE {
                    break;
                }
                let block = blocks.next(&|text| parser.cut(text));
                bytes += block.iter().flatten().map(|block| block.text.len()).sum::<usize>();
                match block {
                    Ok(Some(block)) => scope.spawn(move |_| {
                        let mut part = Part::default();
                        let outcome = parser.parse(&block, &mut part);
                        *result = Some((part, outcome));
                    }),
                    Ok(None) => break,
                    Err(error) => {
                        *result = Some((Part::default(), Err(error)));
                        break;
                    }
                }
            }
        });
        self.ready.extend(results.into_iter().flatten());
    }
}

impl<P: Parser> Iterator for Parsed<P> {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Result<Part>> {
        if self.ready.is_empty() {
            self.parse_more();
        }
        let (part, outcome) = self.ready.pop_front()?;
        self.rows += part.rows as u64;
        Some(match outcome {
            Ok(()) => Ok(part),
            Err(error) if self.parser.shares_lines() => Err(anyhow!("row {}, {error:#}", self.rows)),
            Err(error) => Err(error),
        })
    }
}
