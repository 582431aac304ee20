//! `annfile._annfile`, the native half of the Python package.
//!
//! Only `Snapshot.search` and `Selection` face users, as a wrapper would cost more than a small search. The
//! Python half shapes the arguments and results of all else.

mod classify;
mod eval;
mod failure;
mod hits;
mod job;
mod matrix;
mod novelty;
mod options;
mod reports;
mod rows;
mod snapshot;
mod table;
mod values;
mod writing;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `annfile` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| annfile_cli::run(arguments))
}

#[pymodule]
mod _annfile {
    #[pymodule_export]
    use crate::{
        classify::{nbnn, vote},
        eval::{eval_codes, eval_graph, eval_recall},
        novelty::{Detector, detection_curve},
        reports::{fsck, info, schema},
        rows::{Selection, all_ids, codes_of, contains, fields_of, neighbours, select, vectors_of},
        run_command,
        snapshot::Snapshot,
        table::{Table, TableRows},
        writing::{Build, Transaction, Writer},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
