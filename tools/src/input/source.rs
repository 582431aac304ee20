//! The bytes of one input: a file, a pipe or standard input, with its first bytes open to a look.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Enough for every magic number that is looked for.
const HEAD_BYTES: u64 = 64;
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// Whether the path stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn check_stdin_used_once(paths: &[&Path]) -> Result<()> {
    let uses = paths.iter().filter(|path| is_dash(path)).count();
    ensure!(uses <= 1, "standard input (-) is named {uses} times, but can be read only once");
    Ok(())
}

/// What messages call the input.
pub fn name_of(path: &Path) -> String {
    if is_dash(path) { "standard input".to_owned() } else { path.display().to_string() }
}

pub struct Source {
    /// Bytes that were looked at. Reading gives them out before the rest.
    head: Cursor<Vec<u8>>,
    rest: Rest,
    position: u64,
    scratch_folder: PathBuf,
}

enum Rest {
    File { file: File, bytes: u64 },
    Stream(Box<dyn Read>),
}

impl Source {
    pub fn open(path: &Path, scratch_folder: &Path) -> Result<Self> {
        let rest = if is_dash(path) {
            Rest::Stream(Box::new(io::stdin()))
        } else {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_file() {
                Rest::File { file, bytes: metadata.len() }
            } else {
                Rest::Stream(Box::new(file))
            }
        };
        let mut source =
            Source { head: Cursor::default(), rest, position: 0, scratch_folder: scratch_folder.to_owned() };
        let mut head = Vec::new();
        source.read_up_to(HEAD_BYTES, &mut head)?;
        ensure!(
            !head.starts_with(LFS_POINTER),
            "it is a Git LFS pointer in place of the data; fetch the data with `git lfs pull`"
        );
        Ok(Source { head: Cursor::new(head), position: 0, ..source })
    }

    /// The first bytes of the input.
    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    /// The bytes still to be read. A pipe cannot tell.
    pub fn remaining_bytes(&self) -> Option<u64> {
        match self.rest {
            Rest::File { bytes, .. } => Some(bytes.saturating_sub(self.position)),
            Rest::Stream(_) => None,
        }
    }

    /// Fills `buffer` with `count` bytes, or fewer at the end. The buffer grows only as bytes
    /// arrive, so a header's promise alone allocates nothing.
    pub fn read_up_to(&mut self, count: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        self.take(count).read_to_end(buffer).map(drop)
    }

    /// A file that can be read in any order, placed at the next unread byte. A pipe is copied to a
    /// scratch file, up to `limit_bytes`.
    pub fn into_file(mut self, limit_bytes: u64) -> Result<File> {
        if let Rest::File { mut file, .. } = self.rest {
            file.seek(io::SeekFrom::Start(self.position))?;
            return Ok(file);
        }
        let failure = format!("cannot copy it to a scratch file in {}", self.scratch_folder.display());
        let mut file = tempfile::tempfile_in(&self.scratch_folder).context(failure.clone())?;
        io::copy(&mut self.by_ref().take(limit_bytes), &mut file).context(failure)?;
        file.rewind()?;
        Ok(file)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest: &mut dyn Read = match &mut self.rest {
            Rest::File { file, .. } => file,
            Rest::Stream(stream) => stream,
        };
        let count = self.head.by_ref().chain(rest).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
