//! Instants, and their ISO 8601 text.

use crate::error::{Error, Result};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};
use std::ops::RangeInclusive;

/// The years 0000 to 9999, which is what ISO 8601 text can hold.
const SECONDS: RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// An instant in the years 0000 to 9999, to the nanosecond.
///
/// Its text is ISO 8601. A time without an offset is in UTC, and a date alone means its midnight.
///
/// ```
/// let noon: annfile::Timestamp = "2024-03-01 13:00+01:00".parse()?;
/// assert_eq!(noon.to_string(), "2024-03-01T12:00:00Z");
/// # Ok::<(), annfile::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    seconds: i64,
    nanos: u32,
}

impl Timestamp {
    /// The instant so many nanoseconds after the start of 1970, if it lies within the years that are kept.
    pub fn from_unix_nanos(nanos: i128) -> Option<Timestamp> {
        let seconds =
            nanos.div_euclid(NANOS_PER_SECOND).try_into().ok().filter(|seconds| SECONDS.contains(seconds))?;
        Some(Timestamp { seconds, nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32 })
    }

    /// The nanoseconds since the start of 1970.
    pub fn unix_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.nanos)
    }
}

fn parse_utc(text: &str) -> Option<NaiveDateTime> {
    // A year has four digits, so that such text as 1-2-3 is never taken for a date.
    text.as_bytes().get(..4).filter(|year| year.iter().all(u8::is_ascii_digit))?;
    let date = NaiveDate::parse_from_str(text.get(..10)?, "%Y-%m-%d").ok()?;
    if text.len() == 10 {
        return Some(date.into());
    }
    let time = text[10..].strip_prefix(['T', 't', ' '])?;
    let (time, zone) = ["%H:%M:%S%.f", "%H:%M"]
        .iter()
        .find_map(|layout| NaiveTime::parse_and_remainder(time, layout).ok())?;
    let local = date.and_time(time);
    match zone.trim_start() {
        "" | "UTC" => Some(local),
        zone => {
            let offset = *DateTime::parse_from_str(&format!("0 {zone}"), "%s %#z").ok()?.offset();
            local.checked_sub_offset(offset)
        }
    }
}

impl std::str::FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Timestamp> {
        let nanos = parse_utc(text).map(|time| time.and_utc()).map(|time| {
            i128::from(time.timestamp()) * NANOS_PER_SECOND + i128::from(time.timestamp_subsec_nanos())
        });
        nanos.and_then(Timestamp::from_unix_nanos).ok_or_else(|| {
            let start: String = text.chars().take(60).collect();
            Error::invalid(format!(
                "{start:?} is no timestamp; write it as 2024-03-01 or 2024-03-01T12:00:00Z"
            ))
        })
    }
}

impl std::fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let time = DateTime::from_timestamp(self.seconds, self.nanos).expect("the year has four digits");
        formatter.pad(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl std::fmt::Debug for Timestamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}
