//! The input formats, and how an input's format is recognised.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::{Options, Reader, Source, text};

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
}

/// Each format's name, and the extensions that are its alone.
const FORMATS: [(Format, &str, &[&str]); 20] = [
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
];

impl Format {
    /// The names that `--format` takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|&(_, name, _)| name)
    }

    fn with_extension(extension: &str) -> Option<Format> {
        FORMATS.iter().find(|(.., extensions)| extensions.contains(&extension)).map(|&(format, ..)| format)
    }

    fn recognise(source: &Source) -> Option<Format> {
        Format::with_extension(source.extension()).or_else(|| text::recognise(source))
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
    ensure!(!source.head().is_empty(), "it is empty");
    let Some(format) = options.format.or_else(|| Format::recognise(&source)) else {
        bail!("cannot tell its format; give --format with one of {}", listed_names())
    };
    text::open(format, source, options)
}
