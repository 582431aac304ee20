//! The distances that an index can use.

use crate::error::named_enum;

/// How distance is measured. Smaller is always nearer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// Euclidean distance, not squared.
    #[default]
    L2,
    /// One minus the cosine, and 1 where either vector is zero.
    Cosine,
    /// The inner product, negated.
    InnerProduct,
}

named_enum!(Metric, "metric", { L2 => "l2", Cosine => "cosine", InnerProduct => "ip" });
