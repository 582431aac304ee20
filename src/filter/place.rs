//! Places in a filter's text, and errors that point at them.

use crate::error::Error;
use std::ops::Range;
use std::sync::Arc;
use unicode_width::UnicodeWidthStr;

/// An error shows so many characters on each side of its place.
const SHOWN_CHARS: usize = 48;

/// Some bytes of a text. A typed filter has no text.
#[derive(Clone)]
pub(super) struct Place(Option<(Arc<str>, Range<usize>)>);

impl Place {
    pub const NONE: Place = Place(None);

    pub fn new(text: &Arc<str>, bytes: Range<usize>) -> Place {
        Place(Some((text.clone(), bytes)))
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        let excerpt = self.0.as_ref().map_or_else(String::new, |(text, bytes)| excerpt(text, bytes.clone()));
        Error::Filter {
            problem: problem.into(),
            bytes: self.0.as_ref().map(|(_, bytes)| bytes.clone()),
            excerpt,
        }
    }
}

/// Two further lines: the text around `bytes`, and carets under them.
fn excerpt(text: &str, bytes: Range<usize>) -> String {
    let shown = |text: &str| text.replace(char::is_control, " ");
    let first_chars = |text: &str| match text.char_indices().nth(SHOWN_CHARS) {
        Some((cut, _)) => shown(&text[..cut]) + "...",
        None => shown(text),
    };
    let before = match text[..bytes.start].char_indices().nth_back(SHOWN_CHARS - 1) {
        Some((cut @ 1.., _)) => format!("...{}", shown(&text[cut..bytes.start])),
        _ => shown(&text[..bytes.start]),
    };
    let (marked, after) = (first_chars(&text[bytes.clone()]), first_chars(&text[bytes.end..]));
    format!(
        "\n  {before}{marked}{after}\n  {}{}",
        " ".repeat(before.width()),
        "^".repeat(marked.width().max(1))
    )
}

impl std::fmt::Debug for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.as_ref().map(|(_, bytes)| bytes).fmt(formatter)
    }
}
