//! The types of number that input files hold.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    /// From 1 to 8.
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Float,
    Signed,
    Unsigned,
    /// Bytes whose meaning the file does not give.
    Opaque,
}

impl Scalar {
    pub const F16: Scalar = Scalar { kind: Kind::Float, bytes: 2 };
    pub const F32: Scalar = Scalar { kind: Kind::Float, bytes: 4 };
    pub const U8: Scalar = Scalar { kind: Kind::Unsigned, bytes: 1 };
    pub const I8: Scalar = Scalar { kind: Kind::Signed, bytes: 1 };
    pub const I32: Scalar = Scalar { kind: Kind::Signed, bytes: 4 };

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Signed | Kind::Unsigned)
    }

    /// Reads little-endian integers of this type.
    pub fn integers(self, bytes: &[u8]) -> impl Iterator<Item = i128> {
        bytes.chunks_exact(self.bytes).map(move |number| {
            let negative = self.kind == Kind::Signed && number[self.bytes - 1] >= 0x80;
            number.iter().rev().fold(-i128::from(negative), |high, &byte| high << 8 | i128::from(byte))
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self.kind {
            Kind::Float => "f",
            Kind::Signed => "i",
            Kind::Unsigned => "u",
            Kind::Opaque => "void",
        };
        write!(formatter, "{prefix}{}", self.bytes * 8)
    }
}
