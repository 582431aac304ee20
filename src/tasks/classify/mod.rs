//! Labels for queries, from the labels of an index's rows.
//!
//! A [`Classifier`] takes a vote of each query's nearest rows. [`Nbnn`] labels whole bags of descriptors.
//! A [`Confusion`] compares either's labels with the true ones.
//!
//! ```
//! use annfile::classify::Classifier;
//! use annfile::{Builder, Column, FieldType, Vectors};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("sizes.ann");
//! let sizes = [Column::new("size", FieldType::Text, ["small", "small", "large"])];
//! let index = Builder::new(&path, 1).build(Vectors::new(&[1.0f32, 2.0, 9.0], 1)?.with_fields(&sizes))?;
//!
//! let votes = Classifier::new(&index, "size", None)?.vote(Vectors::new(&[7.0f32], 1)?, 3)?;
//! assert_eq!((votes[0].label.value().as_text(), votes[0].votes), (Some("small"), 2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod classifier;
mod confusion;
mod contest;
mod descriptors;
mod label;
mod nbnn;

pub use classifier::{Classifier, Vote};
pub use confusion::Confusion;
pub use label::Label;
pub use nbnn::{Nbnn, Verdict};
