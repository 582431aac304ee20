//! Rows of cells under a header: aligned on a terminal, and tab-separated elsewhere.
//!
//! No cell holds a tab, a line end or anything else unprintable. Text is escaped as in PostgreSQL's `COPY`.

use std::io::{self, Write};

use annfile::{FieldType, IdKind, IdRef, Value};
use serde::Serialize;

use super::alignment::{Alignment, Fit};
use super::json::{write_json, write_value};
use super::text::is_unprintable;

/// On a terminal, rows are aligned with each other in blocks of this size.
const ALIGNED_BYTES: usize = 1 << 20;

/// A spreadsheet runs a cell that starts with one of these, or takes it to be quoted.
const SPECIAL_STARTS: [char; 5] = ['=', '+', '-', '@', '"'];

pub struct Heading {
    pub name: String,
    fit: Fit,
}

impl Heading {
    pub fn new(name: impl Into<String>, fit: Fit) -> Self {
        Heading { name: name.into(), fit }
    }

    pub fn id(kind: Option<IdKind>) -> Self {
        Heading::new("id", if kind == Some(IdKind::Text) { Fit::Left } else { Fit::Right })
    }
}

impl From<FieldType> for Fit {
    fn from(field_type: FieldType) -> Fit {
        match field_type {
            FieldType::Integer | FieldType::Float => Fit::Right,
            FieldType::Boolean | FieldType::Timestamp => Fit::Left,
            FieldType::Text | FieldType::List => Fit::Cut,
        }
    }
}

pub struct Table {
    /// The header and rows that are not yet written.
    waiting: Vec<u8>,
    alignment: Option<Alignment>,
}

impl Table {
    /// The header waits for the first rows, so that a refused query prints nothing.
    pub fn new(headings: &[Heading], terminal_width: Option<usize>) -> Self {
        let fits = || headings.iter().map(|heading| heading.fit).collect();
        let mut header = Cells::new(terminal_width.is_some());
        headings.iter().for_each(|heading| header.push_text(&heading.name));
        header.end_row();
        Table { waiting: header.lines, alignment: terminal_width.map(|width| Alignment::new(fits(), width)) }
    }

    /// On a terminal, the columns are at least so wide before they are cut.
    pub fn starting_with(mut self, widths: Vec<usize>) -> Self {
        if let Some(alignment) = &mut self.alignment {
            alignment.widths = widths;
        }
        self
    }

    /// Takes the whole `lines` of some [`Cells`].
    pub fn write(&mut self, out: &mut impl Write, lines: &[u8]) -> io::Result<()> {
        self.waiting.extend(lines);
        if self.alignment.is_none() || self.waiting.len() >= ALIGNED_BYTES { self.flush(out) } else { Ok(()) }
    }

    /// Hands all that waits to `out`.
    pub fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        match &mut self.alignment {
            Some(alignment) => alignment.write(out, &String::from_utf8_lossy(&self.waiting))?,
            None => out.write_all(&self.waiting)?,
        }
        self.waiting.clear();
        Ok(())
    }
}

/// Tab-separated rows in the making.
pub struct Cells {
    pub lines: Vec<u8>,
    /// No program reads them, so they need fewer escapes.
    for_terminal: bool,
}

impl Cells {
    pub fn new(for_terminal: bool) -> Self {
        Cells { lines: Vec::new(), for_terminal }
    }

    pub fn push_number(&mut self, number: &impl Serialize) -> io::Result<()> {
        self.push_with(|cell| write_json(cell, number))
    }

    /// For a cell that needs no escapes.
    pub fn push_with<E>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<(), E> {
        write(&mut self.lines).map(|()| self.lines.push(b'\t'))
    }

    pub fn push_id(&mut self, id: IdRef) -> io::Result<()> {
        match id {
            IdRef::Number(number) => self.push_number(&number)?,
            IdRef::Text(text) => self.push_text(text),
        }
        Ok(())
    }

    pub fn push_value(&mut self, value: &Value) -> io::Result<()> {
        match value {
            Value::Null => self.lines.extend(b"\\N\t"),
            Value::Text(text) => self.push_text(text),
            Value::Timestamp(instant) => self.push_with(|cell| write!(cell, "{instant}"))?,
            _ => {
                let start = self.lines.len();
                self.push_with(|cell| write_value(cell, value))?;
                // A program first undoes the cell's escapes, and must then find the JSON of a list.
                if !self.for_terminal && self.lines[start..].contains(&b'\\') {
                    let json = self.lines.split_off(start);
                    self.push_text(String::from_utf8_lossy(&json).trim_end());
                }
            }
        }
        Ok(())
    }

    pub fn push_text(&mut self, text: &str) {
        if !self.for_terminal && text.trim_start_matches(' ').starts_with(SPECIAL_STARTS) {
            self.lines.push(b'\\');
        }
        push_escaped(&mut self.lines, text);
        self.lines.push(b'\t');
    }

    pub fn end_row(&mut self) {
        self.lines.pop();
        self.lines.push(b'\n');
    }
}

fn push_escaped(line: &mut Vec<u8>, mut text: &str) {
    // With no early exit, this runs over many bytes at a time.
    let is_plain =
        text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'[' | b']'..=b'~'));
    let needs_escape = |&(_, letter): &(usize, char)| letter == '\\' || is_unprintable(letter);
    while !is_plain && let Some((at, letter)) = text.char_indices().find(needs_escape) {
        let (before, rest) = text.split_at(at);
        line.extend(before.as_bytes());
        // That gives \\, \t, \n and \r, and \xHH for each byte of the others.
        line.extend(rest.as_bytes()[..letter.len_utf8()].escape_ascii());
        text = &rest[letter.len_utf8()..];
    }
    line.extend(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_terminal(width: usize, rows: &[(&str, Value, Value)]) -> String {
        let headings =
            [Heading::id(Some(IdKind::Text)), Heading::new("title", Fit::Cut), Heading::new("n", Fit::Right)];
        let (mut table, mut out) = (Table::new(&headings, Some(width)), Vec::new());
        for (id, title, number) in rows {
            let mut cells = Cells::new(true);
            cells.push_id(IdRef::Text(id)).unwrap();
            cells.push_value(title).and_then(|()| cells.push_value(number)).unwrap();
            cells.end_row();
            table.write(&mut out, &cells.lines).unwrap();
        }
        table.flush(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_terminal_gets_aligned_cells_and_no_control_characters() {
        let rows = [
            ("-a", "東京".into(), 7.into()),
            ("🙂", "\x1b[2J\n".into(), Value::Null),
            ("e\u{301}", "".into(), (-100).into()),
            ("d", vec!["\"\u{9b}"].into(), 0.into()),
        ];
        let expected = [
            r#"id  title            n"#,
            r#"-a  東京             7"#,
            r#"🙂  \x1b[2J\n       \N"#,
            "e\u{301}                 -100",
            r#"d   ["\"\u009b"]     0"#,
        ];
        assert_eq!(on_terminal(80, &rows), expected.join("\n") + "\n");
    }

    #[test]
    fn text_is_cut_to_the_terminal_but_ids_and_numbers_never() {
        let rows = [("first", "x".repeat(50).into(), 1.into()), ("b", "語".repeat(50).into(), 22.into())];
        let expected = "id     title            n\nfirst  xxxxxxxxxxxxx…   1\nb      語語語語語語…   22\n";
        assert_eq!(on_terminal(25, &rows), expected);
        assert!(on_terminal(1, &rows).contains("\nfirst  xxxxxxxxxxx…   1\n"));
        assert!(!on_terminal(111, &rows).contains('…'));
    }
}
