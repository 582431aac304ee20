//! The names of rows: numbers or text, one kind per file.

use crate::error::{Error, Result, named_enum};
use std::fmt;

/// The most bytes in a text id.
pub const MAX_ID_BYTES: usize = 1024;

/// The kind of all ids in a file. Its first row decides that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKind {
    /// Any `u64`.
    Number,
    /// From 1 to [`MAX_ID_BYTES`] bytes of UTF-8, ordered bytewise.
    Text,
}

named_enum!(IdKind, "id kind", { Number => "number", Text => "text" });

/// A row's id.
///
/// ```
/// use annfile::Id;
///
/// assert_eq!(Id::from(7), 7);
/// assert_eq!(Id::from("doc-7").text(), Some("doc-7"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "IdKind describes them")]
pub enum Id {
    Number(u64),
    Text(Box<str>),
}

/// A borrowed [`Id`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "IdKind describes them")]
pub enum IdRef<'a> {
    Number(u64),
    Text(&'a str),
}

/// The types that can name a row: `u64`, strings, [`Id`] and [`IdRef`].
pub trait AsId: Sync {
    /// The id that this stands for.
    fn as_id(&self) -> IdRef<'_>;
}

impl IdKind {
    /// Reads an id of this kind as a user would type it.
    pub fn parse_id(self, text: &str) -> Result<IdRef<'_>> {
        let not_a_number =
            |_| Error::invalid(format!("{text:?} is no id: this index has numbers from 0 to {}", u64::MAX));
        match self {
            IdKind::Number => text.trim().parse().map(IdRef::Number).map_err(not_a_number),
            IdKind::Text => Ok(IdRef::Text(text)),
        }
    }
}

impl Id {
    /// The number, unless this is text.
    pub fn number(&self) -> Option<u64> {
        self.as_id().number()
    }

    /// The text, unless this is a number.
    pub fn text(&self) -> Option<&str> {
        self.as_id().text()
    }
}

impl<'a> IdRef<'a> {
    /// The number, unless this is text.
    pub fn number(self) -> Option<u64> {
        if let IdRef::Number(number) = self { Some(number) } else { None }
    }

    /// The text, unless this is a number.
    pub fn text(self) -> Option<&'a str> {
        if let IdRef::Text(text) = self { Some(text) } else { None }
    }

    /// Whether this is a number or text.
    pub fn kind(self) -> IdKind {
        if self.number().is_some() { IdKind::Number } else { IdKind::Text }
    }

    /// A number that never falls as ids rise. Manifests give the range of a segment's ids in these.
    pub(crate) fn ordinal(self) -> u64 {
        match self {
            IdRef::Number(number) => number,
            IdRef::Text(text) => leading_word(text.as_bytes()),
        }
    }

    /// Fails unless a file whose ids are of kind `expected` can be asked for this one.
    pub(crate) fn check_kind(self, expected: Option<IdKind>) -> Result<()> {
        match expected {
            Some(expected) if expected != self.kind() => {
                Err(Error::WrongIdKind { id: self.into(), expected })
            }
            _ => Ok(()),
        }
    }
}

/// The first 8 bytes, padded with zeros, as a number that orders as they do.
#[inline]
pub(crate) fn leading_word(bytes: &[u8]) -> u64 {
    let (mut word, length) = ([0; 8], bytes.len().min(8));
    word[..length].copy_from_slice(&bytes[..length]);
    u64::from_be_bytes(word)
}

impl AsId for u64 {
    #[inline]
    fn as_id(&self) -> IdRef<'_> {
        IdRef::Number(*self)
    }
}

impl AsId for str {
    fn as_id(&self) -> IdRef<'_> {
        IdRef::Text(self)
    }
}

impl AsId for String {
    fn as_id(&self) -> IdRef<'_> {
        IdRef::Text(self)
    }
}

impl AsId for IdRef<'_> {
    fn as_id(&self) -> IdRef<'_> {
        *self
    }
}

impl AsId for Id {
    #[inline]
    fn as_id(&self) -> IdRef<'_> {
        match self {
            Id::Number(number) => IdRef::Number(*number),
            Id::Text(text) => IdRef::Text(text),
        }
    }
}

impl<T: AsId + ?Sized> AsId for &T {
    fn as_id(&self) -> IdRef<'_> {
        T::as_id(self)
    }
}

impl From<IdRef<'_>> for Id {
    #[inline]
    fn from(id: IdRef) -> Id {
        match id {
            IdRef::Number(number) => Id::Number(number),
            IdRef::Text(text) => Id::Text(text.into()),
        }
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Id {
        Id::Number(number)
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Id {
        Id::Text(text.into())
    }
}

impl From<String> for Id {
    fn from(text: String) -> Id {
        Id::Text(text.into())
    }
}

impl PartialEq<u64> for Id {
    fn eq(&self, other: &u64) -> bool {
        self.number() == Some(*other)
    }
}

impl PartialEq<&str> for Id {
    fn eq(&self, other: &&str) -> bool {
        self.text() == Some(other)
    }
}

/// Text is written as it is. The alternate form, `{:#}`, quotes and escapes it, for messages.
impl fmt::Display for IdRef<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            IdRef::Number(number) => number.fmt(formatter),
            IdRef::Text(text) if formatter.alternate() => fmt::Debug::fmt(text, formatter),
            IdRef::Text(text) => text.fmt(formatter),
        }
    }
}

/// As for [`IdRef`].
impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.as_id().fmt(formatter)
    }
}
