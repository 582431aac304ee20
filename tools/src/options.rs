//! Parsers for option values. What they refuse is wrong usage, found before any file is touched.

use std::time::Duration;

use anyhow::{Result, ensure};

/// More threads than this are a typing mistake, and starting them would stall the machine.
const MAX_THREADS: usize = 1024;

pub fn positive(text: &str) -> Result<usize> {
    let number = text.parse()?;
    ensure!(number > 0, "it must be at least 1");
    Ok(number)
}

pub fn threads(text: &str) -> Result<usize> {
    let count = positive(text)?;
    ensure!(count <= MAX_THREADS, "it must be at most {MAX_THREADS}");
    Ok(count)
}

pub fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(seconds >= 0.0, "it must be 0 or more");
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub fn recall(text: &str) -> Result<f64> {
    let recall = text.parse()?;
    ensure!(recall > 0.0 && recall <= 1.0, "it must be above 0 and at most 1, such as 0.95");
    Ok(recall)
}

pub fn radius(text: &str) -> Result<f64> {
    let radius: f64 = text.parse()?;
    ensure!(radius.is_finite(), "it must be a finite number");
    Ok(radius)
}

pub fn size_bytes(text: &str) -> Result<u64> {
    Ok(parse_size::Config::new().with_binary().parse_size(text)?)
}
