//! NumPy's .npy format, in either byte order and either axis order.

use std::io::{ErrorKind, Read};

use annfile::MAX_TEXT_BYTES;
use anyhow::{Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TimeUnits, TypeChar};

use super::dense::{ByColumns, ByRows, Promise};
use super::matrix::{BigEndian, Body, Matrix, RowShape};
use super::scalar::{Kind, Scalar};
use crate::options::BITS_HINT;
use crate::{Options, Purpose, Source};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own reader stops at the same length.
const MAX_HEADER_BYTES: u32 = 10_000;

/// A plain array's header has two. The parser's time grows exponentially with their nesting.
const MAX_BRACKETS: usize = 8;

const NOT_PLAIN: &str = "it holds a structured array; save a plain array of numbers";

const PICKLED: &str = "pickled Python objects";

pub fn open(mut source: Source, options: &Options) -> Result<Matrix> {
    let (header, purpose, takes_bits) = (read_header(&mut source)?, options.purpose, options.takes_bits());
    let DType::Plain(plain) = header.dtype() else { bail!(NOT_PLAIN) };
    ensure!(
        plain.type_char() != TypeChar::Object,
        "its type is '{plain}': it holds {PICKLED}, which are never loaded; \
         save it with .astype(\"float32\"), or text with .astype(str)"
    );
    let Some(scalar) = scalar_of(&header).ok().filter(|scalar| {
        scalar.makes_vectors(takes_bits) || matches!(purpose, Purpose::Ids | Purpose::Truth)
    }) else {
        ensure!(plain.type_char() != TypeChar::Bool, "its type is '{plain}', and {BITS_HINT}");
        bail!("its type is '{plain}', but only integers and floats of up to 64 bits can be read")
    };
    let (rows, columns) = match (header.shape(), purpose) {
        (&[rows] | &[rows, 1], Purpose::Ids) => (rows, 1),
        (shape, Purpose::Ids) => bail!("ids must be a 1-D array, but its shape is {shape:?}"),
        (&[columns], Purpose::Queries | Purpose::Truth) => (1, columns),
        (&[rows], Purpose::Codes) if scalar.kind == Kind::Unsigned => (rows, 1),
        (&[rows, columns], _) => (rows, columns),
        (shape, _) => bail!("it must be a 2-D array of rows by columns, but its shape is {shape:?}"),
    };
    open_body(source, &header, Promise { shape: RowShape::new(scalar, columns.into())?, rows })
}

/// `source` is just after the header.
pub fn open_body(source: Source, header: &NpyHeader, promise: Promise) -> Result<Matrix> {
    let mut body: Box<dyn Body> = match header.order() {
        Order::C => Box::new(ByRows::new(source.remaining_bytes(), source, promise, 0)?),
        Order::Fortran => Box::new(ByColumns::new(source, promise)?),
    };
    if matches!(header.dtype(), DType::Plain(plain) if plain.endianness() == Endianness::Big) {
        body = Box::new(BigEndian { body, scalar: promise.shape.scalar });
    }
    Ok(Matrix::new(promise.shape, Some(promise.rows), body))
}

/// Bounds the header before the parser sees it, as the parser allocates whatever length it is told.
pub fn read_header(source: &mut Source) -> Result<NpyHeader> {
    const CROPPED: &str = "it is cropped inside its header";
    let (preamble_bytes, text_bytes) = match source.head().strip_prefix(MAGIC) {
        None => bail!("it is not a .npy file: it does not begin with NumPy's magic bytes"),
        Some(&[1, _, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0])),
        Some(&[_, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d])),
        Some(_) => bail!(CROPPED),
    };
    ensure!(
        text_bytes <= MAX_HEADER_BYTES,
        "its header claims to be {text_bytes} bytes long, but the limit is {MAX_HEADER_BYTES}"
    );
    let mut header = vec![0; preamble_bytes + text_bytes as usize];
    source.read_exact(&mut header).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!(CROPPED),
        _ => error.into(),
    })?;
    let text = String::from_utf8_lossy(&header[preamble_bytes..]);
    ensure!(text.matches(['(', '[', '{']).count() <= MAX_BRACKETS, NOT_PLAIN);
    // The numbers in the text are the item size and the shape, which the parser multiplies unchecked.
    let mut numbers =
        text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    let data_bytes = numbers.try_fold(1_u64, |product, number: u64| product.checked_mul(number.max(1)));
    ensure!(data_bytes.is_some(), "its header promises more than 2^64 bytes");
    NpyHeader::from_reader(header.as_slice()).map_err(|error| {
        // Syntax errors go on to draw the place over several lines.
        anyhow!("its .npy header is not valid: {}", error.to_string().lines().next().unwrap_or_default())
    })
}

/// Fails with words for what the array holds.
pub fn scalar_of(header: &NpyHeader) -> Result<Scalar, String> {
    let DType::Plain(plain) = header.dtype() else { return Err("structured records".to_owned()) };
    let unknown = || format!("values of the type '{plain}'");
    let size = plain.size_field() as usize;
    let (kind, bytes) = match (plain.type_char(), size) {
        (TypeChar::Float, 2 | 4 | 8) => (Kind::Float, size),
        (TypeChar::Int, _) => (Kind::Signed, size),
        (TypeChar::Uint, _) => (Kind::Unsigned, size),
        (TypeChar::RawData, 2) => (Kind::Opaque, size),
        (TypeChar::Bool, _) => (Kind::Boolean, size),
        (TypeChar::ByteStr, 1..=MAX_TEXT_BYTES) => (Kind::Utf8, size),
        (TypeChar::UnicodeStr, 1..=MAX_TEXT_BYTES) => (Kind::Utf32, 4 * size),
        (TypeChar::DateTime, _) => {
            (Kind::Time { unit_nanos: plain.time_units().and_then(unit_nanos).ok_or_else(unknown)? }, size)
        }
        (TypeChar::Object, _) => return Err(PICKLED.to_owned()),
        _ => return Err(unknown()),
    };
    Ok(Scalar { kind, bytes })
}

fn unit_nanos(unit: TimeUnits) -> Option<i64> {
    Some(match unit {
        TimeUnits::Nanosecond => 1,
        TimeUnits::Microsecond => 1_000,
        TimeUnits::Millisecond => 1_000_000,
        TimeUnits::Second => 1_000_000_000,
        TimeUnits::Minute => 60_000_000_000,
        TimeUnits::Hour => 3_600_000_000_000,
        TimeUnits::Day => 86_400_000_000_000,
        _ => return None,
    })
}
