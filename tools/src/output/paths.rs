//! Questions about a path that are asked before anything is written to it.

use std::path::Path;

use annfile::{ErrorKind, Index};
use annfile_import::{is_dash, is_stream};
use anyhow::{Result, bail, ensure};
use same_file::Handle;

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The identity of a regular file. Nothing else is opened, as opening a FIFO could wait for ever.
pub fn identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Sees through links, and through standard input that comes from a file.
pub fn check_not_an_input(path: &Path, inputs: &[&Path]) -> Result<()> {
    let Some(output) = identity(path) else { return Ok(()) };
    for input in inputs {
        let input = if is_dash(input) { Handle::stdin().ok() } else { identity(input) };
        ensure!(input.as_ref() != Some(&output), "{} is also an input; name another output", path.display());
    }
    Ok(())
}

/// Whether an index may be written to `path` by a command that reads `inputs`.
pub fn check_index_output(path: &Path, inputs: &[&Path]) -> Result<()> {
    ensure!(!is_stream(path), "{}: an index must be written to a regular file", path.display());
    check_not_an_input(path, inputs)
}

/// A damaged index, or one from a later version, is still an index.
pub fn check_not_an_index(path: &Path) -> Result<()> {
    match Index::open(path) {
        Err(error) if error.kind() == ErrorKind::Foreign => Ok(()),
        Err(error) if error.kind() == ErrorKind::Io => Err(error.into()),
        _ => bail!("{} is an annfile index; name another output", path.display()),
    }
}
