//! The rules for vectors and for deletes.

use super::blocks::NO_RULE;
use super::report::Checker;
use super::segment::Sections;
use crate::format::{Deletes, Section, SectionKind, SegmentEntry};
use crate::kernels::Encoding;
use crate::segment::Segment;
use crate::vectors::Element;

impl Checker<'_> {
    /// Tells whether they are sound.
    pub fn check_vectors(&mut self, segment: &Segment, sections: &mut Sections) -> bool {
        let (map, vectors) = (self.map, &sections.take(SectionKind::Vectors));
        let (encoding, row_bytes, dim) =
            (segment.descriptor.encoding, segment.row_bytes, segment.descriptor.schema.dim);
        if encoding == Encoding::Sparse {
            return self.check_sparse_rows(segment, vectors, &sections.take(SectionKind::RowEnds));
        } else if encoding == Encoding::Bits {
            return self.check_section(vectors, &|piece| {
                let row = encoding
                    .rows(dim, &map[vectors.range.clone()][piece.clone()])
                    .position(|row| !encoding.is_sound(row, dim))?;
                Some((piece.start + row * row_bytes, "a bit is set beyond the dimension"))
            });
        }
        self.check_section(vectors, &|piece| {
            let bytes = &map[vectors.range.clone()][piece.clone()];
            if are_finite(encoding, bytes, row_bytes) {
                return None;
            }
            let row = bytes.chunks(row_bytes).position(|row| !are_finite(encoding, row, row_bytes))?;
            Some((piece.start + row * row_bytes, "a vector is not finite"))
        })
    }

    fn check_sparse_rows(&mut self, segment: &Segment, vectors: &Section, ends: &Section) -> bool {
        if !(self.check_section(vectors, NO_RULE) & self.check_section(ends, NO_RULE)) {
            return false;
        }
        let (mut rows, mut start) = (Encoding::Sparse.rows(0, &self.map[vectors.range.clone()]), 0);
        for (place, &end) in ends.unverified::<u64>(self.map).unwrap_or_default().iter().enumerate() {
            let Some(row) = rows.next().filter(|row| (start + row.len()) as u64 == end) else {
                return self.require(ends, Some((8 * place, "a row does not end where its count says")));
            };
            if !Encoding::Sparse.is_sound(row, segment.descriptor.schema.dim) {
                let problem =
                    "a row's indices do not ascend below the dimension, or a value is zero or not finite";
                return self.require(vectors, Some((start, problem)));
            }
            start += row.len();
        }
        self.require(vectors, (start < vectors.range.len()).then_some((start, "bytes follow the last row")))
    }

    /// Tells whether the deletes of `entry`, which lies in the manifest at `manifest_offset`, are sound.
    pub fn check_deletes(&mut self, entry: &SegmentEntry, manifest_offset: usize) -> bool {
        let (map, deletes) = (self.map, &entry.deletes);
        if deletes.sections().filter(|section| !self.check_section(section, NO_RULE)).count() > 0 {
            return false;
        }
        let bitmap = deletes.bitmap.as_ref().map_or(&[][..], |bitmap| &map[bitmap.range.clone()]);
        let list: &[u32] =
            deletes.list.as_ref().and_then(|list| list.unverified(map).ok()).unwrap_or_default();
        let is_set = |row: usize| Deletes::is_set(bitmap, row);
        let spare = (entry.rows..8 * bitmap.len()).find(|&row| is_set(row));
        let spare = spare.map(|row| (row / 8, "a bit is set beyond the last row"));
        let listed = list.iter().enumerate().find_map(|(place, &row)| match row as usize {
            _ if place > 0 && list[place - 1] >= row => Some((4 * place, "its rows do not ascend")),
            row if row >= entry.rows => Some((4 * place, "it lists a row that does not exist")),
            row if is_set(row) => Some((4 * place, "it lists a row that is in the bitmap too")),
            _ => None,
        });
        let faults = [(&deletes.bitmap, spare), (&deletes.list, listed)];
        if !faults
            .iter()
            .all(|(section, fault)| section.as_ref().is_none_or(|section| self.require(section, *fault)))
        {
            return false;
        }
        let marked = bitmap.iter().map(|byte| byte.count_ones() as usize).sum::<usize>() + list.len();
        if marked != deletes.rows {
            let problem = format_args!("it counts {} deleted rows where {marked} are marked", deletes.rows);
            self.problem("manifest", manifest_offset, problem);
        }
        true
    }
}

fn are_finite(encoding: Encoding, rows: &[u8], row_bytes: usize) -> bool {
    match encoding {
        Encoding::Plain(Element::F32) => !has_full_exponent(rows, 0x7f80_0000, 0x0080_0000),
        Encoding::Plain(Element::F16) => !has_full_exponent(rows, 0x7c00_7c00, 0x0400_0400),
        Encoding::Plain(Element::Bf16) => !has_full_exponent(rows, 0x7f80_7f80, 0x0080_0080),
        Encoding::Plain(_) | Encoding::Bits | Encoding::Sparse => true,
        Encoding::ScaledI8 => rows.chunks(row_bytes).all(|row| {
            let (levels, numbers) = row.split_at(row_bytes - 8);
            let [step, middle] = [0, 1].map(|place| f32::from_le_bytes(numbers.as_chunks().0[place]));
            let is_finite = |level: i8| (f32::from(level) * step + middle).is_finite();
            (is_finite(i8::MIN) && is_finite(i8::MAX)) || levels.iter().all(|&level| is_finite(level as i8))
        }),
    }
}

/// `exponents` and `ones` are masks for a word of floats. Adding one to a full exponent carries into the sign.
fn has_full_exponent(floats: &[u8], exponents: u32, ones: u32) -> bool {
    let (words, half) = floats.as_chunks();
    let carried = |word: [u8; 4]| (u32::from_le_bytes(word) & exponents).wrapping_add(ones);
    let last = half.first_chunk().map_or(0, |&[low, high]| carried([low, high, 0, 0]));
    words.iter().fold(last, |all, &word| all | carried(word)) & !exponents != 0
}
