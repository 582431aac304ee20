//! CSV and TSV, with one column for each dimension or a list in a cell.

mod columns;
mod header;
pub mod records;
pub mod separator;

use anyhow::{Result, anyhow, bail, ensure};

use super::blocks::{Block, Blocks, cut_lines};
use super::kinds::{DecimalMark, Kind};
use super::part::{Dimension, Parsed, Parser, Part};
use super::shapes::SAMPLE_ROWS;
use super::table::{Table, slot_columns, without_rows};
use super::{excerpt, in_cell, numbers, utf8};
use crate::wording::counted;
use crate::{Options, Purpose, Reader, Source, VectorColumns};
use columns::Columns;
use header::Top;
use records::{QUOTING_RULE, Record, Records, cut_records};

/// Enough for a few lines of title, the header and some rows, even where each is longer than a block.
const LEAST_SAMPLE_LINES: u64 = 12;

/// What spreadsheets call a row of sums.
const TOTALS: [&str; 5] = ["Total", "TOTAL", "Totals", "Grand Total", "Sum"];

pub fn open(source: Source, usual_separator: u8, options: &Options) -> Result<Box<dyn Reader>> {
    let mut blocks = Blocks::new(source);
    let lines = blocks.sample(LEAST_SAMPLE_LINES, &cut_lines)?;
    let stated = separator::stated(&lines);
    blocks.skip(stated.map_or(0, |(_, bytes)| bytes));
    let separator = (options.delimiter.or(stated.map(|(separator, _)| separator)))
        .unwrap_or_else(|| separator::detect(&lines, usual_separator, options.purpose));

    let sample = blocks.sample(LEAST_SAMPLE_LINES, &|text| cut_records(text, separator))?;
    let (records, outcome) = Records::new(&sample, separator).first_filled(SAMPLE_ROWS);
    outcome?;
    if records.is_empty() {
        return without_rows(&sample, options);
    }
    let top = Top::find(&records, options)?;
    let rows = &records[top.first_row..];
    if rows.is_empty() && !matches!(options.purpose, Purpose::Fields | Purpose::Ids) {
        return without_rows(&sample, options);
    }
    let columns = Columns::choose(&top, rows, options)?;
    blocks.skip(top.header.map_or_else(|| rows[0].offset, |header| header.end));

    let parser = Csv::new(separator, columns, &top, rows, options);
    let mut table = Table::new(&parser.columns.candidates, &parser.columns.picks, parser.dim.values);
    (table.mark, table.found.notes) = (parser.mark, top.notes());
    let parts = Parsed::new(blocks, parser);
    if table.can_stream(options) { Ok(table.stream(parts, options)) } else { table.spool(parts, options) }
}

struct Csv {
    separator: u8,
    columns: Columns,
    dim: Dimension,
    mark: DecimalMark,
    /// The header, or else the first row.
    first_line: u64,
    has_header: bool,
    /// Whether a last row with the id `Total` is refused.
    may_end_in_totals: bool,
}

impl Csv {
    fn new(separator: u8, columns: Columns, top: &Top, rows: &[Record], options: &Options) -> Self {
        let mut mark = if separator == b';' { DecimalMark::Either } else { DecimalMark::Point };
        let values = match &columns.picks.vector {
            VectorColumns::None | VectorColumns::Sparse(_) => 0,
            &VectorColumns::List(column) => numbers::list_dimension(rows[0].cell(column)),
            VectorColumns::Spread(places) => {
                let cells = rows.iter().flat_map(|row| places.iter().map(|&column| row.cell(column)));
                let shows_comma = |cell: &[u8]| match str::from_utf8(cell).ok().and_then(Kind::of_number) {
                    Some(Kind::CommaGrouped) => separator == b';',
                    kind => kind == Some(Kind::CommaFloat),
                };
                let with_points = cells.clone().filter(|cell| cell.contains(&b'.')).count();
                if cells.filter(|cell| shows_comma(cell)).count() > with_points {
                    mark = DecimalMark::Comma;
                }
                places.len()
            }
        };
        let first_line = top.header.or(rows.first()).map_or(1, |record| record.line);
        let dim = Dimension { values, line: rows.first().map_or(0, |row| row.line) };
        let may_end_in_totals =
            matches!(columns.picks.vector, VectorColumns::Spread(_)) && options.id_kind.is_none();
        Csv { separator, columns, dim, mark, first_line, has_header: top.header.is_some(), may_end_in_totals }
    }

    fn name(&self, column: usize) -> &str {
        &self.columns.candidates[column].name
    }

    fn check_width(&self, record: &Record) -> Result<()> {
        let (line, width) = (record.line, self.columns.candidates.len());
        if record.width() < width || record.extent() > width {
            bail!(
                "line {line}, which begins {}, has {}, but {}line {} has {width}",
                excerpt(record.cell(0)),
                counted(if record.width() < width { record.width() } else { record.extent() } as u64, "cell"),
                if self.has_header { "the header on " } else { "" },
                self.first_line,
            );
        }
        let mut filled = self.columns.vacant.iter().filter(|&&column| !record.cell(column).is_empty());
        filled.next().map_or(Ok(()), |column| {
            bail!("line {line}: column @{column} holds a value, but has no name; leave it out with --skip-columns @{column}")
        })
    }

    /// In a file written without quoting, two stray quotes would make one cell of all rows between them.
    fn check_is_one_row(&self, record: &Record, block: &Block) -> Result<()> {
        let is_row = |line: &[u8]| {
            let row = Record::without_quoting(line, self.separator);
            row.width() == record.width() && self.read_vector(&row, &mut Vec::new()).is_ok()
        };
        let lines = block.text[record.offset..record.end].split(|&byte| byte == b'\n' || byte == b'\r');
        ensure!(
            !record.spans_lines || self.dim.values == 0 || !lines.filter(|line| !line.is_empty()).all(is_row),
            "line {}: a quote opens a cell that would swallow the rows below it; {QUOTING_RULE}",
            record.line
        );
        Ok(())
    }

    fn read_vector(&self, record: &Record, values: &mut Vec<f32>) -> Result<()> {
        values.clear();
        match &self.columns.picks.vector {
            VectorColumns::None | VectorColumns::Sparse(_) => Ok(()),
            &VectorColumns::List(column) => numbers::push_list(record.cell(column), values)
                .and_then(|count| self.dim.check(count))
                .map_err(in_cell(record.line, self.name(column))),
            VectorColumns::Spread(columns) => columns.iter().try_for_each(|&column| {
                let value = self.value(record.cell(column));
                values.push(value.map_err(|cause| in_cell(record.line, self.name(column))(cause))?);
                Ok(())
            }),
        }
    }

    #[inline]
    fn value(&self, cell: &[u8]) -> Result<f32> {
        if self.mark != DecimalMark::Comma {
            return numbers::value(cell.trim_ascii());
        }
        let mut buffer = [0; 64];
        if let (Some(comma), Some(with_point)) = (memchr::memchr(b',', cell), buffer.get_mut(..cell.len())) {
            with_point.copy_from_slice(cell);
            with_point[comma] = b'.';
            return numbers::value(with_point.trim_ascii()).or_else(|_| numbers::value(cell));
        }
        ensure!(
            Kind::of_number(utf8(cell)?) != Some(Kind::PointGrouped),
            "the other numbers have decimal commas, so the point in {} may separate thousands; save them without that",
            excerpt(cell)
        );
        numbers::value(cell.trim_ascii())
    }

    fn read_cells(&self, record: &Record, part: &mut Part) -> Result<()> {
        for (slot, column) in slot_columns(&self.columns.picks).enumerate() {
            let place = in_cell(record.line, self.name(column));
            let text = utf8(record.cell(column)).map_err(&place)?;
            if !text.is_empty() {
                part.push_cell(slot, text, Kind::of_cell(text), record.line);
            } else if self.columns.picks.id == Some(column) {
                return Err(place(anyhow!("the id is missing")));
            }
        }
        Ok(())
    }
}

impl Parser for Csv {
    fn cut(&self, text: &[u8]) -> usize {
        cut_records(text, self.separator)
    }

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()> {
        let (mut records, mut record, mut values) =
            (Records::new(block, self.separator), Record::default(), Vec::new());
        let may_be_null = self.dim.values == 0 && self.columns.picks.id.is_none();
        let mut totals_line = None;
        while records.read(&mut record)? {
            if record.extent() == 0 {
                if may_be_null && (!record.is_blank || self.columns.candidates.len() == 1) {
                    part.push_empty_row(record.line);
                }
                continue;
            }
            self.check_width(&record)?;
            self.check_is_one_row(&record, block)?;
            self.read_vector(&record, &mut values).map_err(|error| match record.line == self.first_line {
                true => anyhow!("{error}; if this line is a header, give --header"),
                false => error,
            })?;
            part.push_vector(&values);
            self.read_cells(&record, part)?;
            part.end_row(record.line);
            let is_total = |column| TOTALS.iter().any(|word| word.as_bytes() == record.cell(column));
            totals_line = self.columns.picks.id.is_some_and(is_total).then_some(record.line);
        }
        if let Some(line) = totals_line.filter(|_| block.is_last && self.may_end_in_totals) {
            bail!(
                "line {line} seems to be a row of totals; remove it, or give --id-kind text to read it as a vector"
            );
        }
        Ok(())
    }
}
