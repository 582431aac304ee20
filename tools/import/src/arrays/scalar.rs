//! The types of fixed size that arrays hold, and their conversion to vectors and values.

use std::fmt;

use annfile::{Element, FieldType, Value, bf16, f16};
use anyhow::{Context, Result, bail};

use crate::convert::{integer_value, timestamp_value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    /// From 1 to 8, unless it is text.
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Float,
    Bfloat,
    Signed,
    Unsigned,
    /// Bytes whose meaning the file does not give.
    Opaque,
    Boolean,
    /// Padded with zeros.
    Utf8,
    /// Padded with zeros.
    Utf32,
    /// A signed count of units since 1970.
    Time {
        unit_nanos: i64,
    },
}

impl Scalar {
    pub const BOOL: Scalar = Scalar { kind: Kind::Boolean, bytes: 1 };
    pub const F16: Scalar = Scalar { kind: Kind::Float, bytes: 2 };
    pub const F32: Scalar = Scalar { kind: Kind::Float, bytes: 4 };
    pub const F64: Scalar = Scalar { kind: Kind::Float, bytes: 8 };
    pub const BF16: Scalar = Scalar { kind: Kind::Bfloat, bytes: 2 };
    pub const U8: Scalar = Scalar { kind: Kind::Unsigned, bytes: 1 };
    pub const I8: Scalar = Scalar { kind: Kind::Signed, bytes: 1 };
    pub const I32: Scalar = Scalar { kind: Kind::Signed, bytes: 4 };
    pub const I64: Scalar = Scalar { kind: Kind::Signed, bytes: 8 };
    pub const U64: Scalar = Scalar { kind: Kind::Unsigned, bytes: 8 };

    /// The letter that NumPy has for the kind.
    pub fn letter(self) -> char {
        match self.kind {
            Kind::Float => 'f',
            Kind::Signed => 'i',
            Kind::Unsigned => 'u',
            Kind::Bfloat | Kind::Opaque => 'V',
            Kind::Boolean => 'b',
            Kind::Utf8 => 'S',
            Kind::Utf32 => 'U',
            Kind::Time { .. } => 'M',
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    /// Reads little-endian integers of this type.
    pub fn integers(self, bytes: &[u8]) -> impl Iterator<Item = i128> {
        bytes.chunks_exact(self.bytes).map(move |item| self.integer(item))
    }

    fn integer(self, item: &[u8]) -> i128 {
        let negative = self.kind != Kind::Unsigned && item[self.bytes - 1] >= 0x80;
        item.iter().rev().fold(-i128::from(negative), |high, &byte| high << 8 | i128::from(byte))
    }

    /// Whether vectors can be made of it.
    pub(crate) fn is_number(self) -> bool {
        self.is_integer() || matches!(self.kind, Kind::Float | Kind::Bfloat | Kind::Opaque)
    }

    /// The same where booleans may be bits.
    pub(crate) fn makes_vectors(self, takes_bits: bool) -> bool {
        self.is_number() || (takes_bits && self == Scalar::BOOL)
    }

    /// The type that the library takes these bytes as, if it takes them as they are.
    pub(crate) fn native_element(self) -> Option<Element> {
        Some(match self {
            Scalar::F32 => Element::F32,
            Scalar::F16 => Element::F16,
            Scalar::BF16 => Element::Bf16,
            Scalar::U8 => Element::U8,
            Scalar::I8 => Element::I8,
            Scalar::BOOL => Element::Bit,
            _ => return None,
        })
    }

    /// Reads little-endian numbers or booleans of this type.
    pub(crate) fn doubles(self, bytes: &[u8]) -> Vec<f64> {
        fn convert<const N: usize>(bytes: &[u8], double: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().map(|&item| double(item)).collect()
        }
        match self {
            Scalar::BOOL => convert(bytes, |[byte]| (byte != 0).into()),
            Scalar::F16 => convert(bytes, |item| f16::from_le_bytes(item).into()),
            Scalar::F32 => convert(bytes, |item| f32::from_le_bytes(item).into()),
            Scalar::F64 => convert(bytes, f64::from_le_bytes),
            Scalar::I32 => convert(bytes, |item| i32::from_le_bytes(item).into()),
            Scalar::I64 => convert(bytes, |item| i64::from_le_bytes(item) as f64),
            _ => self.integers(bytes).map(|integer| integer as f64).collect(),
        }
    }

    /// Appends little-endian numbers of this type as f32. It fails with the place and value of one that overflows.
    pub(crate) fn append_as_f32(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), (usize, f64)> {
        fn append<const N: usize>(bytes: &[u8], out: &mut Vec<u8>, convert: impl Fn([u8; N]) -> f32) {
            out.extend(bytes.as_chunks().0.iter().flat_map(|&number| convert(number).to_le_bytes()));
        }
        macro_rules! cast {
            ($type:ty) => {
                append(bytes, out, |number| <$type>::from_le_bytes(number) as f32)
            };
        }
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => append(bytes, out, |number| f16::from_le_bytes(number).to_f32()),
            (Kind::Float, 4) => out.extend_from_slice(bytes),
            (Kind::Float, _) => {
                cast!(f64);
                let doubles = bytes.as_chunks().0.iter().map(|&double| f64::from_le_bytes(double));
                let overflows = |double: f64| double.is_finite() && (double as f32).is_infinite();
                return doubles.enumerate().find(|&(_, double)| overflows(double)).map_or(Ok(()), Err);
            }
            (Kind::Bfloat, _) => append(bytes, out, |number| bf16::from_le_bytes(number).to_f32()),
            (Kind::Signed, 1) => cast!(i8),
            (Kind::Signed, 2) => cast!(i16),
            (Kind::Signed, 4) => cast!(i32),
            (Kind::Signed, _) => cast!(i64),
            (_, 1) => cast!(u8),
            (_, 2) => cast!(u16),
            (_, 4) => cast!(u32),
            (_, _) => cast!(u64),
        }
        Ok(())
    }

    /// None where a field cannot hold it.
    pub(crate) fn field_type(self) -> Option<FieldType> {
        Some(match self.kind {
            Kind::Float | Kind::Bfloat => FieldType::Float,
            Kind::Signed | Kind::Unsigned => FieldType::Integer,
            Kind::Boolean => FieldType::Boolean,
            Kind::Utf8 | Kind::Utf32 => FieldType::Text,
            Kind::Time { .. } => FieldType::Timestamp,
            Kind::Opaque => return None,
        })
    }

    /// Reads one little-endian item. An integer beyond `i64` comes as its text.
    pub(crate) fn value(self, item: &[u8]) -> Result<Value> {
        let integer = || self.integer(item);
        let unpadded = |text: &str| Value::from(text.trim_end_matches('\0'));
        Ok(match (self.kind, self.bytes) {
            (Kind::Float, 2) => f16::from_bits(integer() as u16).to_f64().into(),
            (Kind::Float, 4) => f32::from_bits(integer() as u32).into(),
            (Kind::Float, _) => f64::from_bits(integer() as u64).into(),
            (Kind::Bfloat, _) => bf16::from_bits(integer() as u16).to_f64().into(),
            (Kind::Signed | Kind::Unsigned, _) => integer_value(integer()),
            (Kind::Boolean, _) => Value::Boolean(item != [0]),
            (Kind::Utf8, _) => unpadded(str::from_utf8(item).ok().context("the text is not UTF-8")?),
            (Kind::Utf32, _) => {
                let letters = item.as_chunks().0.iter().map(|&code| char::from_u32(u32::from_le_bytes(code)));
                unpadded(&letters.collect::<Option<String>>().context("the text is not Unicode")?)
            }
            // This is NumPy's NaT.
            (Kind::Time { .. }, _) if integer() == i64::MIN.into() => Value::Null,
            (Kind::Time { unit_nanos }, _) => timestamp_value(integer() as i64, unit_nanos)?,
            (Kind::Opaque, _) => bail!("the value has no stated type"),
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Opaque => write!(formatter, "void{}", self.bytes * 8),
            Kind::Bfloat => formatter.write_str("bf16"),
            Kind::Boolean => formatter.write_str("booleans"),
            Kind::Utf8 | Kind::Utf32 => formatter.write_str("text"),
            Kind::Time { .. } => formatter.write_str("timestamps"),
            _ => write!(formatter, "{}{}", self.letter(), self.bytes * 8),
        }
    }
}
