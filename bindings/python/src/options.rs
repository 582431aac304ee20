//! Options, from the keywords and the dataclasses of the Python half.

use std::str::FromStr;

use annfile::{Error, Gnns, Method, Quality, Strategy};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::failure::{Result, invalid};

pub fn parsed<T: FromStr<Err = Error>>(name: &Option<String>) -> annfile::Result<Option<T>> {
    name.as_deref().map(str::parse).transpose()
}

pub fn count(name: &str, number: i64) -> Result<usize> {
    usize::try_from(number).map_err(|_| invalid(format!("{name} cannot be {number}")))
}

/// None if none is asked for.
pub fn quality_of(recall: Option<f64>, effort: Option<i64>, exact: bool) -> Result<Option<Quality>> {
    Ok(match (recall, effort, exact) {
        (None, None, false) => None,
        (Some(recall), None, false) => Some(Quality::Recall(recall)),
        (None, Some(effort), false) => Some(Quality::Effort(count("effort", effort)?)),
        (None, None, true) => Some(Quality::Exact),
        _ => return Err(invalid("give only one of recall, effort and exact")),
    })
}

/// `object` is a strategy's name, or an `annfile.Buckets` or `annfile.Gnns`.
pub fn strategy_of(object: Option<&Bound<PyAny>>, quality: Option<Quality>) -> Result<Strategy> {
    let Some(object) = object else { return Ok(Strategy::Auto) };
    let strategy = if let Ok(name) = object.cast::<PyString>() {
        match name.to_str()? {
            "auto" => Strategy::Auto,
            "buckets" => Strategy::Buckets { max_hamming: None },
            "codes" => Strategy::Codes,
            "gnns" => Strategy::Gnns(Gnns::default()),
            "walk" => Strategy::Walk,
            name => {
                return Err(invalid(format!(
                    "unknown strategy {name:?}; use one of auto, buckets, codes, gnns, walk"
                )));
            }
        }
    } else if let Ok(max_hamming) = object.getattr("max_hamming") {
        Strategy::Buckets { max_hamming: max_hamming.extract()? }
    } else {
        let GnnsOptions { restarts, steps, expand, start, stop_early } = object.extract()?;
        Strategy::Gnns(Gnns { restarts, steps, expand, start: start.parse()?, stops_early: stop_early })
    };
    if quality.is_some() && matches!(strategy, Strategy::Buckets { .. } | Strategy::Gnns(_)) {
        return Err(invalid("buckets and GNNS have their own settings, and take no recall, effort or exact"));
    }
    Ok(strategy)
}

#[derive(FromPyObject)]
struct GnnsOptions {
    restarts: usize,
    steps: usize,
    expand: Option<usize>,
    start: String,
    stop_early: bool,
}

#[derive(FromPyObject)]
pub struct MethodOptions {
    projection: Option<String>,
    quantizer: Option<String>,
    bits: Option<usize>,
    tables: Option<usize>,
    given_code_bytes: Option<usize>,
    graph: Option<String>,
    degree: Option<usize>,
    max_hamming: Option<usize>,
    rounds: Option<usize>,
    column_bits: Option<usize>,
    alpha: Option<f32>,
    beta: Option<f32>,
}

impl MethodOptions {
    pub fn method(&self) -> annfile::Result<Method> {
        Ok(Method {
            projection: parsed(&self.projection)?,
            quantizer: parsed(&self.quantizer)?,
            bits: self.bits,
            tables: self.tables,
            given_code_bytes: self.given_code_bytes,
            graph: parsed(&self.graph)?,
            degree: self.degree,
            max_hamming: self.max_hamming,
            rounds: self.rounds,
            column_bits: self.column_bits,
            alpha: self.alpha,
            beta: self.beta,
        })
    }
}
