//! The results of an evaluation: a table or JSON, and perhaps a plot.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Destination, Plot, number_table, write_json_line};
use crate::failure::WrongUsage;

#[derive(clap::Args)]
pub struct ReportOptions {
    /// Draw the results
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each result
    #[arg(long)]
    json: bool,
}

impl ReportOptions {
    /// Call it before the work, so that an unusable path costs no time.
    pub fn begin(&self, inputs: &[&Path]) -> Result<Report> {
        let plot = self.plot.as_deref().map(|path| Destination::create(path, inputs)).transpose()?;
        let out = Destination::stdout();
        ensure!(
            !plot.as_ref().is_some_and(|plot| plot.collides_with(&out)),
            WrongUsage("the results go to standard output, so --plot needs a file".to_owned())
        );
        Ok(Report { out, plot, as_json: self.json })
    }
}

pub struct Report {
    out: Destination,
    plot: Option<Destination>,
    as_json: bool,
}

impl Report {
    /// `header` and each result's `line` have tabs between their cells.
    pub fn write<T: Serialize>(
        mut self,
        results: &[T],
        header: &str,
        line: impl Fn(&T) -> String,
        plot: &Plot,
    ) -> Result<()> {
        // The plot goes first, so that a closed pipe cannot cost the user the file.
        self.plot.map_or(Ok(()), |out| plot.write(out))?;
        if self.as_json {
            results.iter().try_for_each(|result| write_json_line(&mut self.out, result))?;
        } else {
            let mut table = number_table(&mut self.out);
            writeln!(table, "{header}\t")?;
            results.iter().try_for_each(|result| writeln!(table, "{}\t", line(result)))?;
            table.flush()?;
        }
        self.out.commit()
    }
}
