//! The two ways in which arguments name rows: by their ids, and by a filter.

use annfile::{Filter, IdKind, IdRef, Index, Selection};
use anyhow::Result;

#[derive(clap::Args)]
pub struct FilterOptions {
    /// Only the rows that match an SQL condition, such as "year >= 2020"
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
}

impl FilterOptions {
    pub fn parse(&self) -> Result<Option<Filter>> {
        Ok(self.filter.as_deref().map(Filter::parse).transpose()?)
    }

    pub fn select(&self, index: &Index) -> Result<Option<Selection>> {
        Ok(self.parse()?.map(|filter| index.select(&filter)).transpose()?)
    }
}

/// Reads an id in the index's kind. An index that never had a row has no kind, and lacks every id.
pub fn parse_id<'a>(index: &Index, text: &'a str) -> Result<IdRef<'a>> {
    Ok(index.id_kind().unwrap_or(IdKind::Text).parse_id(text)?)
}

pub fn parse_ids<'a>(index: &Index, texts: &'a [String]) -> Result<Vec<IdRef<'a>>> {
    texts.iter().map(|text| parse_id(index, text)).collect()
}
