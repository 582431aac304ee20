//! From real columns to packed bits. Codes start at the highest bit, and no field crosses a nibble.

use ndarray::ArrayView1;

/// How a region is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coding {
    /// Its number, in 1 to 4 bits.
    Binary(usize),
    /// 01, 00 or 10, which count as two fields of one bit.
    Double,
}

impl Coding {
    fn bits(self) -> usize {
        match self {
            Coding::Binary(bits) => bits,
            Coding::Double => 2,
        }
    }

    pub fn regions(self) -> usize {
        match self {
            Coding::Binary(bits) => 1 << bits,
            Coding::Double => 3,
        }
    }
}

/// The regions of one column. A value's region is the number of thresholds below it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub column: usize,
    pub coding: Coding,
    pub thresholds: Vec<f32>,
}

/// The fields of a code in order, each with its first bit.
#[derive(Debug, PartialEq)]
pub(super) struct Fields(Vec<(usize, Field)>);

impl Fields {
    pub fn new(fields: Vec<Field>) -> Fields {
        let mut end = 0_usize;
        let place = |field: Field| {
            let start = if end % 4 + field.coding.bits() > 4 { end.next_multiple_of(4) } else { end };
            end = start + field.coding.bits();
            (start, field)
        };
        Fields(fields.into_iter().map(place).collect())
    }

    /// Orders fields of mixed widths so that little padding is needed: 4 bits, 3 bits each with a
    /// single bit while those last, 2 bits, single bits.
    pub fn tightly(mut fields: Vec<Field>) -> Fields {
        fields.sort_by_key(|field| std::cmp::Reverse(field.coding.bits()));
        let singles = fields.split_off(fields.partition_point(|field| field.coding.bits() > 1));
        let (mut singles, mut ordered) = (singles.into_iter(), Vec::new());
        for field in fields {
            let filler = if field.coding.bits() == 3 { singles.next() } else { None };
            ordered.push(field);
            ordered.extend(filler);
        }
        ordered.extend(singles);
        Fields::new(ordered)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.0.iter().map(|(_, field)| field)
    }

    pub fn used_bits(&self) -> usize {
        self.0.last().map_or(0, |(start, field)| start + field.coding.bits())
    }

    /// A mask with a bit set where a field starts. Each bit of padding is a field.
    pub fn layout(&self, code_bytes: usize) -> Vec<u8> {
        let mut layout = vec![0xFF; code_bytes];
        for (start, field) in &self.0 {
            if let Coding::Binary(bits) = field.coding {
                (start + 1..start + bits).for_each(|bit| layout[bit / 8] ^= 0x80 >> (bit % 8));
            }
        }
        layout
    }

    pub fn pack(&self, values: ArrayView1<f32>, code: &mut [u8]) {
        code.fill(0);
        for (start, field) in &self.0 {
            let value = values[field.column];
            let region = field.thresholds.iter().filter(|&&threshold| threshold < value).count();
            let bits = if field.coding == Coding::Double { [0b01, 0b00, 0b10][region] } else { region as u8 };
            code[start / 8] |= bits << (8 - start % 8 - field.coding.bits());
        }
    }
}
