//! Files, mappings, locks, scratch space and paging: all that touches the operating system.

mod mapping;
mod memory;
mod output;
mod paging;
mod publish;
mod scratch;

pub(crate) use mapping::{Mapping, prefer_huge_pages};
pub(crate) use memory::available_heap_bytes;
pub(crate) use output::Output;
pub(crate) use paging::{PAGE_BYTES, Pager, Part, Phase};
pub(crate) use scratch::{Buffer, Scratch, Spool};

use crate::error::{During, Error, Result};
use crate::format::{Commit, PREAMBLE_BYTES, newest_commit};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Maps a file up to the end of its newest commit. Returns the format version and that commit too.
pub(crate) fn map_newest_commit(path: &Path) -> Result<(u32, Commit, Mapping)> {
    // Opening a named pipe would wait for a writer.
    let metadata = path.metadata().during("open", path)?;
    if metadata.is_dir() {
        return Err(io::Error::from(io::ErrorKind::IsADirectory)).during("open", path);
    } else if !metadata.is_file() {
        return Err(Error::Foreign { path: path.to_owned() });
    }
    let file = File::open(path).during("open", path)?;
    let mut preamble = Vec::with_capacity(PREAMBLE_BYTES);
    (&file).take(PREAMBLE_BYTES as u64).read_to_end(&mut preamble).during("read", path)?;
    let (version, commit) = newest_commit(&preamble)?;
    // The size is read after the slots, so it covers whatever they name.
    let end = commit.end(file.metadata().during("read", path)?.len())?;
    Ok((version, commit, Mapping::new(file, end).during("map", path)?))
}

/// Fills the end of `bytes`, which are read at `offset`, from the `pending` bytes that follow a file's
/// `written` ones. Returns the start of `bytes`, which the file must fill.
fn read_pending<'a>(pending: &[u8], written: usize, offset: usize, bytes: &'a mut [u8]) -> &'a mut [u8] {
    let (start, end) = bytes.split_at_mut(written.saturating_sub(offset).min(bytes.len()));
    end.copy_from_slice(&pending[offset.saturating_sub(written)..][..end.len()]);
    start
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    transfer_all(bytes.len(), |done| file.seek_read(&mut bytes[done..], offset + done as u64))
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    transfer_all(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
}

#[cfg(windows)]
fn transfer_all(bytes: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < bytes {
        match transfer(done)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}
