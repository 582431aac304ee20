//! Arrow IPC, as a stream or as a file, which is also Feather 2. A record batch is decoded whole.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::plan::Plan;
use super::reader::{self, Batches};
use crate::{Options, Reader, Source};

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(!source.head().starts_with(b"FEA1"), "it is in version 1 of Feather; save it in version 2");
    let (schema, batches): (_, Batches) = if source.head().starts_with(b"ARROW1") {
        let file = FileReader::try_new(source.into_file(u64::MAX)?, None)
            .context("it is cropped or damaged: its Arrow footer cannot be read")?;
        (file.schema(), Box::new(file.map(|batch| Ok(batch?))))
    } else {
        let mut stream = StreamReader::try_new(UpToEndMark(BufReader::new(source)), None)
            .context("it does not begin with an Arrow schema")?;
        (stream.schema(), Box::new(std::iter::from_fn(move || next_batch(&mut stream).transpose())))
    };
    reader::open(Plan::new(&schema, None, options)?, batches)
}

fn next_batch(stream: &mut StreamReader<UpToEndMark>) -> Result<Option<RecordBatch>> {
    // Arrow's error would repeat the cause within it.
    let batch = stream.next().transpose().map_err(|error| anyhow!("{error}"))?;
    ensure!(
        batch.is_some() || stream.get_mut().0.fill_buf()?.is_empty(),
        "more follows the end of its Arrow stream; give each stream as a file of its own"
    );
    Ok(batch)
}

/// Arrow's reader takes the end of the bytes for that of the stream, as if nothing could be cropped.
struct UpToEndMark(BufReader<Source>);

impl Read for UpToEndMark {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => {
                Err(io::Error::other("it lacks the end mark that closing its writer adds"))
            }
            count => Ok(count),
        }
    }
}
