//! The subcommands, one to a file. Each reads its input, calls the library and prints.

mod build;
mod eval_recall;
mod info;
mod query;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Build an index from files of vectors
    Build(build::Args),
    /// Find the nearest neighbours of each query
    Query(query::Args),
    /// Describe an index: rows, metric, sizes and segments
    Info(info::Args),
    /// Measure the quality of an index
    #[command(subcommand)]
    Eval(Eval),
}

#[derive(Subcommand)]
pub enum Eval {
    /// Measure recall and speed at rising efforts
    Recall(eval_recall::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        // A wrong ANNFILE_KERNELS is reported before any input is read.
        annfile::kernel_level()?;
        match self {
            Command::Build(args) => build::run(&args),
            Command::Query(args) => query::run(&args),
            Command::Info(args) => info::run(&args),
            Command::Eval(Eval::Recall(args)) => eval_recall::run(&args),
        }
    }
}
