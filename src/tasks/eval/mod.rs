//! Measuring indexes and the methods that they are made of.

mod codes;
mod recall;

pub use codes::{CodeScore, CodeTrial, codes};
pub use recall::{Evaluation, Measurement};
