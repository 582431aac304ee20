//! The distances that an index can use.

use crate::error::{Error, Result};

/// A smaller exponent gives distances that no float holds.
const LEAST_EXPONENT: f32 = 0.1;

/// How distance is measured. Smaller is always nearer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// Euclidean distance, not squared.
    #[default]
    L2,
    /// One minus the cosine, and 1 where either vector is zero.
    Cosine,
    /// The inner product, negated.
    InnerProduct,
    /// The sum of the absolute differences.
    L1,
    /// The Minkowski distance with this exponent, from 0.1 to infinity, which gives the largest difference.
    Lp(f32),
    /// The number of bits that differ, or of indices that only one of two sparse rows has.
    Hamming,
    /// One minus the share of two sets' union that is in both, and 0 for two empty sets.
    /// A set is the bits that are 1, or the indices of a sparse row.
    Jaccard,
}

const NAMES: [(Metric, &str); 6] = [
    (Metric::L2, "l2"),
    (Metric::Cosine, "cosine"),
    (Metric::InnerProduct, "ip"),
    (Metric::L1, "l1"),
    (Metric::Hamming, "hamming"),
    (Metric::Jaccard, "jaccard"),
];

impl Metric {
    /// Whether it follows from the vectors' lengths and their product.
    pub(crate) fn is_quadratic(self) -> bool {
        matches!(self, Metric::L2 | Metric::Cosine | Metric::InnerProduct)
    }

    /// Whether it compares bits or sets, and not values.
    pub fn is_binary(self) -> bool {
        matches!(self, Metric::Hamming | Metric::Jaccard)
    }

    /// The exponent of a Minkowski distance.
    pub(crate) fn exponent(self) -> Option<f32> {
        match self {
            Metric::L1 => Some(1.0),
            Metric::L2 => Some(2.0),
            Metric::Lp(exponent) => Some(exponent),
            _ => None,
        }
    }

    /// The same metric under its usual name, if there is such a one.
    pub(crate) fn checked(self) -> Result<Metric> {
        match self {
            Metric::Lp(1.0) => Ok(Metric::L1),
            Metric::Lp(2.0) => Ok(Metric::L2),
            Metric::Lp(exponent) if exponent.is_nan() || exponent < LEAST_EXPONENT => {
                Err(Error::invalid(format!("the exponent of {self} must be at least {LEAST_EXPONENT}")))
            }
            _ => Ok(self),
        }
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Metric::Lp(exponent) => formatter.pad(&format!("lp:{exponent}")),
            _ => formatter.pad(NAMES.iter().find(|(metric, _)| metric == self).map_or("", |(_, name)| name)),
        }
    }
}

impl std::str::FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Metric> {
        let folded = text.to_lowercase();
        let named = NAMES.iter().find(|(_, name)| *name == folded).map(|&(metric, _)| metric);
        let minkowski = || folded.strip_prefix("lp:")?.parse().ok().map(Metric::Lp);
        let unknown = || {
            let names = NAMES.map(|(_, name)| name).join(", ");
            Error::invalid(format!(
                "unknown metric {text:?}; use one of {names}, or lp:P with a number for P"
            ))
        };
        named.or_else(minkowski).ok_or_else(unknown)?.checked()
    }
}
