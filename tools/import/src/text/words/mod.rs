//! Word vectors: word2vec's text and binary, fastText's .vec and GloVe. The word is the id.

mod binary;
mod lines;

use annfile::{FieldType, MAX_DIM};
use anyhow::{Result, ensure};

use super::kinds::Kind;
use super::part::Part;
use super::table::{Table, slot_columns};
use super::utf8;
use crate::wording::counted;
use crate::{Candidate, Options, Purpose, Shape, pick_columns};
pub use binary::{FASTTEXT_MAGIC, open_binary};
pub use lines::{open_text, split_numbers};

/// The first line of word2vec's formats.
#[derive(Clone, Copy)]
pub struct Header {
    pub rows: u64,
    pub dim: usize,
}

impl Header {
    pub fn parse(line: &[u8]) -> Option<Header> {
        let mut numbers = str::from_utf8(line).ok()?.split_ascii_whitespace();
        let header = Header { rows: numbers.next()?.parse().ok()?, dim: numbers.next()?.parse().ok()? };
        numbers.next().is_none().then_some(header)
    }

    fn check_rows(self, found: u64) -> Result<()> {
        let promised = counted(self.rows, "row");
        ensure!(found >= self.rows, "it is cropped: its header promises {promised}, but it has {found}");
        ensure!(
            found == self.rows,
            "its header promises {promised}, but it has {found}; correct the first line"
        );
        Ok(())
    }
}

/// The table of a word and a vector, and whether the words are read.
fn table(dim: usize, header: Option<Header>, options: &Options) -> Result<(Table, bool)> {
    ensure!(
        !matches!(options.purpose, Purpose::Fields | Purpose::Ids),
        "it holds word vectors, and no table"
    );
    ensure!(
        (1..=MAX_DIM).contains(&dim),
        "it gives the dimension as {dim}, but that must be from 1 to {MAX_DIM}"
    );
    let candidates =
        [Candidate::new("word", Shape::Field(FieldType::Text)), Candidate::new("vector", Shape::Numbers)];
    let mut options = options.clone();
    if !options.ids_elsewhere {
        options.id_column.get_or_insert_with(|| "word".to_owned());
    }
    let picks = pick_columns(&candidates, &options)?;
    ensure!(picks.vector == crate::VectorColumns::List(1), "its vectors are the column \"vector\"");
    let mut table = Table::new(&candidates, &picks, dim);
    (table.found.vector_column, table.found.expected_rows) = (None, header.map(|header| header.rows));
    Ok((table, slot_columns(&picks).next().is_some()))
}

fn push_word(part: &mut Part, word: &[u8], line: u64) -> Result<()> {
    ensure!(!word.is_empty(), "the word is missing");
    part.push_cell(0, utf8(word)?, Kind::Text, line);
    Ok(())
}

/// The same parts, and then an error if they have not the rows that the header promises.
fn counted_against(
    header: Option<Header>,
    mut parts: impl Iterator<Item = Result<Part>>,
) -> impl Iterator<Item = Result<Part>> {
    let mut rows = 0;
    std::iter::from_fn(move || match parts.next() {
        Some(part) => Some(part.inspect(|part| rows += part.rows as u64)),
        None => header?.check_rows(rows).err().map(Err),
    })
}
