//! Measuring indexes and the methods that they are made of.

mod recall;

pub use recall::{Evaluation, Measurement};
