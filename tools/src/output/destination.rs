//! Where results go. A file is replaced whole on commit, or not at all; a stream is written as it goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use annfile_import::{is_dash, is_stream};
use anyhow::{Context, Result};
use same_file::Handle;
use tempfile::NamedTempFile;

use super::paths::{self, folder_of};

const BUFFER_BYTES: usize = 1 << 16;
const STDOUT: &str = "standard output";

pub struct Destination {
    name: String,
    writer: BufWriter<Box<dyn Write>>,
    is_terminal: bool,
    replacement: Option<Replacement>,
}

struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Destination {
    pub fn stdout() -> Self {
        Self::new(STDOUT.to_owned(), io::stdout(), None)
    }

    /// Refuses to replace an index, or any of `inputs`.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        if is_dash(path) {
            return Ok(Self::stdout());
        }
        let name = path.display().to_string();
        let failure = || format!("cannot write {}", path.display());
        if is_stream(path) {
            return Ok(Self::new(name, File::options().write(true).open(path).with_context(failure)?, None));
        }
        paths::check_not_an_input(path, inputs)?;
        if let Some(existing) = paths::identity(path) {
            // Under a redirection, /dev/stdout is a regular file that the shell holds open.
            if Handle::stdout().is_ok_and(|stdout| stdout == existing) {
                return Ok(Self::stdout());
            }
            if Handle::stderr().is_ok_and(|stderr| stderr == existing) {
                return Ok(Self::new(name, io::stderr(), None));
            }
            paths::check_not_an_index(path)?;
        }
        let replacement = Replacement::begin(path).with_context(failure)?;
        Ok(Self::new(name, replacement.draft.as_file().try_clone()?, Some(replacement)))
    }

    fn new(name: String, out: impl Write + IsTerminal + 'static, replacement: Option<Replacement>) -> Self {
        let is_terminal = out.is_terminal();
        Destination {
            name,
            writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(out)),
            is_terminal,
            replacement,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// The columns of the terminal, if this is one.
    pub fn terminal_width(&self) -> Option<usize> {
        self.is_terminal.then(|| console::Term::stdout().size().1.into())
    }

    pub fn replaces_same_file(&self, other: &Destination) -> bool {
        self.target().is_some() && self.target() == other.target()
    }

    /// Whether the two would replace one file, or mix their bytes on standard output.
    pub fn collides_with(&self, other: &Destination) -> bool {
        self.replaces_same_file(other) || (self.name == STDOUT && other.name == STDOUT)
    }

    fn target(&self) -> Option<&Path> {
        self.replacement.as_ref().map(|replacement| replacement.target.as_path())
    }

    /// An unnamed file on the disk that the output goes to.
    pub fn scratch_file(&self) -> io::Result<File> {
        self.target().map_or_else(tempfile::tempfile, |target| tempfile::tempfile_in(folder_of(target)))
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        let Some(replacement) = self.replacement.take() else { return Ok(()) };
        Ok(replacement.publish().map_err(|error| self.named(error))?)
    }

    /// Keeps the error's kind, by which a closed pipe is known.
    pub fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

impl Replacement {
    /// A link to the file, and the file's permissions, survive its replacement.
    fn begin(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        let target = match existing {
            Some(_) => path.canonicalize()?,
            None => folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()),
        };
        // Made by hand so that it gets the usual permissions, not those of a private file.
        let draft = tempfile::Builder::new()
            .prefix(".annfile-")
            .make_in(folder_of(&target), |draft| File::create_new(draft))?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Replacement { draft, target })
    }

    fn publish(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(self.target).map(drop).map_err(io::Error::from)
    }
}
