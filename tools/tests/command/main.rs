//! Tests of the `annfile` binary, on small files that they make. They share one executable, to link once.

mod bad_vectors;
mod build;
mod eval_recall;
mod files;
mod formats;
mod ids;
mod index_files;
mod outputs;
mod query;
mod sandbox;
