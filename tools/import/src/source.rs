//! The bytes of one input: a file, a pipe or standard input, with gzip undone and the first bytes open
//! to a look.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;

/// Enough for a title, a header and a row or two of text.
const HEAD_BYTES: u64 = 64 << 10;
/// Enough for any magic number.
const MAGIC_BYTES: usize = 12;
const LFS_POINTER: &[u8] = b"version https://git-lfs";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// Whether the path stands for standard input or output.
pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether the path names something other than a regular file, such as a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    is_dash(path) || (path.exists() && !path.is_file())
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

type Stream = Box<dyn Read + Send>;
type ReadHead = fn(&mut dyn Read) -> io::Result<Vec<u8>>;

pub struct Source {
    /// Bytes that were looked at. Reading gives them out before the rest.
    head: Cursor<Vec<u8>>,
    rest: Stream,
    /// The regular file behind `rest`, if there is one.
    file: Option<File>,
    gzipped: bool,
    /// Known for a file that is not compressed.
    total_bytes: Option<u64>,
    position: u64,
    extension: String,
    scratch_folder: PathBuf,
}

impl Source {
    /// Without a `scratch_folder`, the system's is used.
    pub fn open(path: &Path, scratch_folder: Option<&Path>) -> Result<Self> {
        Source::open_with(path, scratch_folder, read_head)
    }

    /// The head of a pipe is then what has arrived with its first line, so that nothing waits for a second.
    pub(crate) fn open_live(path: &Path) -> Result<Self> {
        Source::open_with(path, None, read_arrived)
    }

    fn open_with(path: &Path, scratch_folder: Option<&Path>, read_head: ReadHead) -> Result<Self> {
        ensure!(
            is_dash(path) || !path.is_dir(),
            "it is a folder; name its files, as in {}",
            path.join("*.parquet").display()
        );
        let mut source = if is_dash(path) {
            Source::with_head(Box::new(io::stdin()), scratch_folder, read_head)?
        } else if is_stream(path) {
            Source::with_head(Box::new(File::open(path)?), scratch_folder, read_head)?
        } else {
            Source::from_file(File::open(path)?, scratch_folder)?
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let inner_name = name.strip_suffix(".gz").unwrap_or(&name);
        ensure!(
            inner_name == name || source.gzipped || !source.head().starts_with(GZIP_MAGIC),
            "its gzip data is damaged"
        );
        source.extension = inner_name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned();
        Ok(source)
    }

    /// Bytes that can be read only once.
    pub fn from_stream(stream: impl Read + Send + 'static, scratch_folder: Option<&Path>) -> Result<Self> {
        Source::with_head(Box::new(stream), scratch_folder, read_head)
    }

    fn with_head(mut rest: Stream, scratch_folder: Option<&Path>, read_head: ReadHead) -> Result<Self> {
        let mut head = read_head(&mut rest)?;
        let gzipped = is_gzip(&head);
        if gzipped {
            rest = Box::new(Gunzip(MultiGzDecoder::new(Cursor::new(head).chain(rest))));
            head = read_head(&mut rest)?;
        }
        ensure!(
            !head.starts_with(LFS_POINTER),
            "it is a Git LFS pointer in place of the data; fetch the data with `git lfs pull`"
        );
        Ok(Source {
            head: Cursor::new(head),
            rest,
            file: None,
            gzipped,
            total_bytes: None,
            position: 0,
            extension: String::new(),
            scratch_folder: scratch_folder.map_or_else(std::env::temp_dir, Path::to_owned),
        })
    }

    fn from_file(mut file: File, scratch_folder: Option<&Path>) -> Result<Self> {
        file.rewind()?;
        let source = Source::from_stream(file.try_clone()?, scratch_folder)?;
        let total_bytes = (!source.gzipped).then_some(file.metadata()?.len());
        Ok(Source { file: Some(file), total_bytes, ..source })
    }

    /// The first 64 KiB of the input, or all of a shorter one.
    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    /// Whether [`Source::head`] is known to be the whole input.
    pub fn is_all_in_head(&self) -> bool {
        (self.head().len() as u64) < HEAD_BYTES
    }

    /// In lower case and without a final `.gz`. It is empty if there is none.
    pub fn extension(&self) -> &str {
        &self.extension
    }

    /// The bytes still to be read. A pipe or a compressed file cannot tell.
    pub fn remaining_bytes(&self) -> Option<u64> {
        self.total_bytes.map(|bytes| bytes.saturating_sub(self.position))
    }

    /// Fills `buffer` with `count` bytes, or fewer at the end. The buffer grows only as bytes
    /// arrive, so a header's promise alone allocates nothing.
    pub fn read_up_to(&mut self, count: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        self.take(count).read_to_end(buffer).map(drop)
    }

    /// Lets [`Source::rewind`] work, by copying a pipe to a scratch file. Call it before reading.
    pub fn make_rewindable(&mut self) -> Result<()> {
        if self.file.is_none() {
            let file = self.spool(u64::MAX)?;
            self.start_over(file)?;
        }
        Ok(())
    }

    /// Goes back to the first byte.
    pub fn rewind(&mut self) -> Result<()> {
        let file = self.file.take().context("a pipe cannot be read twice")?;
        self.start_over(file)
    }

    fn start_over(&mut self, file: File) -> Result<()> {
        let source = Source::from_file(file, Some(&self.scratch_folder))?;
        *self = Source { extension: std::mem::take(&mut self.extension), ..source };
        Ok(())
    }

    /// A file that can be read in any order, placed at the next unread byte. What is left of a pipe or
    /// of a compressed file is copied to a scratch file, up to `limit_bytes`.
    pub fn into_file(mut self, limit_bytes: u64) -> Result<File> {
        match self.file.take().filter(|_| !self.gzipped) {
            Some(mut file) => Ok(file.seek(io::SeekFrom::Start(self.position)).map(|_| file)?),
            None => self.spool(limit_bytes),
        }
    }

    fn spool(&mut self, limit_bytes: u64) -> Result<File> {
        let failure = format!("cannot copy it to a scratch file in {}", self.scratch_folder.display());
        let file = tempfile::tempfile_in(&self.scratch_folder).context(failure.clone())?;
        let mut out = io::BufWriter::with_capacity(1 << 20, file);
        io::copy(&mut self.take(limit_bytes), &mut out).context(failure.clone())?;
        out.rewind().context(failure)?;
        Ok(out.into_parts().0)
    }
}

fn read_head(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

fn read_arrived(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let (mut head, mut length) = (vec![0; HEAD_BYTES as usize], 0);
    while length < MAGIC_BYTES && !head[..length].contains(&b'\n') {
        match stream.read(&mut head[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    head.truncate(length);
    Ok(head)
}

/// The magic number is not enough: an .fbin file of 559,903 rows begins with it too.
fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(GZIP_MAGIC)
        && read_head(&mut MultiGzDecoder::new(head))
            .err()
            .is_none_or(|error| error.kind() == ErrorKind::UnexpectedEof)
}

/// Says that a failure is one of the compression, so that no reader takes it for the end of its data.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it is cropped: its gzip data ends too soon"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                io::Error::other(format!("its gzip data is damaged: {error}"))
            }
            _ => error,
        })
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.head.by_ref().chain(&mut self.rest).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
