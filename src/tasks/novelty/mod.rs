//! First story detection: how new each document of a stream is (Petrović, Osborne and Lavrenko 2010).
//!
//! A document's novelty is 1 less its highest cosine with an earlier one. Hash tables with bounded buckets find
//! that one, and where they find nothing near, the most recent documents are compared too. So the time for a
//! document and the memory stay the same however long the stream is.
//!
//! ```
//! use annfile::novelty::{Detector, Document, Options};
//!
//! let mut detector = Detector::new(Options::default())?;
//! let posts = ["Volcano erupts in Iceland", "Council approves the new bridge", "#volcano erupts in iceland!"];
//! let verdicts = posts.map(|post| detector.observe(Document::Text(post), post).unwrap());
//! assert_eq!((verdicts[1].novelty, verdicts[1].nearest), (1.0, None));
//! assert!(verdicts[2].novelty < 0.1 && verdicts[2].nearest == Some(0) && verdicts[2].thread == 0);
//! # Ok::<(), annfile::Error>(())
//! ```

mod cost;
mod detector;
mod history;
mod options;
mod recent;
mod state;
mod tables;
mod terms;
mod threads;

pub use cost::{DetPoint, DetectionCost};
pub use detector::{Detector, Document, Verdict};
pub use options::Options;
pub use threads::Thread;
