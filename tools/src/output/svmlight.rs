//! A sparse row as a line of svmlight.

use std::io::Write;

use annfile::{Row, Value};
use annfile_import::SVMLIGHT_FIELDS;
use anyhow::{Context, Result};

use super::rows::push_float;
use super::text::is_unprintable;

/// Appends such as `3 qid:1 2:0.5 7:1` and a line end.
pub fn push_svmlight_row(line: &mut Vec<u8>, row: &Row) -> Result<()> {
    let start = line.len();
    // Other programs need a label, and take 0 for one that is not known.
    for (name, (prefix, absent)) in
        SVMLIGHT_FIELDS.into_iter().zip([("", Value::Integer(0)), (" qid:", Value::Null)])
    {
        let word = word_of(row.fields.get(name).unwrap_or(&absent)).with_context(|| {
            format!(
                "the {name} of id {:#} is no single word without \":\", \",\" and \"#\", which svmlight needs; \
                 use parquet or jsonl",
                row.id
            )
        })?;
        if !word.is_empty() {
            write!(line, "{prefix}{word}")?;
        }
    }
    for (index, &value) in row.indices.iter().flatten().zip(&row.vector) {
        write!(line, " {index}:")?;
        push_float(line, value)?;
        if line.ends_with(b".0") {
            line.truncate(line.len() - 2);
        }
    }
    // An empty line would be no row.
    line.extend(if line.len() == start { " 0:0\n" } else { "\n" }.bytes());
    Ok(())
}

/// It is empty for a null or an empty list, and None for what would not be read back.
fn word_of(value: &Value) -> Option<String> {
    let is_special = |letter: char| " :,#\u{feff}".contains(letter) || is_unprintable(letter);
    let is_word = |text: &String| !text.is_empty() && !text.contains(is_special);
    match value {
        Value::Null => Some(String::new()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(format!("{number:?}")),
        Value::Boolean(truth) => Some(truth.to_string()),
        Value::Text(text) => is_word(text).then(|| text.clone()),
        Value::List(items) => items.iter().all(is_word).then(|| items.join(",")),
        Value::Timestamp(_) => None,
    }
}
