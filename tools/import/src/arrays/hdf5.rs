//! HDF5, with the names that ann-benchmarks gives its data sets: `train`, `test` and `neighbors`.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hdf5_reader::group::Group;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FileStorage, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem,
    VarLenKind,
};

use super::bundle::{self, Entry};
use super::dense::Promise;
use super::matrix::{BigEndian, Body, Matrix};
use super::reader::Cells;
use super::scalar::{Kind, Scalar};
use crate::{Options, Purpose, Reader, Source};

/// A data set of texts can only be read whole, and its size is the file's word.
const MAX_READ_BYTES: usize = 2 << 30;
const DAMAGED: &str = "it cannot be read as HDF5, and may be cropped or damaged";

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    let storage = Arc::new(FileStorage::from_file(source.into_file(u64::MAX)?)?);
    let limits = OpenOptions::default().with_max_read_bytes(MAX_READ_BYTES);
    let file = Hdf5File::from_storage_with_options(storage, limits).context(DAMAGED)?;
    let (promised_bytes, found_bytes) = (file.superblock().eof_address, file.storage().len());
    ensure!(
        found_bytes >= promised_bytes,
        "it is cropped: its header promises {promised_bytes} bytes, but it has only {found_bytes}"
    );
    let root = file.root_group().context(DAMAGED)?;
    let metric = root.attribute("distance").and_then(|attribute| attribute.read_string()).ok();
    let (entries, mut datasets): (Vec<Entry>, Vec<Option<Dataset>>) =
        list_datasets(root).context(DAMAGED)?.into_iter().unzip();
    let usual_name = match options.purpose {
        Purpose::Queries => "test",
        Purpose::Truth => "neighbors",
        _ => "train",
    };
    let options = options.with_stated_metric(metric.as_deref());
    let mut reader = bundle::open(&entries, Some(usual_name), &options, |place, promise| {
        open_dataset(datasets[place].take().context("it is named twice")?, promise)
    })?;
    reader.found.metric = metric;
    // That a benchmark's queries and answers are left out is no news.
    if entries.iter().all(|entry| ["train", "test", "neighbors", "distances"].contains(&entry.name.as_str()))
    {
        reader.found.notes.clear();
    }
    Ok(Box::new(reader))
}

/// Those within groups are named by their paths. Links may lead in a circle.
fn list_datasets(root: Group) -> Result<Vec<(Entry, Option<Dataset>)>> {
    let (mut waiting, mut seen, mut found) = (vec![(String::new(), root)], HashSet::new(), Vec::new());
    while let Some((path, group)) = waiting.pop() {
        if !seen.insert(group.address()) {
            continue;
        }
        let (groups, datasets) = group.members()?;
        waiting.extend(groups.into_iter().map(|group| (format!("{path}{}/", group.name()), group)));
        for dataset in datasets {
            let (name, shape) = (format!("{path}{}", dataset.name()), dataset.shape().to_vec());
            found.push((Entry { name, shape, scalar: scalar_of(&dataset) }, Some(dataset)));
        }
    }
    Ok(found)
}

fn scalar_of(dataset: &Dataset) -> Result<Scalar, String> {
    // Only the width of the exponent, in this byte of the stored type, tells bf16 from f16.
    let is_bf16 = || dataset.raw_datatype().is_ok_and(|bytes| bytes.get(13) == Some(&8));
    let (kind, bytes) = match dataset.dtype() {
        Datatype::FloatingPoint { size: 2, .. } if is_bf16() => (Kind::Bfloat, 2),
        Datatype::FloatingPoint { size: size @ (2 | 4 | 8), .. } => (Kind::Float, *size),
        Datatype::FixedPoint { size: size @ (1 | 2 | 4 | 8), signed, .. } => {
            (if *signed { Kind::Signed } else { Kind::Unsigned }, *size)
        }
        Datatype::String { .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => (Kind::Utf8, 1),
        // This is how h5py stores booleans.
        Datatype::Enum { base, members }
            if matches!(**base, Datatype::FixedPoint { size: 1, .. })
                && members.iter().map(|member| member.name.as_str()).eq(["FALSE", "TRUE"]) =>
        {
            (Kind::Boolean, 1)
        }
        _ => return Err("values that are neither plain numbers nor text".to_owned()),
    };
    Ok(Scalar { kind, bytes: bytes.into() })
}

fn open_dataset(dataset: Dataset, promise: Promise) -> Result<Cells> {
    let scalar = promise.shape.scalar;
    if scalar.kind == Kind::Utf8 {
        return Ok(Cells::Texts(dataset.read_strings()?.into_iter()));
    }
    let big_endian = matches!(
        dataset.dtype(),
        Datatype::FixedPoint { byte_order: ByteOrder::BigEndian, .. }
            | Datatype::FloatingPoint { byte_order: ByteOrder::BigEndian, .. }
    );
    let mut body: Box<dyn Body> = Box::new(Slices { dataset, promise });
    if big_endian {
        body = Box::new(BigEndian { body, scalar });
    }
    Ok(Cells::Items(Matrix::new(promise.shape, Some(promise.rows), body)))
}

struct Slices {
    dataset: Dataset,
    promise: Promise,
}

impl Slices {
    fn append<const N: usize>(&self, selection: &SliceInfo, buffer: &mut Vec<u8>) -> Result<()> {
        let items = self.dataset.read_slice::<Item<N>>(selection)?;
        buffer.extend(items.as_slice().context("a slice is out of order")?.iter().flat_map(|item| item.0));
        Ok(())
    }
}

impl Body for Slices {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        let count = self.promise.count_within(&rows);
        if count == 0 {
            return Ok(());
        }
        let mut selection = SliceInfo::all(self.dataset.ndim());
        // A 1-D data set that is one query has its columns along the first axis.
        if self.dataset.shape()[0] == self.promise.rows {
            selection.selections[0] =
                SliceInfoElem::Slice { start: rows.start, end: rows.start + count, step: 1 };
        }
        match self.promise.shape.scalar.bytes {
            1 => self.append::<1>(&selection, buffer),
            2 => self.append::<2>(&selection, buffer),
            4 => self.append::<4>(&selection, buffer),
            _ => self.append::<8>(&selection, buffer),
        }
        .with_context(|| format!("rows {} to {} cannot be read", rows.start, rows.start + count - 1))
    }
}

/// The bytes of an item as they are stored, as the crate slices only typed arrays and has no f16.
#[derive(Clone)]
struct Item<const N: usize>([u8; N]);

impl<const N: usize> H5Type for Item<N> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: N as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> hdf5_reader::error::Result<Self> {
        let cropped = || hdf5_reader::error::Error::InvalidData("an item is cropped".to_owned());
        bytes.first_chunk().map(|&item| Item(item)).ok_or_else(cropped)
    }

    fn element_size(_: &Datatype) -> usize {
        N
    }

    fn decode_vec(bytes: &[u8], _: &Datatype, count: usize) -> Option<hdf5_reader::error::Result<Vec<Self>>> {
        Some(Ok(bytes.as_chunks().0.get(..count)?.iter().map(|&item| Item(item)).collect()))
    }
}
