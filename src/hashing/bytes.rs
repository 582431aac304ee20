//! A hasher as the bytes of its section, which `format-spec/hasher.md` describes.
//!
//! Parsing checks every count and index. It leaves the floats alone: a wrong one only gives a wrong code.

use super::Hasher;
use super::fields::{Coding, Field, Fields};
use super::map::{HashedPlanes, Map, MapKind, MinHash};
use super::projector::{Column, Projector};
use super::space::{Inputs, Space};
use crate::kernels::Block;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Distances between longer codes might not fit 16 bits.
const MAX_PART_BYTES: usize = 2048;
const MAX_COLUMNS: usize = 8 * MAX_PART_BYTES;

type Parsed<T> = Result<T, &'static str>;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    input_kind: u16,
    has_sets: u8,
    unit_length: u8,
    scale: f32,
    inputs: u32,
    features: u32,
    parts: u32,
    part_bytes: u32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct PartHead {
    seed: u64,
    map_kind: u16,
    has_waves: u16,
    outputs: u32,
    columns: u32,
    fields: u32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct FieldHead {
    column: u16,
    coding: u8,
    thresholds: u8,
}

const _: () = assert!(size_of::<Head>() == 24 && size_of::<PartHead>() == 24);
const _: () = assert!(size_of::<Column>() == 16 && size_of::<FieldHead>() == 4);

impl Hasher {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (input_kind, inputs) = match &self.space.inputs {
            Inputs::Dense { mean } => (0, mean.as_bytes()),
            Inputs::Terms(terms) => (1, terms.as_bytes()),
            Inputs::Open => (2, &[][..]),
        };
        let head = Head {
            input_kind,
            has_sets: self.space.has_sets.into(),
            unit_length: self.space.unit_length.into(),
            scale: self.space.scale,
            inputs: self.space.width().unwrap_or(0) as u32,
            features: self.features.as_ref().map_or(0, |features| features.outputs as u32),
            parts: self.parts.len() as u32,
            part_bytes: self.part_bytes as u32,
        };
        let mut bytes = [head.as_bytes(), inputs, self.features.as_ref().map_or(&[], weights_of)].concat();
        self.parts.iter().for_each(|part| write_part(&part.projector, &part.fields, &mut bytes));
        bytes
    }

    /// Reads untrusted bytes, for dense rows of `dim` values or else for sparse rows.
    pub fn parse(bytes: &[u8], dim: Option<usize>) -> Parsed<Hasher> {
        let reader = &mut Reader(bytes);
        let head: Head = reader.one()?;
        let (count, part_bytes) = (head.inputs as usize, head.part_bytes as usize);
        let inputs = match (head.input_kind, dim) {
            (0, Some(dim)) if count == dim && dim > 0 => Inputs::Dense { mean: reader.many(count)? },
            (1, None) => Inputs::Terms(reader.many(count)?),
            (2, None) if count == 0 => Inputs::Open,
            _ => return Err("the hasher is for another kind of rows"),
        };
        if matches!(&inputs, Inputs::Terms(terms) if !terms.is_sorted_by(|a, b| a < b)) {
            return Err("the hasher's terms do not ascend");
        } else if head.parts == 0 || !(1..=MAX_PART_BYTES).contains(&part_bytes) {
            return Err("the hasher's codes have an impossible size");
        }
        let space = Space {
            has_sets: flag(head.has_sets)?,
            unit_length: flag(head.unit_length)?,
            scale: head.scale,
            inputs,
        };
        let features = match head.features as usize {
            0 => None,
            outputs @ ..=MAX_COLUMNS => Some(Map { outputs, kind: reader.weights(space.width(), outputs)? }),
            _ => return Err("the hasher has too many features"),
        };
        let width = features.as_ref().map_or(space.width(), |features| Some(features.outputs));
        let parts: Vec<_> = (0..head.parts).map(|_| reader.part(width)).collect::<Parsed<_>>()?;
        // The masks are then no larger than a fixed multiple of the section.
        let fits = |(projector, fields): &(Projector, Fields)| {
            fields.used_bits() <= 8 * part_bytes && part_bytes <= projector.columns.len()
        };
        if !parts.iter().all(fits) {
            return Err("a part of the hasher does not fit the size of its code");
        } else if !reader.0.is_empty() {
            return Err("the hasher has bytes after its last part");
        }
        Ok(Hasher::new(space, features, parts, part_bytes))
    }
}

fn weights_of(map: &Map) -> &[u8] {
    if let MapKind::Weights(weights) = &map.kind { weights.as_bytes() } else { &[] }
}

fn write_part(projector: &Projector, fields: &Fields, bytes: &mut Vec<u8>) {
    let (map_kind, seed) = match projector.map.kind {
        MapKind::Same => (0, 0),
        MapKind::Weights(_) => (1, 0),
        MapKind::Planes(HashedPlanes { seed }) => (2, seed),
        MapKind::MinHash(MinHash { seed }) => (3, seed),
    };
    let head = PartHead {
        seed,
        map_kind,
        has_waves: projector.has_waves.into(),
        outputs: projector.map.outputs as u32,
        columns: projector.columns.len() as u32,
        fields: fields.iter().len() as u32,
    };
    bytes.extend([head.as_bytes(), weights_of(&projector.map), projector.columns.as_bytes()].concat());
    for Field { column, coding, thresholds } in fields.iter() {
        let coding = if let Coding::Binary(bits) = coding { *bits as u8 } else { 0 };
        bytes.extend(
            FieldHead { column: *column as u16, coding, thresholds: thresholds.len() as u8 }.as_bytes(),
        );
        bytes.extend(thresholds.as_bytes());
    }
}

fn flag(number: impl Into<u16>) -> Parsed<bool> {
    let number = number.into();
    if number > 1 { Err("a flag of the hasher is neither 0 nor 1") } else { Ok(number == 1) }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn one<T: FromBytes>(&mut self) -> Parsed<T> {
        let value;
        (value, self.0) = T::read_from_prefix(self.0).map_err(|_| "the hasher is cut short")?;
        Ok(value)
    }

    fn many<T: FromBytes>(&mut self, count: usize) -> Parsed<Vec<T>> {
        let mut values = Vec::with_capacity(count.min(self.0.len() / size_of::<T>()));
        for _ in 0..count {
            values.push(self.one()?);
        }
        Ok(values)
    }

    fn weights(&mut self, inputs: Option<usize>, outputs: usize) -> Parsed<MapKind> {
        let inputs = inputs.ok_or("the hasher has weights but no list of terms")?;
        self.many::<Block>(inputs.saturating_mul(outputs.div_ceil(16))).map(MapKind::Weights)
    }

    /// A part whose map has so many `inputs`.
    fn part(&mut self, inputs: Option<usize>) -> Parsed<(Projector, Fields)> {
        let head: PartHead = self.one()?;
        let (outputs, columns) = (head.outputs as usize, head.columns as usize);
        if outputs == 0 || outputs > columns || columns > MAX_COLUMNS || head.fields == 0 {
            return Err("a part of the hasher has impossible counts");
        }
        let kind = match head.map_kind {
            0 if inputs == Some(outputs) => MapKind::Same,
            1 => self.weights(inputs, outputs)?,
            2 => MapKind::Planes(HashedPlanes { seed: head.seed }),
            3 => MapKind::MinHash(MinHash { seed: head.seed }),
            _ => return Err("a part of the hasher has an impossible map"),
        };
        let columns: Vec<Column> = self.many(columns)?;
        if columns.iter().any(|column| column.output >= head.outputs) {
            return Err("a column of the hasher names an output that does not exist");
        }
        let fields = (0..head.fields).map(|_| self.field(columns.len())).collect::<Parsed<_>>()?;
        let projector = Projector { map: Map { outputs, kind }, has_waves: flag(head.has_waves)?, columns };
        Ok((projector, Fields::new(fields)))
    }

    fn field(&mut self, columns: usize) -> Parsed<Field> {
        let head: FieldHead = self.one()?;
        let (column, thresholds) = (head.column.into(), head.thresholds.into());
        let coding = if head.coding == 0 { Coding::Double } else { Coding::Binary(head.coding.into()) };
        if head.coding > 4 || column >= columns || thresholds >= coding.regions() {
            return Err("the hasher has an impossible field");
        }
        Ok(Field { column, coding, thresholds: self.many(thresholds)? })
    }
}
