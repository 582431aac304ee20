//! The models know rows by number. In a file with text ids, each number has a text that sorts as it does.

use annfile::{Id, IdKind};

/// A hundred ids in a row share their first 8 bytes, by which segments are told apart.
pub fn id_of(kind: IdKind, number: u64) -> Id {
    let ending = ["", "\t\"'", "🦀", "\0"][number as usize % 4];
    match kind {
        IdKind::Number => number.into(),
        IdKind::Text => format!("{:06}/doc/{:02}{ending}", number / 100, number % 100).into(),
    }
}

pub fn ids_of(kind: IdKind, numbers: &[u64]) -> Vec<Id> {
    numbers.iter().map(|&number| id_of(kind, number)).collect()
}

/// The reverse of [`id_of`].
#[track_caller]
pub fn number(id: &Id) -> u64 {
    let Some(text) = id.text() else { return id.number().unwrap() };
    let number = [&text[..6], &text[11..13]].concat().parse().unwrap();
    assert_eq!(*id, id_of(IdKind::Text, number));
    number
}
