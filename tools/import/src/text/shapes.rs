//! Which columns hold the vectors, as the first rows show. The types of the others are decided later.

use annfile::FieldType;
use anyhow::Result;

use super::kinds::{Kind, is_missing};
use super::numbers;
use crate::{Candidate, Options, Picks, Shape, VectorColumns, pick_columns};

/// The rows that are looked at.
pub const SAMPLE_ROWS: usize = 100;

/// What one cell could be to a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Empty,
    /// A number written without a fraction.
    Whole,
    Fraction,
    List,
    /// So many numbers in a form that text has too, such as `52.5 13.4`.
    LooseList(usize),
    Text,
}

impl Look {
    pub fn of(cell: &[u8]) -> Look {
        let text = str::from_utf8(cell).unwrap_or("?").trim();
        if text.is_empty() || is_missing(text) {
            Look::Empty
        } else if text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit())
            && text != "-"
        {
            Look::Whole
        } else if numbers::is_number(text.as_bytes())
            || matches!(Kind::of_number(text), Some(Kind::CommaFloat | Kind::CommaGrouped))
        {
            Look::Fraction
        } else if !numbers::is_list(cell) || text.starts_with('+') {
            Look::Text
        } else if text.ends_with([']', '}']) || text.contains('[') {
            Look::List
        } else {
            Look::loose_list(cell)
        }
    }

    pub fn loose_list(cell: &[u8]) -> Look {
        Look::LooseList(numbers::push_list(cell, &mut Vec::new()).unwrap_or(usize::MAX))
    }

    pub fn is_number(self) -> bool {
        matches!(self, Look::Whole | Look::Fraction)
    }

    pub fn is_list(self) -> bool {
        matches!(self, Look::List | Look::LooseList(_))
    }
}

/// The first cells of a column.
#[derive(Clone, Default)]
pub struct Looks(pub Vec<Look>);

impl Looks {
    /// Whether half of the cells with a value are such. A bad cell is then an error, and changes no roles.
    pub fn mostly(&self, wanted: impl Fn(Look) -> bool) -> bool {
        let filled = self.0.iter().filter(|&&look| look != Look::Empty);
        let count = filled.clone().filter(|&&look| wanted(look)).count();
        count > 0 && count * 2 >= filled.count()
    }

    pub fn shape(&self) -> Shape {
        if self.0.iter().all(|&look| look == Look::Empty) {
            Shape::Empty
        } else if self.mostly(|look| look == Look::List) {
            Shape::Numbers
        } else if !self.mostly(Look::is_number) {
            Shape::Field(FieldType::Text)
        } else if self.0.contains(&Look::Fraction) {
            Shape::Field(FieldType::Float)
        } else {
            Shape::Field(FieldType::Integer)
        }
    }

    /// The length of the loose lists, if most cells are such and of one length.
    pub fn loose_length(&self) -> Option<usize> {
        let lengths = self
            .0
            .iter()
            .filter_map(|look| if let Look::LooseList(length) = *look { Some(length) } else { None });
        super::most_frequent(lengths)
            .map(|(length, _)| length)
            .filter(|&length| self.mostly(|look| look == Look::LooseList(length)))
    }
}

/// Loose lists are taken for the vectors only where nothing longer or clearer is.
pub fn pick(candidates: &[Candidate], looks: &[Looks], options: &Options) -> Result<Picks> {
    let plain = pick_columns(candidates, options);
    let least = match &plain {
        Ok(Picks { vector: VectorColumns::Spread(columns), .. }) if options.vector_column.is_none() => {
            columns.len()
        }
        Err(_) if candidates.iter().all(|column| column.shape != Shape::Numbers) => 0,
        _ => return plain,
    };
    let mut with_lists = candidates.to_vec();
    for (column, looks) in with_lists.iter_mut().zip(looks) {
        if looks.loose_length().is_some_and(|length| length > least)
            && options.settled_type(&column.name).is_none()
        {
            column.shape = Shape::Numbers;
        }
    }
    pick_columns(&with_lists, options)
}
