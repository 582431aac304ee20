//! The byte between the cells.

use super::records::{Record, Records};
use crate::Purpose;
use crate::text::blocks::Block;
use crate::text::most_frequent;
use crate::text::shapes::{Look, SAMPLE_ROWS};

/// In the order of preference. Commas also stand within lists and numbers, so they show the least.
pub const SEPARATORS: [u8; 4] = *b"\t;,|";

/// The separator that a first line such as `sep=;` tells Excel, and the bytes up to the end of that line.
pub fn stated(sample: &Block) -> Option<(u8, usize)> {
    let line = sample.lines().next()?;
    let (key, rest) = line.text.strip_prefix(b"\"").unwrap_or(line.text).split_at_checked(4)?;
    let (&separator, rest) = rest.split_first()?;
    let is_stated = key.eq_ignore_ascii_case(b"sep=")
        && (separator == b'\t' || separator.is_ascii_punctuation() && separator != b'"')
        && !rest.iter().any(u8::is_ascii_alphanumeric);
    is_stated.then_some((separator, line.end))
}

/// The separator that gives the largest share of the records one width.
pub fn detect(sample: &Block, usual: u8, purpose: Purpose) -> u8 {
    // The sample may end within quotes, and a wrong separator makes faults of its own.
    let records = |separator| Records::new(sample, separator).first_filled(SAMPLE_ROWS).0;
    let mut best = (usual, 0.0);
    for separator in SEPARATORS {
        let records = records(separator);
        let widths = records.iter().map(Record::width).filter(|&width| width > 1);
        let share = most_frequent(widths).map_or(0.0, |(_, count)| count as f64 / records.len() as f64);
        if share > best.1 && (separator == usual || share > 0.3) {
            best = (separator, share);
        }
    }
    let is_spaced = |record: &Record| {
        record.extent() > 1
            && record.cells().take(record.extent()).skip(1).all(|cell| Look::of(cell).is_number())
    };
    let spaced = || records(b' ').last().is_some_and(is_spaced);
    // A title may have commas, but so has a header above lists of numbers with spaces.
    let last_is_split = records(best.0).last().is_some_and(|record| record.width() > 1);
    if !last_is_split && purpose != Purpose::Fields && spaced() { b' ' } else { best.0 }
}
