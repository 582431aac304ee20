//! Files, mappings, locks, scratch space and paging: all that touches the operating system.

mod append;
mod disk;
mod growing;
mod lock;
mod lookup;
mod mapping;
mod memory;
mod open;
mod output;
mod paging;
mod place;
mod publish;
mod scratch;

pub(crate) use append::Appender;
pub(crate) use disk::SystemDisk;
pub use disk::{Disk, Operation};
pub(crate) use growing::{Growing, Strings};
pub(crate) use lock::{Lock, Patience};
pub(crate) use lookup::Lookup;
pub(crate) use mapping::{Mapping, PIECE_BYTES, prefer_huge_pages};
pub(crate) use memory::available_heap_bytes;
pub(crate) use open::Opened;
pub(crate) use output::{Destination, Output};
pub(crate) use paging::{PAGE_BYTES, Pager, Part, Phase};
pub(crate) use place::{Folder, Place};
pub(crate) use publish::{NewFile, remove_leftovers};
pub(crate) use scratch::{Buffer, Scratch, Spool};

use std::fs::File;
use std::io;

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
