//! Telling the title, the header and the first row apart.

use anyhow::{Result, bail};

use super::records::Record;
use crate::options::same_name;
use crate::text::shapes::{Look, Looks};
use crate::text::{excerpt, most_frequent, numbers};
use crate::{Options, Purpose};

const MOST_TITLE_ROWS: usize = 20;
/// Fewer numbers than this rise by chance too often.
pub const LEAST_IN_ORDER: usize = 8;

pub struct Top<'a> {
    titles: &'a [Record],
    pub header: Option<&'a Record>,
    /// The place of the first row among the records.
    pub first_row: usize,
}

/// The first records that are not empty.
struct Sample<'a> {
    records: &'a [Record],
    looks: Vec<Vec<Look>>,
    /// The cells in most records, and how many of those are in use.
    width: usize,
    extent: usize,
    has_vectors: bool,
}

impl<'a> Top<'a> {
    /// `records` are the first that are not empty, and at least one.
    pub fn find(records: &'a [Record], options: &Options) -> Result<Self> {
        let sample = Sample::new(records, options);
        let most = records.len().min(MOST_TITLE_ROWS + 1) - 1;
        let titles = (0..most).take_while(|&row| sample.may_be_title(row)).count();
        let header = match options.header {
            Some(false) => None,
            _ => (0..=titles).rfind(|&row| !sample.is_sparse(row) && sample.is_header(row, options)),
        };
        // Without a header below it, only a row of words is a title: any other may be a row with gaps.
        let is_words =
            |&row: &usize| sample.is_remark(row) || sample.looks[row].iter().all(|look| !look.is_number());
        let first = header.unwrap_or_else(|| (0..titles).take_while(is_words).count());
        let has_header = options.header.unwrap_or(header.is_some() || !sample.has_vectors);
        if options.header.is_none()
            && !has_header
            && (sample.may_be_numbered_header(first) || sample.rises_alone(first))
        {
            bail!(
                "line {} may be a header of numbers, as pandas writes one, or the first vector; \
                 give --header or --no-header",
                records[first].line
            );
        }
        let first_row = first + usize::from(has_header);
        Ok(Top { titles: &records[..first], header: has_header.then(|| &records[first]), first_row })
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |title: &Record| {
            let text = title.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
            format!("line {}, {}, is passed over as a title", title.line, excerpt(text))
        };
        self.titles.iter().map(note).collect()
    }
}

impl<'a> Sample<'a> {
    fn new(records: &'a [Record], options: &Options) -> Self {
        // The later half outweighs a long title.
        let later = &records[records.len() / 2..];
        let width = most_frequent(later.iter().map(Record::width)).map_or(0, |(width, _)| width);
        let usual = records.iter().filter(|record| record.width() == width);
        Sample {
            records,
            looks: records.iter().map(|record| record.cells().map(Look::of).collect()).collect(),
            width,
            extent: usual.map(Record::extent).max().unwrap_or(0),
            has_vectors: !matches!(options.purpose, Purpose::Fields | Purpose::Ids),
        }
    }

    /// Whether it fills too little of the table to be its header.
    fn is_sparse(&self, row: usize) -> bool {
        let record = &self.records[row];
        let filled = record.cells().filter(|cell| !cell.is_empty()).count();
        record.extent() < self.extent && filled * 2 <= self.extent
    }

    fn is_remark(&self, row: usize) -> bool {
        self.records[row].cell(0).starts_with(b"#") && self.records[row].width() != self.width
    }

    /// A title begins with words, and does not have the shape of the table.
    fn may_be_title(&self, row: usize) -> bool {
        let (record, looks) = (&self.records[row], &self.looks[row]);
        let is_prose = looks.iter().find(|&&look| look != Look::Empty) == Some(&Look::Text)
            && !looks.iter().any(|look| look.is_list());
        // In a file of fields any row looks like a header, so a wrong guess would not show.
        let is_short =
            record.extent() + 1 < self.extent && (self.has_vectors || record.width() != self.width);
        let is_above_names = self.has_vectors
            && record.width() != self.width
            && self.looks[row + 1].iter().all(|&look| look == Look::Text);
        self.is_remark(row) || is_prose && (self.is_sparse(row) || is_short || is_above_names)
    }

    /// The cells of a column below a row.
    fn below(&self, row: usize, column: usize) -> Looks {
        Looks(self.looks[row + 1..].iter().filter_map(|looks| looks.get(column).copied()).collect())
    }

    /// The numbers in a row, if all are whole.
    fn whole_numbers(&self, row: usize) -> Option<Vec<i64>> {
        let cells = self.records[row].cells().zip(&self.looks[row]).filter(|(_, look)| look.is_number());
        cells.map(|(cell, _)| str::from_utf8(cell).ok()?.parse().ok()).collect()
    }

    /// Whether a cell is a vector or a part of one, sound or not, so that its row is no header.
    fn is_value(&self, row: usize, column: usize) -> bool {
        let (cell, look) = (self.records[row].cell(column), self.looks[row][column]);
        let is_missing_word = look == Look::Empty && !cell.is_empty();
        let opens_list = matches!(cell, [b'[' | b'{', b'0'..=b'9' | b'-' | b' ', ..]);
        let is_above_vectors = || self.below(row, column).mostly(|look| look.is_number() || look.is_list());
        look.is_list() || (is_missing_word || opens_list) && is_above_vectors()
    }

    fn is_header(&self, row: usize, options: &Options) -> bool {
        let (record, looks) = (&self.records[row], &self.looks[row]);
        if self.is_remark(row) || (0..looks.len()).any(|column| self.is_value(row, column)) {
            return false;
        }
        let words = looks.iter().filter(|&&look| look == Look::Text).count();
        if !looks.iter().any(|look| look.is_number()) {
            return words > 0;
        }
        if same_name(&String::from_utf8_lossy(record.cell(0)), options.id_column.as_deref().unwrap_or("id")) {
            return true;
        }
        // With numbers in it, some cell must be unlike those below it, and the numbers few or a numbering.
        let Some(numbers) = self.whole_numbers(row) else { return false };
        let names_values = looks.iter().enumerate().any(|(column, &look)| {
            let below = self.below(row, column);
            let is_name = look == Look::Text || column == 0 && record.cell(0).is_empty();
            is_name && below.mostly(Look::is_number) || look != Look::Empty && below.mostly(Look::is_list)
        });
        let is_numbering = counts_up(&numbers) && (numbers[0] == 0 || numbers[0] == 1 && numbers.len() > 2);
        names_values && (numbers.len() < words || is_numbering)
    }

    /// Whether the numbers of a row rise, as wavelengths or years in a header do, and those of the next do not.
    fn rises_alone(&self, row: usize) -> bool {
        let row_rises = |record: &Record| rises(record.cells().filter(|cell| numbers::is_number(cell)));
        matches!(&self.records[row..], [first, next, ..] if row_rises(first) && !row_rises(next))
    }

    /// Whether a row of numbers counts from 0, or is whole and rises where the rows below have fractions.
    fn may_be_numbered_header(&self, row: usize) -> bool {
        let Some(numbers) = self.whole_numbers(row).filter(|numbers| !numbers.is_empty()) else {
            return false;
        };
        let looks = &self.looks[row];
        let mut columns = (0..looks.len()).filter(|&column| looks[column].is_number());
        let is_above_fractions =
            columns.all(|column| self.below(row, column).mostly(|look| look == Look::Fraction));
        let is_from_zero = numbers[0] == 0 && counts_up(&numbers);
        let rises = numbers.len() > 2 && numbers.is_sorted_by(|left, right| left < right);
        row + 1 < self.records.len()
            && (is_from_zero && numbers.len() > 1 || is_above_fractions && (is_from_zero || rises))
    }
}

/// Whether the cells are numbers, each above the one before, and too many for chance.
pub fn rises<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let values: Option<Vec<f64>> = cells.map(|cell| fast_float2::parse(cell).ok()).collect();
    values.is_some_and(|values| {
        values.len() >= LEAST_IN_ORDER && values.is_sorted_by(|left, right| left < right)
    })
}

pub fn counts_up(numbers: &[i64]) -> bool {
    numbers.is_sorted_by(|&left, &right| left.checked_add(1) == Some(right))
}
