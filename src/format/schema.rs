//! What all segments of a file share.

use super::{ENCODINGS, number_of, value_of};
use crate::error::{Error, Result};
use crate::id::IdKind;
use crate::kernels::{Encoding, MAX_LINES};
use crate::method::{Graph, Method, Projection, Quantizer};
use crate::metric::Metric;
use crate::vectors::{Element, check_dim};
use zerocopy::little_endian::{F32, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const ID_KINDS: [IdKind; 2] = [IdKind::Number, IdKind::Text];
/// The exponent is stored apart.
const MINKOWSKI: Metric = Metric::Lp(0.0);
const METRICS: [Metric; 7] = [
    Metric::L2,
    Metric::Cosine,
    Metric::InnerProduct,
    Metric::L1,
    MINKOWSKI,
    Metric::Hamming,
    Metric::Jaccard,
];
const ELEMENTS: [Element; 7] =
    [Element::F32, Element::F16, Element::Bf16, Element::U8, Element::I8, Element::Bit, Element::Sparse];
const PROJECTIONS: [Projection; 8] = {
    use Projection::*;
    [Lsh, Pcah, Itq, Sh, Sikh, Ssh, Bre, MinHash]
};
const QUANTIZERS: [Quantizer; 5] =
    [Quantizer::Sbq, Quantizer::Dbq, Quantizer::Mq, Quantizer::Npq, Quantizer::Vbq];
const GRAPHS: [Graph; 5] = [Graph::SmallWorld, Graph::None, Graph::Naive, Graph::Fast, Graph::Aknn];
/// Sizes and costs are planned as if sparse rows were dense ones of this dimension.
const PLANNED_SPARSE_DIM: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Schema {
    /// Counts bits where bytes are packed with them. For sparse rows it is the largest that has come so far.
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
    pub method: Method,
}

/// An option that is not set is zero.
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
    projection: u8,
    quantizer: u8,
    graph: u8,
    exponent: F32,
    bits: U16,
    given_code_bytes: U16,
    tables: u8,
    degree: u8,
    rounds: u8,
    column_bits: u8,
    alpha: F32,
    beta: F32,
    max_hamming: U16,
    reserved: [u8; 6],
}

const _: () = assert!(size_of::<StoredSchema>() == 48);

impl Schema {
    /// The same with the method's defaults, unless its parts do not fit together.
    pub fn checked(self) -> Result<Schema> {
        let (metric, element) = (self.metric.checked()?, self.element);
        check_dim(self.dim, element)?;
        let method = self.method.checked(element, metric, self.dim)?;
        let problem = match element {
            Element::Bit if !metric.is_binary() => {
                format!("bits need the metric hamming or jaccard, and not {metric}")
            }
            Element::F32 | Element::F16 | Element::Bf16 if metric.is_binary() => {
                format!("{metric} needs bits or sets")
            }
            _ if !self.dim.is_multiple_of(self.values_per_element()) => "packed bits fill whole bytes".into(),
            _ if self.lossy.is_some() && !self.encoding().has_numbers() => {
                "bits and sparse rows are always stored exactly".into()
            }
            _ if self.code_lines.is_some() && method.graph != Some(Graph::SmallWorld) => {
                "only the small-world graph has a code size in bytes; a hash code has a number of bits".into()
            }
            _ => return Ok(Schema { metric, method, ..self }),
        };
        Err(Error::invalid(problem))
    }

    /// The encoding that holds a row as it came.
    pub fn encoding(&self) -> Encoding {
        match self.element {
            Element::Sparse => Encoding::Sparse,
            _ if self.metric.is_binary() => Encoding::Bits,
            number => Encoding::Plain(number),
        }
    }

    /// How much of `dim` one of the caller's values is.
    pub fn values_per_element(&self) -> usize {
        if self.metric.is_binary() && matches!(self.element, Element::U8 | Element::I8) { 8 } else { 1 }
    }

    pub fn is_sparse(&self) -> bool {
        self.element == Element::Sparse
    }

    /// The dimension by which sizes and costs are planned.
    pub fn planned_dim(&self) -> usize {
        if self.is_sparse() { PLANNED_SPARSE_DIM } else { self.dim }
    }

    pub(super) fn stored(&self) -> StoredSchema {
        let (method, or_zero) = (&self.method, Option::<usize>::unwrap_or_default);
        let (metric, exponent) =
            if let Metric::Lp(exponent) = self.metric { (MINKOWSKI, exponent) } else { (self.metric, 0.0) };
        StoredSchema {
            dim: (self.dim as u32).into(),
            metric: number_of(&METRICS, metric),
            element: number_of(&ELEMENTS, self.element),
            lossy: number_or_zero(&ENCODINGS, self.lossy),
            code_lines: or_zero(self.code_lines) as u8,
            seed: self.seed.into(),
            ids: number_or_zero(&ID_KINDS, self.ids),
            projection: number_or_zero(&PROJECTIONS, method.projection),
            quantizer: number_or_zero(&QUANTIZERS, method.quantizer),
            graph: number_or_zero(&GRAPHS, method.graph),
            exponent: exponent.into(),
            bits: (or_zero(method.bits) as u16).into(),
            given_code_bytes: (or_zero(method.given_code_bytes) as u16).into(),
            tables: or_zero(method.tables) as u8,
            degree: or_zero(method.degree) as u8,
            rounds: or_zero(method.rounds) as u8,
            column_bits: or_zero(method.column_bits) as u8,
            alpha: method.alpha.unwrap_or(0.0).into(),
            beta: method.beta.unwrap_or(0.0).into(),
            max_hamming: (or_zero(method.max_hamming) as u16).into(),
            reserved: [0; 6],
        }
    }

    /// The encodings that a segment of such a file may have.
    pub fn encodings(&self) -> impl Iterator<Item = Encoding> {
        ENCODINGS.into_iter().filter(|&encoding| match (encoding, self.encoding()) {
            _ if Some(encoding) == self.lossy => true,
            (Encoding::Plain(element), Encoding::Plain(own)) => {
                element == own || element.bytes() < own.bytes()
            }
            (encoding, own) => encoding == own,
        })
    }

    /// The first thing that keeps rows of both schemas from sharing a file, and its two values.
    pub fn clash_with(&self, other: &Schema) -> Option<(&'static str, [String; 2])> {
        let both = |value: fn(&Schema) -> String| [self, other].map(value);
        if self.metric != other.metric {
            Some(("metric", both(|schema| schema.metric.to_string())))
        } else if self.element != other.element {
            Some(("element type", both(|schema| schema.element.to_string())))
        } else if self.dim != other.dim && !self.is_sparse() {
            Some(("dimension", both(|schema| (schema.dim / schema.values_per_element()).to_string())))
        } else if self.lossy != other.lossy {
            Some(("storage", both(|schema| schema.lossy.map_or("exact", Encoding::name).to_owned())))
        } else if self.method.given_code_bytes != other.method.given_code_bytes {
            Some((
                "size of a given code",
                both(|schema| schema.method.given_code_bytes.unwrap_or(0).to_string()),
            ))
        } else if let Some((ours, theirs)) = self.ids.zip(other.ids).filter(|(ours, theirs)| ours != theirs) {
            Some(("kind of ids", [ours, theirs].map(|kind| kind.to_string())))
        } else {
            None
        }
    }
}

fn number_or_zero<T: PartialEq>(table: &[T], value: Option<T>) -> u8 {
    value.map_or(0, |value| number_of(table, value))
}

fn value_or_none<T: Copy>(table: &[T], number: u8, what: &'static str) -> Result<Option<T>> {
    (number != 0).then(|| value_of(table, number, what)).transpose()
}

fn unless_zero(number: impl Into<usize>) -> Option<usize> {
    Some(number.into()).filter(|&number| number != 0)
}

impl StoredSchema {
    pub(super) fn parse(&self, damaged: impl Fn(&'static str) -> Error) -> Result<Schema> {
        let metric = value_of(&METRICS, self.metric, "metric")?;
        let schema = Schema {
            dim: self.dim.get() as usize,
            metric: if metric == MINKOWSKI { Metric::Lp(self.exponent.get()) } else { metric },
            element: value_of(&ELEMENTS, self.element, "element type")?,
            lossy: value_or_none(&ENCODINGS, self.lossy, "encoding")?,
            code_lines: unless_zero(self.code_lines),
            seed: self.seed.get(),
            ids: value_or_none(&ID_KINDS, self.ids, "id kind")?,
            method: self.method()?,
        };
        if let Some(&byte) = self.reserved.iter().find(|&&byte| byte != 0) {
            Err(Error::too_new("schema option", byte))
        } else if check_dim(schema.dim, schema.element).is_err() {
            Err(damaged("impossible dimension"))
        } else if !matches!(schema.lossy, None | Some(Encoding::Plain(Element::F16) | Encoding::ScaledI8)) {
            Err(damaged("impossible lossy encoding"))
        } else if usize::from(self.code_lines) > MAX_LINES {
            Err(damaged("impossible code length"))
        } else if !schema.checked().is_ok_and(|checked| checked.stored().as_bytes() == self.as_bytes()) {
            Err(damaged("its metric, element type and method do not fit together"))
        } else {
            Ok(schema)
        }
    }

    fn method(&self) -> Result<Method> {
        let quantizer = value_or_none(&QUANTIZERS, self.quantizer, "quantizer")?;
        let graph = value_or_none(&GRAPHS, self.graph, "graph")?;
        Ok(Method {
            projection: value_or_none(&PROJECTIONS, self.projection, "projection")?,
            quantizer,
            bits: unless_zero(self.bits.get()),
            tables: unless_zero(self.tables),
            given_code_bytes: unless_zero(self.given_code_bytes.get()),
            graph,
            degree: unless_zero(self.degree),
            max_hamming: (graph == Some(Graph::Aknn)).then_some(self.max_hamming.get().into()),
            rounds: unless_zero(self.rounds),
            column_bits: unless_zero(self.column_bits),
            alpha: (quantizer == Some(Quantizer::Npq)).then_some(self.alpha.get()),
            beta: Some(self.beta.get()).filter(|&beta| beta != 0.0),
        })
    }
}
