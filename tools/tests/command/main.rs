//! Tests of the `annfile` binary, on small files that they make. They share one executable, to link once.

mod add;
mod arrays;
mod bad_vectors;
mod build;
mod damaged_inputs;
mod delete;
mod documents;
mod eval_recall;
mod export;
mod files;
mod filters;
mod formats;
mod fsck;
mod ids;
mod index_files;
mod joining;
mod outputs;
mod papers;
mod query;
mod round_trip;
mod sandbox;
mod shown_fields;
mod tables;
mod text_ids;
mod tune;
mod upkeep;
