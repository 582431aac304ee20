//! The subcommands, one to a file. Each reads its input, calls the library and prints.

mod add;
mod build;
mod choosing;
mod classify;
mod compact;
mod create;
mod delete;
mod eval_codes;
mod eval_graph;
mod eval_plot;
mod eval_recall;
mod export;
mod fsck;
mod get;
mod info;
mod merge;
mod novelty;
mod query;
mod schema;
mod strategy;
mod tune;
mod writing;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Build an index from files of vectors
    Build(build::Args),
    /// Find the nearest neighbours of each query
    Query(query::Args),
    /// Describe an index: rows, metric, fields, sizes and segments
    Info(info::Args),
    /// Make an index without rows
    Create(create::Args),
    /// Add rows to an index, or replace some
    Add(add::Args),
    /// Delete rows by id or by a filter
    Delete(delete::Args),
    /// Print the rows that have the given ids
    Get(get::Args),
    /// Write all rows to a file, in the order of their ids
    Export(export::Args),
    /// Check every byte of an index, and save what is intact of a damaged one
    Fsck(fsck::Args),
    /// Rewrite an index to be as small and as fast as a fresh build
    Compact(compact::Args),
    /// Join several indexes in a new one
    Merge(merge::Args),
    /// Calibrate an index on queries that do not resemble its rows
    Tune(tune::Args),
    /// Say of each document of a stream how new it is: first story detection
    Novelty(novelty::Args),
    /// Label queries by a vote of their neighbours, or bags of them by NBNN
    Classify(classify::Args),
    /// Measure the quality of an index, of hash codes or of graphs
    #[command(subcommand)]
    Eval(Eval),
}

#[derive(Subcommand)]
pub enum Eval {
    /// Measure recall and speed at rising efforts
    Recall(eval_recall::Args),
    /// Measure how well hash codes keep neighbours together
    Codes(eval_codes::Args),
    /// Measure the recall, the scan rate and the build time of kNN graphs
    Graph(eval_graph::Args),
    /// Draw the saved results of several evaluations in one picture
    Plot(eval_plot::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        // A wrong ANNFILE_KERNELS is reported before any input is read.
        annfile::kernel_level()?;
        match self {
            Command::Build(args) => build::run(&args),
            Command::Query(args) => query::run(&args),
            Command::Info(args) => info::run(&args),
            Command::Create(args) => create::run(&args),
            Command::Add(args) => add::run(&args),
            Command::Delete(args) => delete::run(&args),
            Command::Get(args) => get::run(&args),
            Command::Export(args) => export::run(&args),
            Command::Fsck(args) => fsck::run(&args),
            Command::Compact(args) => compact::run(&args),
            Command::Merge(args) => merge::run(&args),
            Command::Tune(args) => tune::run(&args),
            Command::Novelty(args) => novelty::run(&args),
            Command::Classify(args) => classify::run(&args),
            Command::Eval(Eval::Recall(args)) => eval_recall::run(&args),
            Command::Eval(Eval::Codes(args)) => eval_codes::run(&args),
            Command::Eval(Eval::Graph(args)) => eval_graph::run(&args),
            Command::Eval(Eval::Plot(args)) => eval_plot::run(&args),
        }
    }
}
