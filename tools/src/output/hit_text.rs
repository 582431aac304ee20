//! Turns hits into text. Reading their fields costs about as much as finding them, so threads share that too.

use std::io;

use annfile::{AsId, Hit, Index, Value};
use anyhow::Result;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::json::{write_id, write_json};
use super::shown::Shown;
use super::table::Cells;

/// A thread prints so many hits at a time. That bounds the text in memory, whatever k is.
const PIECE_HITS: usize = 512;

pub enum Style {
    Cells { for_terminal: bool },
    Json,
}

pub struct HitPrinter {
    index: Index,
    shown: Shown,
    style: Style,
    /// None is all cores.
    threads: Option<usize>,
}

/// One of a query's hits. A query that has none gets one entry all the same.
struct Entry<'a> {
    query: u64,
    hits: &'a [Hit],
    place: usize,
}

impl HitPrinter {
    pub fn new(index: &Index, shown: Shown, style: Style, threads: Option<usize>) -> Self {
        let threads = if shown.is_empty() { Some(1) } else { threads };
        HitPrinter { index: index.clone(), shown, style, threads }
    }

    /// Hands the text to `write` piece by piece, in order.
    pub fn print<'a>(
        &self,
        queries: impl Iterator<Item = (u64, &'a [Hit])>,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let threads =
            self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let mut entries = queries
            .flat_map(|(query, hits)| (0..hits.len().max(1)).map(move |place| Entry { query, hits, place }));
        loop {
            let round: Vec<Entry> = entries.by_ref().take(threads * PIECE_HITS).collect();
            let pieces = match round.len() {
                0 => return Ok(()),
                1..=PIECE_HITS => vec![self.text_of(&round)],
                _ => round.par_chunks(PIECE_HITS).map(|piece| self.text_of(piece)).collect(),
            };
            for text in pieces {
                write(&text?)?;
            }
        }
    }

    fn text_of(&self, entries: &[Entry]) -> Result<Vec<u8>> {
        match self.style {
            Style::Cells { for_terminal } => {
                let mut cells = Cells::new(for_terminal);
                entries.iter().try_for_each(|entry| self.push_row(&mut cells, entry)).map(|()| cells.lines)
            }
            Style::Json => {
                let mut text = Vec::new();
                entries.iter().try_for_each(|entry| self.push_json(&mut text, entry)).map(|()| text)
            }
        }
    }

    fn values_of(&self, hit: &Hit) -> Result<Vec<Value>> {
        Ok(if self.shown.is_empty() { Vec::new() } else { self.index.values_of(hit, &self.shown.places)? })
    }

    fn push_row(&self, cells: &mut Cells, &Entry { query, hits, place }: &Entry) -> Result<()> {
        let Some(hit) = hits.get(place) else { return Ok(()) };
        cells.push_number(&query)?;
        cells.push_number(&(place + 1))?;
        cells.push_id(hit.id.as_id())?;
        cells.push_number(&Distance(hit.distance))?;
        self.values_of(hit)?.iter().try_for_each(|value| cells.push_value(value))?;
        cells.end_row();
        Ok(())
    }

    fn push_json(&self, text: &mut Vec<u8>, &Entry { query, hits, place }: &Entry) -> Result<()> {
        if place == 0 {
            text.extend(br#"{"query":"#);
            write_json(text, &query)?;
            text.extend(br#","hits":["#);
        }
        if let Some(hit) = hits.get(place) {
            text.extend(br#"{"id":"#);
            write_id(text, hit.id.as_id())?;
            text.extend(br#","distance":"#);
            write_json(text, &Distance(hit.distance))?;
            self.shown.end_object(text, &self.values_of(hit)?)?;
        }
        text.extend(if place + 1 < hits.len() { "," } else { "]}\n" }.as_bytes());
        Ok(())
    }
}

/// Prints in the fewest digits that give the value back, as an f32 where it is one.
pub struct Distance(pub f64);

impl Serialize for Distance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let narrow = self.0 as f32;
        if narrow.is_normal() && f64::from(narrow) == self.0 {
            serializer.serialize_f32(narrow)
        } else {
            // Adding zero turns the -0 of a zero inner product into 0.
            serializer.serialize_f64(self.0 + 0.0)
        }
    }
}
