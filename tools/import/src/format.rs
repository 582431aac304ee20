//! The input formats, and how an input's format is recognised.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::arrays::{self, Layout, Scalar};
use crate::{Options, Purpose, Reader, Source, foreign, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Fvecs,
    Bvecs,
    Ivecs,
    Fbin,
    U8bin,
    I8bin,
    Ibin,
    Safetensors,
    Hdf5,
    Parquet,
    Arrow,
    Csv,
    Tsv,
    Jsonl,
    Json,
    Word2vec,
    Word2vecBinary,
    Glove,
    Svmlight,
}

/// Each format's name, and the extensions that are its alone.
const FORMATS: [(Format, &str, &[&str]); 21] = [
    (Format::Npy, "npy", &["npy"]),
    (Format::Npz, "npz", &["npz"]),
    (Format::Fvecs, "fvecs", &["fvecs"]),
    (Format::Bvecs, "bvecs", &["bvecs"]),
    (Format::Ivecs, "ivecs", &["ivecs"]),
    (Format::Fbin, "fbin", &["fbin"]),
    (Format::U8bin, "u8bin", &["u8bin"]),
    (Format::I8bin, "i8bin", &["i8bin"]),
    (Format::Ibin, "ibin", &["ibin"]),
    (Format::Safetensors, "safetensors", &["safetensors"]),
    (Format::Hdf5, "hdf5", &["hdf5", "h5"]),
    (Format::Parquet, "parquet", &["parquet", "pq"]),
    (Format::Arrow, "arrow", &["arrow", "arrows", "feather", "ipc"]),
    (Format::Csv, "csv", &["csv"]),
    (Format::Tsv, "tsv", &["tsv", "tab"]),
    (Format::Jsonl, "jsonl", &["jsonl", "ndjson"]),
    (Format::Json, "json", &[]),
    (Format::Word2vec, "word2vec", &[]),
    (Format::Word2vecBinary, "word2vec-binary", &[]),
    (Format::Glove, "glove", &[]),
    (Format::Svmlight, "svmlight", &["svm", "svmlight", "libsvm"]),
];

const MAGIC_NUMBERS: [(&[u8], Format); 6] = [
    (arrays::NPY_MAGIC, Format::Npy),
    (arrays::npz::MAGIC, Format::Npz),
    (b"\x89HDF\r\n\x1a\n", Format::Hdf5),
    // With the first byte of the page or footer after it, as text may begin with these letters.
    (b"PAR1\x15", Format::Parquet),
    (b"ARROW1\0\0", Format::Arrow),
    // Each message of a stream begins so.
    (b"\xff\xff\xff\xff", Format::Arrow),
];

impl Format {
    /// The names that `--format` takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|&(_, name, _)| name)
    }

    fn with_extension(extension: &str) -> Option<Format> {
        FORMATS.iter().find(|(.., extensions)| extensions.contains(&extension)).map(|&(format, ..)| format)
    }

    /// The format that a magic number or an extension of its own gives.
    pub(crate) fn stated_by(source: &Source) -> Option<Format> {
        let head = source.head();
        let by_magic = || {
            let known = MAGIC_NUMBERS.iter().find(|(magic, _)| head.starts_with(magic));
            known
                .map(|&(_, format)| format)
                .or(arrays::safetensors::header_bytes(head).map(|_| Format::Safetensors))
        };
        match Format::with_extension(source.extension()) {
            // These begin with a count, which can look like any short magic number.
            Some(format)
                if matches!(format.layout(), Some(Layout::Vecs(_) | Layout::Bin(_)))
                    && !head.starts_with(arrays::NPY_MAGIC) =>
            {
                Some(format)
            }
            by_extension => by_magic().or(by_extension),
        }
    }

    /// The format that the options name, or else that which `source` shows.
    pub fn of(source: &Source, options: &Options) -> Result<Format> {
        ensure!(!source.head().is_empty(), "it is empty");
        if let Some(format) = options.format.or_else(|| Format::stated_by(source)) {
            return Ok(format);
        }
        foreign::refuse(source)?;
        (arrays::recognise_bin(source).or_else(|| text::recognise(source)))
            .with_context(|| format!("cannot tell its format; give --format with one of {}", listed_names()))
    }

    fn is_text(self) -> bool {
        use Format::*;
        matches!(self, Csv | Tsv | Jsonl | Json | Word2vec | Word2vecBinary | Glove | Svmlight)
    }

    /// None unless the format is one bare matrix.
    pub fn layout(self) -> Option<Layout> {
        Some(match self {
            Format::Npy => Layout::Npy,
            Format::Fvecs => Layout::Vecs(Scalar::F32),
            Format::Bvecs => Layout::Vecs(Scalar::U8),
            Format::Ivecs => Layout::Vecs(Scalar::I32),
            Format::Fbin => Layout::Bin(Scalar::F32),
            Format::U8bin => Layout::Bin(Scalar::U8),
            Format::I8bin => Layout::Bin(Scalar::I8),
            Format::Ibin => Layout::Bin(Scalar::I32),
            _ => return None,
        })
    }

    pub(crate) fn open(self, source: Source, options: &Options) -> Result<Box<dyn Reader>> {
        if let Some(layout) = self.layout() {
            return arrays::open(layout, source, options);
        }
        match self {
            Format::Npz => arrays::npz::open(source, options),
            Format::Safetensors => arrays::safetensors::open(source, options),
            #[cfg(feature = "hdf5")]
            Format::Hdf5 => arrays::hdf5::open(source, options),
            #[cfg(feature = "arrow")]
            Format::Parquet => crate::tables::parquet::open(source, options),
            #[cfg(feature = "arrow")]
            Format::Arrow => crate::tables::ipc::open(source, options),
            _ if self.is_text() => text::open(self, source, options),
            _ => bail!("this build of annfile cannot read {self}"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(FORMATS[*self as usize].1)
    }
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Format> {
        let name = name.to_lowercase();
        let named = FORMATS.iter().find(|entry| entry.1 == name).map(|entry| entry.0);
        named
            .or_else(|| Format::with_extension(&name))
            .with_context(|| format!("use one of {}", listed_names()))
    }
}

fn listed_names() -> String {
    Format::names().collect::<Vec<_>>().join(", ")
}

/// Opens `source` in the format that the options name, or else in that which it shows.
pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    if options.purpose == Purpose::Codes && text::bits::recognise(&source) {
        return text::bits::open(source, options);
    }
    Format::of(&source, options)?.open(source, options)
}
