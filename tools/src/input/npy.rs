//! NumPy's .npy format, in either byte order and either axis order.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::dense::{ByColumns, ByRows, Promise};
use super::matrix::{Body, Matrix, Purpose, RowShape};
use super::scalar::{Kind, Scalar};
use super::source::Source;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own reader stops at the same length.
const MAX_HEADER_BYTES: u32 = 10_000;

/// A plain array's header has two. The parser's time grows exponentially with their nesting.
const MAX_BRACKETS: usize = 8;

const NOT_PLAIN: &str = "it holds a structured array; save a plain array of numbers";

pub fn open(mut source: Source, purpose: Purpose) -> Result<Matrix> {
    let header = read_header(&mut source)?;
    let (scalar, endianness) = number_type(&header.dtype())?;
    let (rows, columns) = match (header.shape(), purpose) {
        (&[rows] | &[rows, 1], Purpose::Ids) => (rows, 1),
        (shape, Purpose::Ids) => bail!("ids must be a 1-D array, but its shape is {shape:?}"),
        (&[columns], Purpose::Queries | Purpose::Truth) => (1, columns),
        (&[rows, columns], _) => (rows, columns),
        (shape, _) => bail!("it must be a 2-D array of rows by columns, but its shape is {shape:?}"),
    };
    let shape = RowShape::new(scalar, columns.into())?;
    let promise = Promise { shape, rows };
    let mut body: Box<dyn Body> = match header.order() {
        Order::C => Box::new(ByRows::new(source, promise, 0)?),
        Order::Fortran => Box::new(ByColumns::new(source, promise)?),
    };
    if endianness == Endianness::Big {
        body = Box::new(BigEndian { body, number_bytes: scalar.bytes });
    }
    Ok(Matrix::new(shape, Some(rows), body))
}

/// Bounds the header before the parser sees it, as the parser allocates whatever length it is told.
fn read_header(source: &mut Source) -> Result<NpyHeader> {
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

fn number_type(dtype: &DType) -> Result<(Scalar, Endianness)> {
    let DType::Plain(plain) = dtype else { bail!(NOT_PLAIN) };
    let kind = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 2 | 4 | 8) => Kind::Float,
        (TypeChar::Int, _) => Kind::Signed,
        (TypeChar::Uint, _) => Kind::Unsigned,
        (TypeChar::RawData, 2) => Kind::Opaque,
        _ => bail!("its type is '{plain}', but only integers and floats of up to 64 bits can be read"),
    };
    Ok((Scalar { kind, bytes: plain.size_field() as usize }, plain.endianness()))
}

struct BigEndian {
    body: Box<dyn Body>,
    number_bytes: usize,
}

impl Body for BigEndian {
    fn read(&mut self, rows: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        self.body.read(rows, buffer)?;
        buffer.chunks_exact_mut(self.number_bytes).for_each(<[u8]>::reverse);
        Ok(())
    }
}
