//! `annfile create`: makes an index without rows, for `add` to fill.

use std::path::PathBuf;
use std::time::Instant;

use annfile::Element;
use anyhow::Result;

use super::schema::SchemaOptions;
use super::writing::{self, LockOptions};
use crate::{options, output};

const AFTER_HELP: &str = "\
Examples:
  annfile create notes.ann --dim 384 --metric cosine
  annfile create photos.ann --dim 128 --element u8";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to make
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The number of values in each vector
    #[arg(long, value_name = "N", value_parser = options::dim)]
    dim: usize,
    /// The type of the values: f32, f16, bf16, u8 or i8
    #[arg(long, value_name = "TYPE", default_value_t)]
    element: Element,
    #[command(flatten)]
    schema: SchemaOptions,
    #[command(flatten)]
    lock: LockOptions,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let started = Instant::now();
    output::check_index_output(&args.index, &[])?;
    let builder = args.schema.builder(&args.index, args.dim).element(args.element);
    let index = builder.wait(args.lock.wait).overwrite(args.force).create()?;
    writing::summarise("created", &args.index, &index, started)
}
