//! CSV, TSV, JSON, JSON Lines and word vectors.

use anyhow::{Result, bail};

use crate::{Format, Options, Reader, Source};

/// The format that the first bytes show. It is asked where no binary format's magic number matches and
/// the extension is unknown or shared, such as .txt, .bin or .json.
pub(crate) fn recognise(_source: &Source) -> Option<Format> {
    None
}

/// `source` is not empty. Errors need not name the file.
pub(crate) fn open(format: Format, _source: Source, _options: &Options) -> Result<Box<dyn Reader>> {
    bail!("{format} cannot be read yet")
}
