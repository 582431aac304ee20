//! safetensors: the length of a JSON header, that header, and the tensors' bytes.

use std::io::Seek;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::bundle::{self, Entry};
use super::dense::ByRows;
use super::matrix::Matrix;
use super::reader::Cells;
use super::scalar::{Kind, Scalar};
use super::window::Window;
use crate::{Options, Reader, Source};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The length of the header, if the file begins as one of this format does.
pub fn header_bytes(head: &[u8]) -> Option<u64> {
    let (length, text) = head.split_first_chunk()?;
    let is_object = text.strip_prefix(b"{")?.trim_ascii_start().starts_with(b"\"") || text.starts_with(b"{}");
    Some(u64::from_le_bytes(*length)).filter(|&bytes| is_object && bytes <= MAX_HEADER_BYTES)
}

pub fn open(mut source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    let length = header_bytes(source.head())
        .context("it is not a safetensors file: it does not begin with their header")?;
    let mut header = Vec::new();
    source.read_up_to(8 + length, &mut header)?;
    ensure!(header.len() as u64 == 8 + length, "it is cropped inside its header");
    let metadata: Metadata =
        serde_json::from_slice(&header[8..]).context("its safetensors header is not valid")?;

    let promised_bytes = metadata.data_len() as u64;
    let mut file = Arc::new(source.into_file(promised_bytes.saturating_add(1))?);
    let start = file.stream_position()?;
    let found_bytes = file.metadata()?.len().saturating_sub(start);
    ensure!(
        found_bytes >= promised_bytes,
        "it is cropped: its header promises {promised_bytes} bytes of tensors, but it holds only {found_bytes}"
    );
    ensure!(found_bytes == promised_bytes, "it has trailing bytes after its last tensor");

    let mut tensors: Vec<_> = metadata.tensors().into_iter().collect();
    tensors.sort_by(|first, second| first.0.cmp(&second.0));
    let entries: Vec<Entry> = (tensors.iter())
        .map(|(name, tensor)| Entry {
            name: name.clone(),
            shape: tensor.shape.iter().map(|&length| length as u64).collect(),
            scalar: scalar_of(tensor.dtype),
        })
        .collect();
    let reader = bundle::open(&entries, None, options, |place, promise| {
        let window = Window::open(&file, start + tensors[place].1.data_offsets.0 as u64, promise.bytes());
        let body = ByRows::new(None, window, promise, 0)?;
        Ok(Cells::Items(Matrix::new(promise.shape, Some(promise.rows), Box::new(body))))
    })?;
    Ok(Box::new(reader))
}

fn scalar_of(dtype: Dtype) -> Result<Scalar, String> {
    let kind = match dtype {
        Dtype::F16 | Dtype::F32 | Dtype::F64 => Kind::Float,
        Dtype::BF16 => Kind::Bfloat,
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Kind::Signed,
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Kind::Unsigned,
        Dtype::BOOL => Kind::Boolean,
        _ => return Err(format!("values of the type {dtype}")),
    };
    Ok(Scalar { kind, bytes: dtype.bitsize() / 8 })
}
