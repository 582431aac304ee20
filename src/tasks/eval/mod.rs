//! Measuring indexes and the methods that they are made of.

mod codes;
mod graph;
mod recall;

pub use codes::{CodeScore, CodeTrial, codes};
pub use graph::{GraphScore, graph};
pub use recall::{Evaluation, Measurement};
