//! Bits, sets, sparse rows and the classic methods, against a model that knows every row as its non-zero values.

mod mirror;
mod points;

mod buckets;
mod gnns;
mod graphs;
mod lifetime;
mod metrics;
mod recall;
mod refusals;
