//! The input formats, and how an input's format is recognised.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::matrix::{Matrix, Purpose};
use super::scalar::Scalar;
use super::source::Source;
use super::{bin, npy, vecs};

/// Each format is named as its extension.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Npy,
    Fvecs,
    Bvecs,
    Ivecs,
    Fbin,
    U8bin,
    I8bin,
    Ibin,
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

impl Format {
    pub fn recognise(path: &Path, source: &Source) -> Option<Format> {
        if source.head().starts_with(npy::MAGIC) {
            return Some(Format::Npy);
        }
        Format::from_str(path.extension()?.to_str()?, true).ok()
    }

    pub fn open(self, source: Source, purpose: Purpose) -> Result<Matrix> {
        ensure!(!source.head().is_empty(), "it is empty");
        match self {
            Format::Npy => npy::open(source, purpose),
            Format::Fvecs => vecs::open(source, Scalar::F32),
            Format::Bvecs => vecs::open(source, Scalar::U8),
            Format::Ivecs => vecs::open(source, Scalar::I32),
            Format::Fbin => bin::open(source, Scalar::F32, purpose),
            Format::U8bin => bin::open(source, Scalar::U8, purpose),
            Format::I8bin => bin::open(source, Scalar::I8, purpose),
            Format::Ibin => bin::open(source, Scalar::I32, purpose),
        }
    }
}
