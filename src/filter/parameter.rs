//! What a `?` in a filter's text may stand for.

use super::Constant;
use crate::fields::Value;

/// A parameter of [`Filter::parse_bound`](super::Filter::parse_bound).
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    /// Any value that a field can have.
    Value(Value),
    /// A whole number that may be too large for a field, as an id may be.
    Unsigned(u64),
    /// Values of any type, for a `?` that follows `IN`.
    Several(Vec<Parameter>),
}

impl Parameter {
    /// None for several.
    pub(super) fn constant(&self) -> Option<Constant> {
        match *self {
            Parameter::Value(ref value) => Some(Constant::Value(value.clone())),
            Parameter::Unsigned(whole) => Some(Constant::of_whole(whole.into())),
            Parameter::Several(_) => None,
        }
    }
}
