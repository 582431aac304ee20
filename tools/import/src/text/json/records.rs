//! The records of JSON text, whether they stand one after another or in one array.

use anyhow::{Result, anyhow, bail};

use super::members::syntax_error;
use super::scan::{self, End, MAX_DEPTH};
use crate::text::blocks::{Block, count_lines};
use crate::text::excerpt;

/// The bytes up to the bracket that opens an array of records, unless the text begins with a record.
pub fn array_opening(text: &[u8]) -> Option<usize> {
    let inside = text.trim_ascii_start().strip_prefix(b"[")?;
    matches!(inside.trim_ascii_start().first(), None | Some(b'[' | b'{' | b']'))
        .then_some(text.len() - inside.len())
}

/// The records of a block, each with its line.
pub struct Records<'a> {
    rest: &'a [u8],
    line: u64,
    /// Whether this block must close an array.
    closes_array: bool,
}

impl<'a> Records<'a> {
    pub fn new(block: &'a Block, is_array: bool) -> Self {
        Records { rest: &block.text, line: block.first_line, closes_array: is_array && block.is_last }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += count_lines(taken);
        taken
    }

    pub fn next(&mut self) -> Result<Option<(&'a str, u64)>> {
        self.take(scan::gap(self.rest));
        let line = self.line;
        let length = match self.rest {
            [] if self.closes_array => bail!("line {line}: it is cropped: its array is never closed"),
            [] => return Ok(None),
            [b']', rest @ ..] if self.closes_array && rest.trim_ascii().is_empty() => return Ok(None),
            [b']', ..] => bail!("line {line}: this bracket closes no array that holds the whole file"),
            [b'[' | b'{', ..] => match scan::record_end(self.rest) {
                End::At(length) => length,
                End::Missing => return Err(self.unfinished()),
                End::TooDeep => {
                    bail!(
                        "line {line}: lists and objects are nested more than {MAX_DEPTH} deep, or are left open"
                    )
                }
            },
            rest => {
                let text = rest.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or(rest);
                bail!("line {line}: {} is no JSON object or list", excerpt(text))
            }
        };
        let record = self.take(length);
        let text = str::from_utf8(record).map_err(|error| {
            let (good, bad) = record.split_at(error.valid_up_to());
            anyhow!(
                "line {}: {} is not UTF-8; save the file as UTF-8",
                line + count_lines(good),
                excerpt(bad)
            )
        })?;
        Ok(Some((text, line)))
    }

    fn unfinished(&self) -> anyhow::Error {
        let text = String::from_utf8_lossy(self.rest);
        match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
            Err(error) if !error.is_eof() && error.line() == 1 => syntax_error(&error, &text, self.line),
            _ => anyhow!(
                "line {}: the record is cropped, or a quote or a bracket in it is left open",
                self.line
            ),
        }
    }
}
