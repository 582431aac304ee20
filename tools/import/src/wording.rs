//! The small shapes of text that messages share.

/// A message names at most so many items.
const MOST_NAMED: usize = 20;

/// Such as "1 row" or "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `items`, and a count of the rest.
pub fn some_of(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let rest = items.len().saturating_sub(MOST_NAMED);
    let named = items.take(MOST_NAMED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if rest == 0 { named } else { format!("{named} and {}", counted(rest as u64, "other")) }
}

/// A name or value from a file, quoted and cut to a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{text:.60}\"")
}

/// The place of a value in a file that has no lines. A lone array has no name.
pub(crate) fn in_column(row: u64, name: &str) -> String {
    if name.is_empty() { format!("row {row}") } else { format!("row {row}, column {}", quoted(name)) }
}
