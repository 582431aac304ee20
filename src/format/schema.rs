//! What all segments of a file share.

use super::{ENCODINGS, number_of, value_of};
use crate::error::{Error, Result};
use crate::id::IdKind;
use crate::kernels::{Encoding, MAX_LINES};
use crate::metric::Metric;
use crate::vectors::{Element, check_dim};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const ID_KINDS: [IdKind; 2] = [IdKind::Number, IdKind::Text];
const METRICS: [Metric; 3] = [Metric::L2, Metric::Cosine, Metric::InnerProduct];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Schema {
    pub dim: usize,
    pub metric: Metric,
    /// The type in which vectors go in and come back.
    pub element: Element,
    /// The lossy encoding that was asked for, if any.
    pub lossy: Option<Encoding>,
    /// The code length that was asked for, if any.
    pub code_lines: Option<usize>,
    pub seed: u64,
    /// None until the file has had a row.
    pub ids: Option<IdKind>,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(super) struct StoredSchema {
    dim: U32,
    metric: u8,
    element: u8,
    lossy: u8,
    code_lines: u8,
    seed: U64,
    ids: u8,
    reserved: [u8; 7],
}

const _: () = assert!(size_of::<StoredSchema>() == 24);

impl Schema {
    pub(super) fn stored(&self) -> StoredSchema {
        StoredSchema {
            dim: (self.dim as u32).into(),
            metric: number_of(&METRICS, self.metric),
            element: number_of(&ENCODINGS, Encoding::Plain(self.element)),
            lossy: self.lossy.map_or(0, |encoding| number_of(&ENCODINGS, encoding)),
            code_lines: self.code_lines.unwrap_or(0) as u8,
            seed: self.seed.into(),
            ids: self.ids.map_or(0, |kind| number_of(&ID_KINDS, kind)),
            reserved: [0; 7],
        }
    }

    /// The encodings that a segment of such a file may have.
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> {
        ENCODINGS.into_iter().filter(|&encoding| match encoding {
            _ if Some(encoding) == self.lossy => true,
            Encoding::Plain(element) => element == self.element || element.bytes() < self.element.bytes(),
            _ => false,
        })
    }

    /// The first thing that keeps rows of both schemas from sharing a file, and its two values.
    pub fn clash_with(&self, other: &Schema) -> Option<(&'static str, [String; 2])> {
        let both = |value: fn(&Schema) -> String| [self, other].map(value);
        if self.dim != other.dim {
            Some(("dimension", both(|schema| schema.dim.to_string())))
        } else if self.metric != other.metric {
            Some(("metric", both(|schema| schema.metric.to_string())))
        } else if self.element != other.element {
            Some(("element type", both(|schema| schema.element.to_string())))
        } else if self.lossy != other.lossy {
            Some(("storage", both(|schema| schema.lossy.map_or("exact", Encoding::name).to_owned())))
        } else if let Some((ours, theirs)) = self.ids.zip(other.ids).filter(|(ours, theirs)| ours != theirs) {
            Some(("kind of ids", [ours, theirs].map(|kind| kind.to_string())))
        } else {
            None
        }
    }
}

impl StoredSchema {
    pub(super) fn parse(&self, damaged: impl Fn(&'static str) -> Error) -> Result<Schema> {
        let dim = self.dim.get() as usize;
        check_dim(dim, Element::F32).map_err(|_| damaged("impossible dimension"))?;
        let Encoding::Plain(element) = value_of(&ENCODINGS, self.element, "element type")? else {
            return Err(damaged("impossible element type"));
        };
        let lossy = (self.lossy != 0).then(|| value_of(&ENCODINGS, self.lossy, "encoding")).transpose()?;
        if !matches!(lossy, None | Some(Encoding::Plain(Element::F16) | Encoding::ScaledI8)) {
            return Err(damaged("impossible lossy encoding"));
        } else if usize::from(self.code_lines) > MAX_LINES {
            return Err(damaged("impossible code length"));
        } else if let Some(&byte) = self.reserved.iter().find(|&&byte| byte != 0) {
            return Err(Error::too_new("schema option", byte));
        }
        Ok(Schema {
            dim,
            metric: value_of(&METRICS, self.metric, "metric")?,
            element,
            lossy,
            code_lines: (self.code_lines != 0).then_some(self.code_lines.into()),
            seed: self.seed.get(),
            ids: (self.ids != 0).then(|| value_of(&ID_KINDS, self.ids, "id kind")).transpose()?,
        })
    }
}
