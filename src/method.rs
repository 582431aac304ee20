//! The choices for each part of an index, their defaults, and the combinations that make sense.

use crate::error::{Error, Result, named_enum};
use crate::metric::Metric;
use crate::vectors::Element;
use std::fmt::Display;
use std::ops::RangeInclusive;

/// The most bits in a row's codes, over all tables.
pub const MAX_CODE_BITS: usize = 8192;
const MAX_TABLES: usize = 128;
/// With more, a full segment would have more edges than its offsets can count.
pub(crate) const MAX_KNN_DEGREE: usize = 255;
pub(crate) const MAX_SMALL_WORLD_DEGREE: usize = 63;
const MAX_WEIGHTS: usize = 1 << 26;
/// Exact search of codes up to this length is about as fast as a walk.
const LONGEST_CODE_WITHOUT_GRAPH: usize = 64;

/// The first half of a hash function: from a vector to real values, one for each column of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Projection {
    /// Random hyperplanes.
    Lsh,
    /// The principal components.
    Pcah,
    /// Iterative quantisation: the principal components, rotated towards the corners of a cube.
    Itq,
    /// Spectral hashing: waves along the principal components.
    Sh,
    /// Shift-invariant kernel hashing: waves along random directions.
    Sikh,
    /// Semi-supervised hashing, which needs a [label](crate::Builder::label).
    Ssh,
    /// Binary reconstructive embeddings.
    Bre,
    /// For sets: eight columns from the least hash of a row's members.
    MinHash,
}

named_enum!(Projection, "projection", {
    Lsh => "lsh", Pcah => "pcah", Itq => "itq", Sh => "sh", Sikh => "sikh", Ssh => "ssh", Bre => "bre", MinHash => "minhash"
});

/// The second half of a hash function: from each column's value to a few bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantizer {
    /// A single bit: the sign.
    Sbq,
    /// Two bits for three regions, which keep the values around zero together.
    Dbq,
    /// Manhattan quantisation: regions found by k-means.
    Mq,
    /// Regions that keep neighbours together.
    Npq,
    /// The same, with more bits for the columns that gain most by them.
    Vbq,
}

named_enum!(Quantizer, "quantizer", { Sbq => "sbq", Dbq => "dbq", Mq => "mq", Npq => "npq", Vbq => "vbq" });

/// The graph of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Graph {
    /// No graph.
    None,
    /// The exact kNN graph, by computing and sorting all distances of each row.
    Naive,
    /// The same graph, by looking at each pair once.
    Fast,
    /// An approximate kNN graph, from the pairs whose codes are near.
    Aknn,
    /// The tuned graph with its own codes and buckets, which gives the fastest searches.
    SmallWorld,
}

named_enum!(Graph, "graph", {
    None => "none", Naive => "naive", Fast => "fast", Aknn => "aknn", SmallWorld => "small-world"
});

/// What an index is made of. What is left as `None` gets a default, and all defaults together are the tuned index.
///
/// ```
/// use annfile::{Builder, Graph, Method, Projection, Strategy, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("points.ann");
/// let values: Vec<f32> = (0..8000).map(|i| (i as f32).powf(1.5).sin()).collect();
/// let method =
///     Method { projection: Some(Projection::Itq), bits: Some(8), graph: Some(Graph::None), ..Method::default() };
/// let index = Builder::new(&path, 16).method(method).build(Vectors::new(&values, 16)?)?;
///
/// let hits = index.search(&values[..16]).strategy(Strategy::Buckets { max_hamming: Some(1) }).run()?;
/// assert_eq!(hits[0].id, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Method {
    /// Gives each row a hash code. An AKNN graph has PCAH by default, or MinHash for the Jaccard distance.
    pub projection: Option<Projection>,
    /// The default is SBQ.
    pub quantizer: Option<Quantizer>,
    /// The length of each table's code. The default is 64 or all that PCA has, 32 for MinHash, and for an
    /// AKNN graph what leaves about 32 rows in a bucket.
    pub bits: Option<usize>,
    /// The number of independent codes, each with its own buckets. The default is 1, or 32 for MinHash.
    pub tables: Option<usize>,
    /// In place of a projection: each row [comes with](crate::Batch::with_codes) a binary code of this size.
    pub given_code_bytes: Option<usize>,
    /// The default is the small-world graph. Sparse rows and up to 64 bits under the Hamming distance need none.
    pub graph: Option<Graph>,
    /// The most edges of a row. The default is 20 for a kNN graph, and about 32 for the small-world graph.
    pub degree: Option<usize>,
    /// For AKNN: the code distance within which rows are compared. The default is 2, or 0 for MinHash.
    pub max_hamming: Option<usize>,
    /// For AKNN: how often that is done, with other codes each time. The default is 1, or every table for MinHash.
    pub rounds: Option<usize>,
    /// For MQ and NPQ: the bits of each column, which is 2 by default and may be 1 or 4.
    pub column_bits: Option<usize>,
    /// For NPQ: the weight of the F-measure against the squared error, from 0 to 1. The default is 1.
    pub alpha: Option<f32>,
    /// For NPQ and VBQ: the F-measure's weight of recall. The default is 1 for NPQ, and VBQ chooses its own.
    pub beta: Option<f32>,
}

impl Method {
    /// Whether rows have hash codes, made or given.
    pub fn has_codes(&self) -> bool {
        self.projection.is_some() || self.given_code_bytes.is_some()
    }

    /// Whether the graph lists each row's nearest others.
    pub fn has_knn_graph(&self) -> bool {
        matches!(self.graph, Some(Graph::Naive | Graph::Fast | Graph::Aknn))
    }

    /// The same with its defaults, unless it makes no sense for such rows. `dim` counts bits where rows are bits.
    pub(crate) fn checked(mut self, element: Element, metric: Metric, dim: usize) -> Result<Method> {
        let is_sparse = element == Element::Sparse;
        let needs_no_graph = is_sparse || (metric == Metric::Hamming && dim <= LONGEST_CODE_WITHOUT_GRAPH);
        let graph = *self.graph.get_or_insert(if needs_no_graph { Graph::None } else { Graph::SmallWorld });
        if graph == Graph::SmallWorld && is_sparse {
            return Err(Error::invalid(
                "the small-world graph needs dense rows; sparse ones are searched by index",
            ));
        } else if graph == Graph::Aknn && !self.has_codes() {
            self.projection =
                Some(if metric == Metric::Jaccard { Projection::MinHash } else { Projection::Pcah });
        }
        if self.projection == Some(Projection::MinHash) && !(is_sparse || metric.is_binary()) {
            return Err(Error::invalid(
                "minhash needs sets: sparse rows, or bits with the metric jaccard or hamming",
            ));
        }
        self.settle_codes()?;
        self.settle_graph(graph)?;
        if !is_sparse {
            self.check_columns(dim)?;
        }
        Ok(self)
    }

    fn settle_codes(&mut self) -> Result<()> {
        let (is_made, is_minhash) = (self.projection.is_some(), self.projection == Some(Projection::MinHash));
        only_where(!is_made, &self.given_code_bytes, "given codes", "where there is no projection")?;
        only_where(is_made, &self.quantizer, "a quantizer", "with a projection")?;
        only_where(is_made, &self.bits, "a number of bits", "with a projection")?;
        only_where(self.has_codes(), &self.tables, "tables", "with a projection or given codes")?;
        self.quantizer = self.quantizer.or(is_made.then_some(Quantizer::Sbq));
        self.tables = self.tables.or(self.has_codes().then_some(if is_minhash { 32 } else { 1 }));
        let is_among = |quantizers: &[Quantizer]| self.quantizer.is_some_and(|own| quantizers.contains(&own));
        let (has_widths, is_npq) = (is_among(&[Quantizer::Mq, Quantizer::Npq]), is_among(&[Quantizer::Npq]));
        only_where(has_widths, &self.column_bits, "bits for each column", "with mq or npq")?;
        only_where(is_npq, &self.alpha, "alpha", "with npq")?;
        only_where(is_among(&[Quantizer::Npq, Quantizer::Vbq]), &self.beta, "beta", "with npq or vbq")?;
        self.column_bits = self.column_bits.or(has_widths.then_some(2));
        self.alpha = self.alpha.or(is_npq.then_some(1.0));
        within(self.tables, 1..=MAX_TABLES, "the number of tables")?;
        within(self.alpha, 0.0..=1.0, "alpha")?;
        within(self.beta, 0.01..=100.0, "beta")?;
        within(self.given_code_bytes, 1..=MAX_CODE_BITS / 8, "the bytes of a given code")?;
        if let Some(bits) = self.column_bits.filter(|bits| ![1, 2, 4].contains(bits)) {
            return Err(Error::invalid(format!("a column may have 1, 2 or 4 bits, and not {bits}")));
        }
        let tables = self.tables.unwrap_or(1);
        if let Some(bytes) = self.given_code_bytes.filter(|bytes| !bytes.is_multiple_of(tables)) {
            return Err(Error::invalid(format!(
                "codes of {bytes} bytes cannot be shared out among {tables} tables"
            )));
        }
        within(self.bits, self.bits_per_column()..=MAX_CODE_BITS / tables, "the number of bits")
    }

    fn settle_graph(&mut self, graph: Graph) -> Result<()> {
        let (is_aknn, is_minhash) = (graph == Graph::Aknn, self.projection == Some(Projection::MinHash));
        only_where(graph != Graph::None, &self.degree, "a degree", "with a graph")?;
        only_where(is_aknn, &self.max_hamming, "a build's Hamming radius", "with the graph aknn")?;
        only_where(is_aknn, &self.rounds, "rounds", "with the graph aknn")?;
        if is_aknn {
            self.max_hamming.get_or_insert(if is_minhash { 0 } else { 2 });
            self.rounds = self.rounds.or(self.tables.filter(|_| is_minhash)).or(Some(1));
        }
        within(self.max_hamming, 0..=MAX_CODE_BITS, "the Hamming radius")?;
        within(self.rounds, 1..=MAX_TABLES, "the number of rounds")?;
        if self.given_code_bytes.is_some() && self.rounds > self.tables {
            return Err(Error::invalid("each round needs other codes, so given codes need a table for each"));
        } else if self.has_knn_graph() {
            return within(Some(*self.degree.get_or_insert(20)), 1..=MAX_KNN_DEGREE, "the degree");
        }
        within(self.degree, 4..=MAX_SMALL_WORLD_DEGREE, "the degree of the small-world graph")
    }

    fn check_columns(&self, dim: usize) -> Result<()> {
        let Some((projection, bits)) = self.projection.zip(self.bits) else { return Ok(()) };
        let columns = bits / self.bits_per_column();
        if self.uses_each_component_once() && columns > dim {
            return Err(Error::invalid(format!(
                "{projection} with {bits} bits needs {columns} principal components, but the vectors have only \
                 {dim} dimensions; use fewer bits, or lsh, sh or sikh"
            )));
        } else if projection != Projection::MinHash && dim * columns * self.parts() > MAX_WEIGHTS {
            return Err(Error::invalid(format!(
                "{} codes of {columns} columns for {dim} dimensions need more than the {MAX_WEIGHTS} weights that \
                 an index may have",
                self.parts()
            )));
        }
        Ok(())
    }

    /// The independent codes that a build needs.
    pub(crate) fn parts(&self) -> usize {
        self.tables.max(self.rounds).unwrap_or(1)
    }

    /// What each projected column costs of the code's bits.
    pub(crate) fn bits_per_column(&self) -> usize {
        self.column_bits.unwrap_or(if self.quantizer == Some(Quantizer::Dbq) { 2 } else { 1 })
    }

    pub(crate) fn uses_each_component_once(&self) -> bool {
        matches!(self.projection, Some(Projection::Pcah | Projection::Itq | Projection::Ssh))
    }

    /// The bits of each code, for a hash function that is trained when a file has `rows` rows.
    pub(crate) fn bits_for(&self, rows: usize, dim: usize) -> usize {
        let usual = match self.graph {
            _ if self.projection == Some(Projection::MinHash) => 32,
            Some(Graph::Aknn) => ((rows as f64).log2().round() as usize).max(9) - 5,
            _ => 64,
        };
        let most_columns = if self.uses_each_component_once() { dim.min(rows - 1) } else { usize::MAX };
        self.bits
            .unwrap_or((usual / self.bits_per_column()).min(most_columns).max(1) * self.bits_per_column())
    }
}

fn only_where<T>(applies: bool, option: &Option<T>, what: &str, condition: &str) -> Result<()> {
    match option {
        Some(_) if !applies => Err(Error::invalid(format!("an index can have {what} only {condition}"))),
        _ => Ok(()),
    }
}

pub(crate) fn within<T: PartialOrd + Display>(
    option: Option<T>,
    range: RangeInclusive<T>,
    what: &str,
) -> Result<()> {
    match option {
        Some(value) if !range.contains(&value) => Err(Error::invalid(format!(
            "{what} must be from {} to {}, and not {value}",
            range.start(),
            range.end()
        ))),
        _ => Ok(()),
    }
}
