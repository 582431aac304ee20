//! `annfile export`: streams the rows of an index to a file, in the order of their ids.

use std::io::Write;
use std::path::{Path, PathBuf};

use annfile::{Id, Index, Row};
use annfile_import::Format;
use anyhow::{Context, Result, ensure};

use super::choosing::FilterOptions;
use crate::output::{self, Destination, IdWriter, Progress, RowFormat, RowWriter, counted};

/// Rows between two reports of progress.
const PROGRESS_ROWS: u64 = 1024;

const AFTER_HELP: &str = "\
Examples:
  annfile export papers.ann -o papers.parquet
  annfile export vectors.ann -o vectors.npy --ids ids.txt
  annfile export papers.ann --where \"year >= 2020\" -o - --format jsonl | gzip > recent.jsonl.gz

Only parquet and jsonl hold ids and fields.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to read
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// parquet, jsonl, npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin or ibin [default: from the extension]
    #[arg(long, value_parser = format_named)]
    format: Option<Format>,
    /// Write the ids to this file, one a line or as a 1-D .npy
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let mut out = Destination::create(&args.output, &[&args.index])?;
    let format = args.format.map_or_else(|| format_of(&args.output), Ok)?;
    ensure!(
        !out.is_terminal() || format == Format::Jsonl,
        "this format is binary, and the output is a terminal; name a file, or use --format jsonl"
    );
    let chosen = Chosen::new(&index, &args.filter)?;
    let mut ids = None;
    if let Some(path) = &args.ids {
        let ids_out = Destination::create(path, &[&args.index])?;
        ensure!(!ids_out.collides_with(&out), "-o and --ids both name {}", path.display());
        ids = Some(IdWriter::new(ids_out, path, &index, chosen.count())?);
    }
    // The ids go first, as they are quick to write and one of them may be refused.
    if let Some(ids) = &mut ids {
        chosen.ids().try_for_each(|id| ids.write(&id?))?;
        ids.out.flush()?;
    }
    write_rows(&chosen, format, &mut out, &args.output)?;

    // Both outputs are complete before either replaces a file.
    let name = out.name().to_owned();
    out.commit()?;
    ids.map_or(Ok(()), |ids| ids.out.commit())?;
    if format.layout().is_some() {
        warn_of_losses(&chosen, format, args.ids.is_some())?;
    }
    output::say(&format!("exported {} to {name}", counted(chosen.count(), "row")));
    Ok(())
}

fn write_rows(chosen: &Chosen, format: Format, out: &mut Destination, path: &Path) -> Result<()> {
    let progress = if output::is_stream(path) { Progress::hidden() } else { Progress::new() };
    let show = |done| progress.show("writing", done, Some(chosen.count()));
    if format == Format::Parquet {
        return annfile_import::write_parquet(chosen.index, || chosen.rows(), out, show);
    }
    let format = format.layout().map_or(RowFormat::Json, RowFormat::Matrix);
    let mut writer = RowWriter::new(out, format, chosen.index, chosen.count())?;
    for (done, row) in (0..).zip(chosen.rows()) {
        writer.write(&row?)?;
        if done % PROGRESS_ROWS == 0 {
            show(done);
        }
    }
    Ok(())
}

/// Says what a format of plain vectors has left behind.
fn warn_of_losses(chosen: &Chosen, format: Format, has_ids: bool) -> Result<()> {
    for (number, id) in (0_u64..).zip(chosen.ids()).take_while(|_| !has_ids) {
        if id? != number {
            output::say(&format!(
                "warning: the ids are not the row numbers, and {format} holds none; --ids FILE saves them"
            ));
            break;
        }
    }
    if let fields @ [_, ..] = chosen.index.fields() {
        let names = output::some_of(fields.iter().map(|field| format!("{:?}", field.name())));
        output::say(&format!(
            "warning: {format} holds no fields, so it lacks {names}; parquet and jsonl hold them"
        ));
    }
    Ok(())
}

/// The rows to export, by ascending id.
struct Chosen<'a> {
    index: &'a Index,
    /// None without a filter, as all ids together need not fit in memory.
    matching: Option<Vec<Id>>,
}

impl<'a> Chosen<'a> {
    fn new(index: &'a Index, filter: &FilterOptions) -> Result<Self> {
        let mut matching =
            filter.select(index)?.map(|it| it.ids().collect::<Result<Vec<_>, _>>()).transpose()?;
        matching.iter_mut().for_each(|ids| ids.sort_unstable());
        Ok(Chosen { index, matching })
    }

    fn count(&self) -> u64 {
        self.matching.as_ref().map_or(self.index.len(), |ids| ids.len() as u64)
    }

    fn ids(&self) -> Box<dyn Iterator<Item = Result<Id>> + '_> {
        match &self.matching {
            Some(ids) => Box::new(ids.iter().cloned().map(Ok)),
            None => Box::new(self.index.ids().map(|id| Ok(id?))),
        }
    }

    fn rows(&self) -> Box<dyn Iterator<Item = Result<Row>> + '_> {
        let row_with = |id| self.index.get(id)?.with_context(|| format!("id {id:#} matches, but has no row"));
        match &self.matching {
            Some(ids) => Box::new(ids.iter().map(row_with)),
            None => Box::new(self.index.rows().map(|row| Ok(row?))),
        }
    }
}

fn format_named(name: &str) -> Result<Format> {
    let writable = |name: &str| {
        name.parse()
            .ok()
            .filter(|&it: &Format| it.layout().is_some() || matches!(it, Format::Parquet | Format::Jsonl))
    };
    let names: Vec<_> = Format::names().filter(|name| writable(name).is_some()).collect();
    writable(name).with_context(|| format!("the formats are {}", names.join(", ")))
}

fn format_of(path: &Path) -> Result<Format> {
    format_named(&path.extension().unwrap_or_default().to_string_lossy())
        .with_context(|| format!("cannot tell the format of {}; give --format", path.display()))
}
