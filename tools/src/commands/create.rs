//! `annfile create`: makes an index without rows, for `add` to fill.

use std::path::PathBuf;
use std::time::Instant;

use annfile::Element;
use anyhow::Result;

use super::schema::{MethodOptions, SchemaOptions, blame_options};
use super::writing::{self, LockOptions};
use crate::{options, output};

const AFTER_HELP: &str = "\
Examples:
  annfile create notes.ann --dim 384 --metric cosine
  annfile create photos.ann --dim 128 --element u8
  annfile create texts.ann --dim 1000000 --element sparse --metric cosine";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to make
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The number of values in each vector
    #[arg(long, value_name = "N", value_parser = options::positive)]
    dim: usize,
    /// The type of the values: f32, f16, bf16, u8, i8, bit or sparse
    #[arg(long, value_name = "TYPE", default_value_t)]
    element: Element,
    #[command(flatten)]
    schema: SchemaOptions,
    #[command(flatten)]
    lock: LockOptions,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    method: MethodOptions,
    /// In place of a projection: `add --codes` gives each row a binary code of so many bytes
    #[arg(long, value_name = "N", value_parser = options::positive)]
    given_code_bytes: Option<usize>,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    output::check_index_output(&args.index, &[])?;
    let builder = args.schema.builder(&args.index, args.dim, None)?.element(args.element);
    let builder = args.method.configure(builder, args.given_code_bytes);
    let index = builder.wait(args.lock.wait).overwrite(args.force).create().map_err(blame_options)?;
    writing::summarise("created", &args.index, &index, started)
}
