//! The one error type.

use crate::id::{Id, IdKind};
use crate::vectors::Element;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A result with annfile's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Rows count from 0: in a build or transaction over all that was added to it,
/// in a search within the batch.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error("row {row} has NaN or infinity in column {column}")]
    NotFinite { row: u64, column: usize },
    #[error("row {row} has {value} in column {column}, which is too large to store as f16")]
    OutOfRange { row: u64, column: usize, value: f32 },
    #[error("row {row} has {value} in column {column}, which an index of {element} cannot hold exactly")]
    Inexact { row: u64, column: usize, value: f32, element: Element },
    #[error("row {row} has the index {index}, which {problem}")]
    BadIndex { row: u64, index: u32, problem: &'static str },
    #[error("the vectors have dimension {found}, but the index has dimension {expected}")]
    WrongDimension { expected: usize, found: usize },
    #[error("id {id:#} does not fit the index, whose ids are of the kind {expected}")]
    WrongIdKind { id: Id, expected: IdKind },
    #[error("id {id:#} is given twice, for rows {first_row} and {second_row}")]
    RepeatedId { id: Id, first_row: u64, second_row: u64 },
    #[error("id {id:#}, given for row {row}, is already in the index")]
    IdExists { id: Id, row: u64 },
    #[error("id {id:#} is in both {} and {}", first.display(), second.display())]
    IdClash { id: Id, first: PathBuf, second: PathBuf },
    #[error("row {row} has a bad id: {problem}")]
    BadId { row: u64, problem: String },
    #[error("row {row} has a bad value for the field {field:?}: {problem}")]
    BadField { row: u64, field: String, problem: String },
    /// If the filter has a text, `bytes` is the place in it, and `excerpt` shows that on two further lines.
    #[error("bad filter: {problem}{excerpt}")]
    Filter { problem: String, bytes: Option<std::ops::Range<usize>>, excerpt: String },
    #[error("{} already exists", path.display())]
    Exists { path: PathBuf },
    #[error("a memory budget of {given_bytes} bytes is too small for this work; {} MiB would do", needed_bytes.div_ceil(1 << 20))]
    BudgetTooSmall { given_bytes: u64, needed_bytes: u64 },
    #[error("{message}")]
    Invalid { message: String },
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: std::io::Error },
    #[error("cannot finish the commit to {}, which may or may not have taken effect: {cause}", path.display())]
    Uncertain { path: PathBuf, cause: std::io::Error },
    #[error("{} is still locked by another writer after {waited:?}", path.display())]
    Locked { path: PathBuf, waited: Duration },
    #[error("the operation was cancelled")]
    Cancelled,
    #[error("{} is damaged: {problem} ({section}, offset {offset})", path.display())]
    Damaged { path: PathBuf, section: &'static str, offset: u64, problem: &'static str },
    #[error("{} is not an annfile index", path.display())]
    Foreign { path: PathBuf },
    #[error("{} needs a newer annfile: it uses {feature} {number}", path.display())]
    TooNew { path: PathBuf, feature: &'static str, number: u32 },
}

/// The classes of [`Error`] that call for different handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's vectors, ids, fields, filters or options are wrong.
    Input,
    /// The operating system reported a failure.
    Io,
    /// Another writer holds the file.
    Locked,
    /// The caller cancelled the operation.
    Cancelled,
    /// The file is an index, but a damaged one.
    Damaged,
    /// The file is not an index.
    Foreign,
    /// The file needs a later release.
    TooNew,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::NotFinite { .. }
            | Error::OutOfRange { .. }
            | Error::BadIndex { .. }
            | Error::WrongDimension { .. }
            | Error::WrongIdKind { .. }
            | Error::RepeatedId { .. }
            | Error::IdExists { .. }
            | Error::BadId { .. }
            | Error::BadField { .. }
            | Error::Filter { .. }
            | Error::IdClash { .. }
            | Error::Inexact { .. }
            | Error::Exists { .. }
            | Error::BudgetTooSmall { .. }
            | Error::Invalid { .. } => ErrorKind::Input,
            Error::Io { .. } | Error::Uncertain { .. } => ErrorKind::Io,
            Error::Locked { .. } => ErrorKind::Locked,
            Error::Cancelled => ErrorKind::Cancelled,
            Error::Damaged { .. } => ErrorKind::Damaged,
            Error::Foreign { .. } => ErrorKind::Foreign,
            Error::TooNew { .. } => ErrorKind::TooNew,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::Invalid { message: message.into() }
    }

    /// Parsers do not know their file's path: [`Error::in_file`] adds it.
    #[cold]
    pub(crate) fn damaged(section: &'static str, offset: usize, problem: &'static str) -> Error {
        Error::Damaged { path: PathBuf::new(), section, offset: offset as u64, problem }
    }

    pub(crate) fn too_new(feature: &'static str, number: impl Into<u32>) -> Error {
        Error::TooNew { path: PathBuf::new(), feature, number: number.into() }
    }

    pub(crate) fn too_new_to_change(version: u32) -> Error {
        Error::too_new("for changes, though not for reading, format version", version)
    }

    pub(crate) fn in_file(mut self, file: &Path) -> Error {
        if let Error::Damaged { path, .. } | Error::Foreign { path } | Error::TooNew { path, .. } = &mut self
            && path.as_os_str().is_empty()
        {
            *path = file.to_owned();
        }
        self
    }
}

/// Says what was being done, and to which file, when the operating system failed.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: cause.into() })
    }
}

/// Gives an enum its `name`, and `Display` and `FromStr` that use it.
macro_rules! named_enum {
    ($type:ident, $what:literal, { $($variant:ident => $name:literal),* }) => {
        impl $type {
            /// The name that the command and the documentation use.
            pub fn name(self) -> &'static str {
                match self { $($type::$variant => $name,)* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let found = [$($type::$variant),*].into_iter().find(|known| known.name().eq_ignore_ascii_case(text));
                let unknown = || format!("unknown {} {text:?}; use one of {}", $what, [$($name),*].join(", "));
                found.ok_or_else(|| $crate::Error::invalid(unknown()))
            }
        }
    };
}
pub(crate) use named_enum;
