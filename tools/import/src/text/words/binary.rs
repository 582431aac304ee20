//! word2vec's binary format: a header line, then each word, a space and its values as little-endian f32.

use std::io::{BufRead, BufReader, Read};

use annfile::MAX_ID_BYTES;
use anyhow::{Context, Result, ensure};

use super::{Header, counted_against, push_word, table};
use crate::text::part::Part;
use crate::{Found, Options, Reader, Rows, Source};

/// The start of fastText's own .bin, which is a model and no list of vectors.
pub const FASTTEXT_MAGIC: [u8; 4] = 793_712_314_u32.to_le_bytes();
const MOST_HEADER_BYTES: u64 = 64;
const PART_BYTES: usize = 1 << 20;

pub fn open_binary(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(
        !source.head().starts_with(&FASTTEXT_MAGIC),
        "it is a fastText model; give the .vec file of its vectors"
    );
    let (mut input, mut line) = (BufReader::with_capacity(PART_BYTES, source), Vec::new());
    input.by_ref().take(MOST_HEADER_BYTES).read_until(b'\n', &mut line)?;
    let header = Header::parse(&line)
        .context("it does not begin with word2vec's line of the rows and the dimension")?;
    let (mut table, has_words) = table(header.dim, Some(header), options)?;
    // A header's promise is believed only as far as the file can keep it.
    let most_rows = input
        .get_ref()
        .remaining_bytes()
        .map(|bytes| (bytes + input.buffer().len() as u64) / (header.dim as u64 * 4));
    table.found.expected_rows = most_rows.map(|most| most.min(header.rows));
    let mut entries = Entries { input, header, has_words, row: 0 };
    let parts = std::iter::from_fn(move || entries.next_part().transpose());
    Ok(Box::new(WithoutLines(table.stream(counted_against(Some(header), parts), options))))
}

struct Entries {
    input: BufReader<Source>,
    header: Header,
    has_words: bool,
    row: u64,
}

impl Entries {
    fn next_part(&mut self) -> Result<Option<Part>> {
        let (mut part, mut word) = (Part::default(), Vec::new());
        while part.vectors.len() + part.cells.len() < PART_BYTES {
            word.clear();
            self.input.by_ref().take(MAX_ID_BYTES as u64 + 3).read_until(b' ', &mut word)?;
            // The original program ends each vector with a line end, and others do not.
            let line_end = word.iter().take_while(|&&byte| byte == b'\n' || byte == b'\r').count();
            if line_end == word.len() && self.input.fill_buf()?.is_empty() {
                break;
            }
            self.read_entry(&word[line_end..], &mut part).with_context(|| format!("row {}", self.row))?;
            self.row += 1;
        }
        Ok((part.rows > 0).then_some(part))
    }

    fn read_entry(&mut self, word_and_space: &[u8], part: &mut Part) -> Result<()> {
        let row_bytes = self.header.dim * size_of::<f32>();
        let read = self.input.by_ref().take(row_bytes as u64).read_to_end(&mut part.vectors)?;
        if read < row_bytes {
            self.header.check_rows(self.row)?;
        }
        ensure!(self.row < self.header.rows, "it goes on after the last row that its header promises");
        let word = word_and_space.strip_suffix(b" ").with_context(|| {
            format!(
                "no space ends the word within {MAX_ID_BYTES} bytes, so the header's dimension may be wrong"
            )
        })?;
        if self.has_words {
            push_word(part, word, self.row)?;
        }
        part.end_row(self.row + 2);
        Ok(())
    }
}

/// A binary file has rows to name in messages, and no lines.
struct WithoutLines(Box<dyn Reader>);

impl Reader for WithoutLines {
    fn found(&self) -> &Found {
        self.0.found()
    }

    fn read(&mut self, max_rows: usize, rows: &mut Rows) -> Result<()> {
        self.0.read(max_rows, rows).map(|()| rows.lines.clear())
    }
}
