//! Jobs that are built on the index and its parts.

pub mod classify;
pub mod eval;
pub mod novelty;
