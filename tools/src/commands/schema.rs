//! The options for what a new index keeps for life: its metric, its storage and its method.

use std::path::Path;

use annfile::{Builder, Error, Graph, Method, Metric, Projection, Quantizer, Store};
use anyhow::{Context, Result};

use crate::failure::WrongUsage;
use crate::input::say_notes;
use crate::options;

#[derive(clap::Args)]
pub struct MetricOptions {
    /// The distance: l2, cosine, ip (inner product), l1, lp:P (such as lp:3 or lp:inf), hamming or jaccard
    /// [default: l2, unless the input names another]
    #[arg(long = "metric", value_name = "M")]
    pub asked: Option<Metric>,
}

impl MetricOptions {
    /// `stated` is what the input says that its vectors are for, in its own word or that of ann-benchmarks.
    pub fn choose(&self, stated: Option<&str>) -> Result<Metric> {
        let Some(word) = stated else { return Ok(self.asked.unwrap_or_default()) };
        let meant = match word.to_lowercase().as_str() {
            "euclidean" => Some(Metric::L2),
            "angular" => Some(Metric::Cosine),
            "dot" => Some(Metric::InnerProduct),
            "manhattan" | "cityblock" => Some(Metric::L1),
            "chebyshev" => Some(Metric::Lp(f32::INFINITY)),
            name => name.parse().ok(),
        };
        let statement = format!("the input says that its distance is \"{word:.40}\"");
        let metric = (self.asked.or(meant))
            .with_context(|| format!("{statement}, which is not supported; choose one with --metric"))?;
        if Some(metric) != meant {
            say_notes([format!("{statement}, but --metric is {metric}")]);
        } else if self.asked.is_none() && metric != Metric::default() {
            say_notes([format!("{statement}, so the metric is {metric}; --metric chooses another")]);
        }
        Ok(metric)
    }
}

#[derive(clap::Args)]
pub struct SchemaOptions {
    #[command(flatten)]
    pub metric: MetricOptions,
    /// Round the stored vectors to f16 or i8, for a smaller file [default: as they come]
    #[arg(long, value_name = "TYPE")]
    store: Option<Store>,
    /// Bytes of each row's search code, a multiple of 64 up to 512 [default: chosen from the data]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    code_bytes: Option<usize>,
    /// Seed of the random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl SchemaOptions {
    pub fn builder(&self, path: &Path, dim: usize, stated_metric: Option<&str>) -> Result<Builder> {
        let builder = Builder::new(path, dim)
            .metric(self.metric.choose(stated_metric)?)
            .store(self.store.unwrap_or_default())
            .seed(self.seed);
        Ok(match self.code_bytes {
            Some(bytes) => builder.code_bytes(bytes),
            None => builder,
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Classic indexes")]
pub struct MethodOptions {
    /// Give each row a hash code: lsh, pcah, itq, sh, sikh, ssh, bre or minhash
    #[arg(long, value_name = "P")]
    projection: Option<Projection>,
    /// For ssh: the field whose equal values mark similar rows
    #[arg(long, value_name = "FIELD")]
    pub label: Option<String>,
    /// From projected values to bits: sbq, dbq, mq, npq or vbq [default: sbq]
    #[arg(long, alias = "quantiser", value_name = "Q")]
    quantizer: Option<Quantizer>,
    /// Bits of each table's code [default: 64; 32 for minhash; for aknn, by the number of rows]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    bits: Option<usize>,
    /// Independent codes, each with its own buckets [default: 1; 32 for minhash]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    tables: Option<usize>,
    /// For mq and npq: the bits of each column, 1, 2 or 4 [default: 2]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    column_bits: Option<usize>,
    /// For npq: the weight of the F-measure against the squared error, from 0 to 1 [default: 1]
    #[arg(long, value_name = "A")]
    alpha: Option<f32>,
    /// For npq and vbq: the F-measure's weight of recall [default: 1 for npq; vbq chooses]
    #[arg(long, value_name = "B")]
    beta: Option<f32>,
    /// none, naive, fast, aknn or small-world [default: small-world, where the rows need a graph]
    #[arg(long, value_name = "G")]
    graph: Option<Graph>,
    /// The most edges of a row [default: 20 for a kNN graph, about 32 for small-world]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    degree: Option<usize>,
    /// For aknn: compare the rows whose codes are at most this far apart [default: 2; 0 for minhash]
    #[arg(long, value_name = "R")]
    max_hamming: Option<usize>,
    /// For aknn: do that so often, with other codes each time [default: 1; every table for minhash]
    #[arg(long, value_name = "N", value_parser = options::positive)]
    rounds: Option<usize>,
}

impl MethodOptions {
    pub fn configure(&self, builder: Builder, given_code_bytes: Option<usize>) -> Builder {
        let builder = builder.method(Method {
            projection: self.projection,
            quantizer: self.quantizer,
            bits: self.bits,
            tables: self.tables,
            given_code_bytes,
            graph: self.graph,
            degree: self.degree,
            max_hamming: self.max_hamming,
            rounds: self.rounds,
            column_bits: self.column_bits,
            alpha: self.alpha,
            beta: self.beta,
        });
        match &self.label {
            Some(field) => builder.label(field),
            None => builder,
        }
    }
}

/// For the errors of a builder that has seen no row yet: what it finds invalid is in the options.
pub fn blame_options(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid { message } => WrongUsage(message).into(),
        other => other.into(),
    }
}
