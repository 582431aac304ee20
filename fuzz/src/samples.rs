//! A field of each type, for the seeds and for the file that filters are tried on.

use annfile::{Column, FieldType, Timestamp, Value};
use std::ops::Range;

/// Each has nulls, and the first has a distinct value in every other row.
pub fn sample_columns(rows: Range<usize>) -> Vec<Column> {
    let column = |name, field_type, null_every: usize, value: fn(usize) -> Value| {
        Column::new(name, field_type, rows.clone().map(|row| (row % null_every > 0).then(|| value(row))))
    };
    let word = |row: usize| ["", "a", "ab", "é", "it's"][row % 5];
    vec![
        column("year", FieldType::Integer, 9, |row| (row as i64 - 3).into()),
        column("score", FieldType::Float, 4, |row| ((row % 6) as f64 / -2.0).into()),
        column("flag", FieldType::Boolean, 3, |row| (row % 2 == 0).into()),
        column("seen", FieldType::Timestamp, 5, |row| {
            Timestamp::from_unix_nanos((row as i128 % 7) << 50).into()
        }),
        Column::new("title", FieldType::Text, rows.clone().map(|row| (row % 7 > 0).then(|| word(row)))),
        Column::new(
            "tags",
            FieldType::List,
            rows.map(|row| (row % 8 > 0).then(|| Vec::from_iter((0..row % 4).map(|item| word(row * item))))),
        ),
    ]
}
