//! The options for what a new index keeps for life.

use std::path::Path;

use annfile::{Builder, Metric, Store};

use crate::options;

#[derive(clap::Args)]
pub struct SchemaOptions {
    /// The distance: l2, cosine or ip (inner product) [default: l2, unless the input names another]
    #[arg(long)]
    pub metric: Option<Metric>,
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
    pub fn builder(&self, path: &Path, dim: usize) -> Builder {
        let builder = Builder::new(path, dim)
            .metric(self.metric.unwrap_or_default())
            .store(self.store.unwrap_or_default())
            .seed(self.seed);
        match self.code_bytes {
            Some(bytes) => builder.code_bytes(bytes),
            None => builder,
        }
    }
}
