//! Arrow IPC, as a stream or as a file, which is also Feather 2. A record batch is decoded whole.

use std::io::BufReader;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::plan::Plan;
use super::reader;
use crate::{Options, Reader, Source};

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(!source.head().starts_with(b"FEA1"), "it is in version 1 of Feather; save it in version 2");
    let batches: Box<dyn RecordBatchReader> = if source.head().starts_with(b"ARROW1") {
        let file = source.into_file(u64::MAX)?;
        Box::new(
            FileReader::try_new(file, None)
                .context("it is cropped or damaged: its Arrow footer cannot be read")?,
        )
    } else {
        Box::new(
            StreamReader::try_new(BufReader::new(source), None)
                .context("it does not begin with an Arrow schema")?,
        )
    };
    let plan = Plan::new(&batches.schema(), None, options)?;
    reader::open(plan, Box::new(batches.map(|batch| Ok(batch?))))
}
