//! What `classify` writes: a line for each query, how those compare with the true labels, and the statistics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use annfile::classify::{Confusion, Label};
use annfile::{FieldType, Value};

use super::alignment::Fit;
use super::json::{json_text, write_json, write_value};
use super::table::{Cells, Heading, Table};
use super::{Destination, counted, say};

/// With more classes a matrix is too wide to read, and the commonest mistakes take its place.
const MOST_MATRIX_CLASSES: usize = 16;
const MOST_MISTAKES: usize = 20;
/// Long labels are cut to keep the lines of a matrix within so many columns.
const REPORT_WIDTH: usize = 120;

pub struct PredictionWriter {
    out: Destination,
    names: Vec<&'static str>,
    /// None for JSON.
    table: Option<Table>,
}

impl PredictionWriter {
    pub fn new(out: Destination, columns: &[(&'static str, FieldType)], as_json: bool) -> Self {
        let headings: Vec<Heading> =
            columns.iter().map(|&(name, kind)| Heading::new(name, kind.into())).collect();
        let table = (!as_json).then(|| Table::new(&headings, out.terminal_width()));
        PredictionWriter { out, names: columns.iter().map(|&(name, _)| name).collect(), table }
    }

    /// Takes a value for each column, and passes over any further ones.
    pub fn write(&mut self, values: &[&Value]) -> io::Result<()> {
        let values = values.iter().copied().take(self.names.len());
        if let Some(table) = &mut self.table {
            let row = row_of(values, self.out.is_terminal())?;
            return table.write(&mut self.out, &row);
        }
        open_object(&mut self.out, self.names.iter().copied().zip(values))?;
        self.out.write_all(b"}\n")
    }

    pub fn finish(mut self) -> io::Result<Destination> {
        self.table.iter_mut().try_for_each(|table| table.flush(&mut self.out))?;
        self.out.flush().map(|()| self.out)
    }
}

fn row_of<'a>(values: impl IntoIterator<Item = &'a Value>, for_terminal: bool) -> io::Result<Vec<u8>> {
    let mut cells = Cells::new(for_terminal);
    values.into_iter().try_for_each(|value| cells.push_value(value))?;
    cells.end_row();
    Ok(cells.lines)
}

/// Writes a JSON object but for its closing brace.
fn open_object<'a>(
    out: &mut impl Write,
    members: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> io::Result<()> {
    for (number, (name, value)) in members.into_iter().enumerate() {
        out.write_all(if number == 0 { b"{" } else { b"," })?;
        write_json(out, name)?;
        out.write_all(b":")?;
        write_value(out, value)?;
    }
    Ok(())
}

pub fn count_value(count: u64) -> Value {
    Value::Integer(count as i64)
}

/// One JSON object of `figures`, the accuracy and the cells of the matrix.
pub fn write_classify_stats(
    out: &mut impl Write,
    figures: &[(&str, Value)],
    confusion: &Confusion,
) -> io::Result<()> {
    let scores = [
        ("labelled_queries", count_value(confusion.total())),
        ("correct", count_value(confusion.correct())),
        ("accuracy", confusion.accuracy().into()),
    ];
    open_object(out, figures.iter().chain(&scores).map(|(name, value)| (*name, value)))?;
    out.write_all(br#","confusion":["#)?;
    for (number, (actual, label, count)) in confusion.cells().enumerate() {
        out.write_all(if number == 0 { b"" } else { b"," })?;
        open_object(
            out,
            [("actual", actual.value()), ("label", label.value()), ("count", &count_value(count))],
        )?;
        out.write_all(b"}")?;
    }
    out.write_all(b"]}\n")?;
    out.flush()
}

/// Prints the accuracy and the confusion on standard error, if any query had a label.
pub fn say_confusion(confusion: &Confusion) -> io::Result<()> {
    let Some(accuracy) = confusion.accuracy() else { return Ok(()) };
    say(&format!("accuracy: {:.2}% ({} of {})", 100.0 * accuracy, confusion.correct(), confusion.total()));
    let classes: BTreeSet<&Label> =
        confusion.cells().flat_map(|(actual, label, _)| [actual, label]).collect();
    if classes.len() <= MOST_MATRIX_CLASSES {
        say_matrix(confusion, &classes)
    } else {
        say_mistakes(confusion)
    }
}

fn say_matrix(confusion: &Confusion, classes: &BTreeSet<&Label>) -> io::Result<()> {
    let mut counts: BTreeMap<&Label, BTreeMap<&Label, u64>> = BTreeMap::new();
    for (actual, label, count) in confusion.cells() {
        counts.entry(actual).or_default().insert(label, count);
    }
    let mut headings = vec![Heading::new("actual / predicted", Fit::Cut)];
    for class in classes {
        let name = match class.value() {
            Value::Text(text) => text.clone(),
            value => json_text(value),
        };
        headings.push(Heading::new(name, Fit::CutRight));
    }
    let rows = counts.iter().map(|(actual, counts)| {
        let counts = classes.iter().map(|class| count_value(counts.get(class).copied().unwrap_or(0)));
        [actual.value().clone()].into_iter().chain(counts).collect()
    });
    say_table(&headings, rows)
}

fn say_mistakes(confusion: &Confusion) -> io::Result<()> {
    let mut mistakes: Vec<_> = confusion.cells().filter(|(actual, label, _)| actual != label).collect();
    if mistakes.is_empty() {
        return Ok(());
    }
    mistakes.sort_by_key(|&(.., count)| Reverse(count));
    let headings = [
        Heading::new("actual", Fit::Cut),
        Heading::new("predicted", Fit::Cut),
        Heading::new("count", Fit::Right),
    ];
    let rows = (mistakes.iter().take(MOST_MISTAKES)).map(|&(actual, label, count)| {
        vec![actual.value().clone(), label.value().clone(), count_value(count)]
    });
    say_table(&headings, rows)?;
    if let rest @ 1.. = mistakes.len().saturating_sub(MOST_MISTAKES) {
        say(&format!("and {}; --stats has them all", counted(rest as u64, "more confused pair")));
    }
    Ok(())
}

fn say_table(headings: &[Heading], rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let (mut table, mut text) = (Table::new(headings, Some(REPORT_WIDTH)), Vec::new());
    for row in rows {
        table.write(&mut text, &row_of(&row, true)?)?;
    }
    table.flush(&mut text)?;
    String::from_utf8_lossy(&text).lines().for_each(say);
    Ok(())
}
