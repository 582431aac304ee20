//! The two lists of a sparse vector, as in `{"indices": [3, 7], "values": [0.5, 2]}`.

use anyhow::{Context, Result};

use crate::sparse::{Entry, pair_up};
use crate::text::{excerpt, numbers};

/// Those of the record that is being read.
#[derive(Default)]
pub struct Lists {
    indices: Vec<f64>,
    /// None for a set.
    values: Option<Vec<f64>>,
    entries: Vec<Entry>,
}

impl Lists {
    pub fn read_indices(&mut self, list: &str) -> Result<()> {
        // Numbers may stand in quotes, as those of any vector may.
        let quoted =
            || serde_json::from_str::<Vec<&str>>(list).ok()?.iter().map(|text| text.parse().ok()).collect();
        self.indices = (serde_json::from_str(list).ok().or_else(quoted))
            .with_context(|| format!("{} is not a list of whole numbers", excerpt(list.as_bytes())))?;
        Ok(())
    }

    pub fn read_values(&mut self, list: &str) -> Result<()> {
        let mut values = Vec::new();
        numbers::push_list(list.as_bytes(), &mut values)?;
        self.values = Some(values.into_iter().map(f64::from).collect());
        Ok(())
    }

    pub fn take_entries(&mut self) -> Result<&[Entry]> {
        pair_up(&self.indices, self.values.take().as_deref(), &mut self.entries)?;
        Ok(&self.entries)
    }
}
