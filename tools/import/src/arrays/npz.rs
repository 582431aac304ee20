//! NumPy's .npz format: a zip archive of .npy files, compressed or not.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use npyz::NpyHeader;
use zip::{CompressionMethod, ZipArchive};

use super::bundle::{self, Entry};
use super::dense::Promise;
use super::matrix::{Matrix, RowShape};
use super::reader::Cells;
use super::window::Window;
use super::{npy, scipy};
use crate::wording::{quoted, some_of};
use crate::{Options, Reader, Source};

pub const MAGIC: &[u8] = b"PK\x03\x04";

/// The zip crate lends out one member at a time, but the arrays are read side by side.
struct Member {
    name: String,
    start: u64,
    stored_bytes: u64,
    deflated: bool,
    checksum: u32,
}

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    ensure!(
        source.head().starts_with(b"PK"),
        "it is not an .npz file: it does not begin as a zip archive does"
    );
    let file = Arc::new(source.into_file(u64::MAX)?);
    let members = list_members(&file)?;
    let has = |name: &&str| members.iter().any(|member| member.name == *name);
    if scipy::TELLING_ARRAYS.iter().all(has) {
        return open_sparse(&file, &members, options);
    }
    let mut entries = Vec::new();
    for member in &members {
        let (_, header) =
            member.open(&file, options).with_context(|| format!("array {}", quoted(&member.name)))?;
        entries.push(Entry {
            name: member.name.clone(),
            shape: header.shape().to_vec(),
            scalar: npy::scalar_of(&header),
        });
    }
    let reader = bundle::open(&entries, None, options, |place, promise| {
        let (source, header) = members[place].open(&file, options)?;
        npy::open_body(source, &header, promise).map(Cells::Items)
    })?;
    Ok(Box::new(reader))
}

fn open_sparse(file: &Arc<File>, members: &[Member], options: &Options) -> Result<Box<dyn Reader>> {
    let is_other = |name: &&str| !scipy::TELLING_ARRAYS.contains(name) && !scipy::OTHER_ARRAYS.contains(name);
    let others: Vec<&str> = members.iter().map(|member| member.name.as_str()).filter(is_other).collect();
    let note = format!(
        "arrays beside the sparse matrix are left out: {}",
        some_of(others.iter().map(|name| quoted(name)))
    );
    let array = |name: &str| {
        let member = members.iter().find(|member| member.name == name);
        let member = member
            .with_context(|| format!("it is a SciPy sparse matrix, but lacks the array {}", quoted(name)))?;
        member.open_flat(file, options).with_context(|| format!("array {}", quoted(name)))
    };
    scipy::open(&array, if others.is_empty() { Vec::new() } else { vec![note] }, options)
}

fn list_members(file: &File) -> Result<Vec<Member>> {
    let mut archive = ZipArchive::new(io::BufReader::new(file))
        .map_err(|error| anyhow!("it is cropped or damaged: its list of arrays cannot be read ({error})"))?;
    let mut members = Vec::new();
    for place in 0..archive.len() {
        let member = archive.by_index_raw(place)?;
        let path = member.name()?;
        ensure!(
            !path.ends_with("/data.pkl"),
            "it is a pickled PyTorch file, which is never loaded; save the tensor as safetensors or .npy"
        );
        let Some(name) = path.strip_suffix(".npy") else { continue };
        let deflated = match member.compression() {
            CompressionMethod::STORE => false,
            CompressionMethod::DEFLATE => true,
            _ => bail!("array {} is compressed in a way that NumPy does not write", quoted(name)),
        };
        let start = member.data_start().context("its zip archive is damaged")?;
        let (stored_bytes, checksum) = (member.compressed_size(), member.crc32());
        members.push(Member { name: name.to_owned(), start, stored_bytes, deflated, checksum });
    }
    ensure!(!members.is_empty(), "it is a zip archive without .npy arrays; unpack it first");
    Ok(members)
}

impl Member {
    /// As one column of all its items.
    fn open_flat(&self, file: &Arc<File>, options: &Options) -> Result<Matrix> {
        let (source, header) = self.open(file, options)?;
        let scalar = npy::scalar_of(&header)
            .map_err(|contents| anyhow!("it holds {contents}, which cannot be read"))?;
        ensure!(header.shape().len() <= 1, "it must be 1-D, but its shape is {:?}", header.shape());
        let promise = Promise { shape: RowShape::new(scalar, 1)?, rows: header.shape().iter().product() };
        npy::open_body(source, &header, promise)
    }

    /// The source is left just after the header.
    fn open(&self, file: &Arc<File>, options: &Options) -> Result<(Source, NpyHeader)> {
        let stored = Window::open(file, self.start, self.stored_bytes);
        let stream: Box<dyn Read + Send> =
            if self.deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        let checked = Checked { stream: CrcReader::new(stream), checksum: self.checksum };
        let mut source = Source::from_stream(checked, options.scratch_folder.as_deref())?;
        npy::read_header(&mut source).map(|header| (source, header))
    }
}

struct Checked<R> {
    stream: CrcReader<R>,
    checksum: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.stream.crc().sum() != self.checksum {
            return Err(io::Error::other("it is damaged: an array does not match its checksum"));
        }
        Ok(count)
    }
}
