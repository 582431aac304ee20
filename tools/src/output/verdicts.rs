//! The results of `novelty`, a line for each document.

use std::io::{self, Write};

use annfile::Value;
use annfile::novelty::{Detector, Verdict};
use annfile_import::Post;
use serde::Serialize;

use super::alignment::Fit;
use super::table::{Cells, Heading, Table};
use super::{Destination, write_json_line};

/// Later rows are not known yet, so columns start this wide on a terminal.
const NUMBER_WIDTH: usize = 7;

#[derive(Serialize)]
struct Object<'a> {
    doc: u64,
    novelty: f64,
    nearest: Option<u64>,
    thread: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
}

pub struct VerdictWriter {
    out: Destination,
    as_json: bool,
    /// Made for the first document, which decides whether there are columns of text.
    table: Option<(Table, bool)>,
    cells: Cells,
}

impl VerdictWriter {
    pub fn new(out: Destination, as_json: bool) -> Self {
        VerdictWriter { cells: Cells::new(out.is_terminal()), out, as_json, table: None }
    }

    pub fn write(&mut self, verdict: &Verdict, post: &Post, detector: &Detector) -> io::Result<()> {
        let (&Verdict { doc, novelty, nearest, thread, .. }, text) = (verdict, post.text.as_deref());
        if self.as_json {
            return write_json_line(&mut self.out, &Object { doc, novelty, nearest, thread, text });
        }
        let (cells, is_terminal) = (&mut self.cells, self.out.is_terminal());
        let (table, has_text) =
            self.table.get_or_insert_with(|| (new_table(&self.out, text.is_some()), text.is_some()));
        cells.lines.clear();
        cells.push_number(&doc)?;
        if is_terminal {
            cells.push_with(|cell| write!(cell, "{novelty:.3}"))?;
        } else {
            cells.push_number(&novelty)?;
        }
        match nearest {
            Some(nearest) => cells.push_number(&nearest)?,
            None => cells.push_value(&Value::Null)?,
        }
        cells.push_number(&thread)?;
        if *has_text {
            cells.push_text(text.unwrap_or_default());
            if is_terminal {
                cells.push_text(nearest.and_then(|nearest| detector.text_of(nearest)).unwrap_or_default());
            }
        }
        cells.end_row();
        table.write(&mut self.out, &cells.lines)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.table.iter_mut().try_for_each(|(table, _)| table.flush(&mut self.out))?;
        self.out.flush()
    }

    /// A table without rows still gets its header.
    pub fn finish(&mut self) -> io::Result<()> {
        if !self.as_json {
            self.table.get_or_insert_with(|| (new_table(&self.out, false), false));
        }
        self.flush()
    }
}

fn new_table(out: &Destination, has_text: bool) -> Table {
    let numbers =
        ["doc", "novelty", "nearest", "thread"].map(|name| (Heading::new(name, Fit::Right), NUMBER_WIDTH));
    let width = out.terminal_width();
    let texts = ["text", "nearest text"].map(|name| (Heading::new(name, Fit::Cut), width.unwrap_or(0)));
    let text_columns = if has_text { 1 + usize::from(out.is_terminal()) } else { 0 };
    let (headings, widths): (Vec<_>, Vec<_>) =
        numbers.into_iter().chain(texts.into_iter().take(text_columns)).unzip();
    Table::new(&headings, width).starting_with(widths)
}
