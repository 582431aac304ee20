//! What the user is told of an error, and the exit status that it gives.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fmt, io};

use annfile::{Error, ErrorKind, Id};
use indicatif::HumanBytes;

use crate::output::{say, some_of};

const BAD_INPUT: u8 = 1;
pub const WRONG_USAGE: u8 = 2;
const BAD_INDEX: u8 = 3;

/// The verdict of `fsck` on a damaged file.
#[derive(Debug)]
pub struct Damage(pub String);

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Damage {}

/// Options that make no sense together, though each is well formed.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl fmt::Display for WrongUsage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref().map(Error::kind) {
        Some(ErrorKind::Damaged | ErrorKind::Foreign | ErrorKind::TooNew) => BAD_INDEX,
        _ if error.is::<Damage>() => BAD_INDEX,
        _ if error.is::<WrongUsage>() => WRONG_USAGE,
        _ => BAD_INPUT,
    }
}

/// Prints the error. Only that of a filter has further lines, which point at the place.
pub fn report(error: &anyhow::Error) {
    let excerpt = match error.downcast_ref() {
        Some(Error::Filter { excerpt, .. }) => excerpt.as_str(),
        _ => "",
    };
    let message = describe(error);
    say(&format!("error: {}", message.strip_suffix(excerpt).unwrap_or(&message)));
    excerpt.lines().skip(1).for_each(say);
}

/// The error, and the option or command to try next.
pub fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(Error::Exists { .. }) => format!("{error:#}; pass --force to replace it"),
        Some(Error::Locked { .. }) => format!("{error:#}; pass --wait SECONDS to wait longer"),
        Some(Error::Damaged { .. }) => {
            format!("{error:#}; `annfile fsck` lists all damage, and with --salvage saves the intact rows")
        }
        Some(Error::BudgetTooSmall { given_bytes, needed_bytes, .. }) => format!(
            "a memory budget of {} is too small for this work; --memory {}M would do",
            HumanBytes(*given_bytes),
            needed_bytes.div_ceil(1 << 20)
        ),
        _ => format!("{error:#}"),
    }
}

pub fn missing_ids(index: &Path, ids: &BTreeSet<Id>) -> String {
    format!(
        "{} has no {} {}",
        index.display(),
        if ids.len() == 1 { "id" } else { "ids" },
        some_of(ids.iter().map(|id| format!("{id:#}")))
    )
}
