//! Jobs that are built on the public API.

pub mod eval;
