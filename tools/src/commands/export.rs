//! `annfile export`: streams the rows of an index, their codes or their neighbours to a file, in the order of their ids.

use std::io::Write;
use std::path::{Path, PathBuf};

use annfile::{Element, Field, Graph, Id, Index, Row};
use annfile_import::{Format, SVMLIGHT_FIELDS};
use anyhow::{Context, Result, ensure};

use super::choosing::FilterOptions;
use crate::options;
use crate::output::{self, CodeWriter, Destination, GraphWriter, IdWriter, Progress, RowWriter, counted};

/// Rows between two reports of progress.
const PROGRESS_ROWS: u64 = 1024;

const USUAL_NEIGHBOURS: usize = 10;

const AFTER_HELP: &str = "\
Examples:
  annfile export papers.ann -o papers.parquet
  annfile export vectors.ann -o vectors.npy --ids ids.txt
  annfile export papers.ann --where \"year >= 2020\" -o - --format jsonl | gzip > recent.jsonl.gz
  annfile export vectors.ann --graph -k 20 -o neighbours.npy

Formats:
  dense vectors   parquet, jsonl, npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, ibin
  sparse vectors  parquet, jsonl, npz (SciPy's CSR), svmlight
  --codes         jsonl, npy, bvecs, u8bin
  --graph         jsonl, tsv, npy, ivecs, ibin, npz (SciPy's CSR of distances)

Only parquet and jsonl hold the vectors with their ids and all fields.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The index to read
    #[arg(value_name = "FILE")]
    index: PathBuf,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// One of the formats below [default: from the extension]
    #[arg(long, value_parser = format_named)]
    format: Option<Format>,
    /// Write the ids to this file, one a line or as a 1-D .npy
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Write each row's hash code, as packed bytes, in place of its vector
    #[arg(long)]
    codes: bool,
    /// Write each row's nearest other rows in place of its vector
    #[arg(long, conflicts_with_all = ["codes", "filter"])]
    graph: bool,
    /// Neighbours for each row [default: the degree of a stored kNN graph, or 10]
    #[arg(short, requires = "graph", value_parser = options::positive)]
    k: Option<usize>,
    #[command(flatten)]
    filter: FilterOptions,
}

/// What is written of each row.
#[derive(Clone, Copy)]
enum Content {
    Dense,
    Sparse,
    Codes,
    Graph,
}

impl Content {
    const ALL: [Content; 4] = [Content::Dense, Content::Sparse, Content::Codes, Content::Graph];

    fn of(args: &Args, index: &Index) -> Content {
        match index.element() {
            _ if args.codes => Content::Codes,
            _ if args.graph => Content::Graph,
            Element::Sparse => Content::Sparse,
            _ => Content::Dense,
        }
    }

    fn fits(self, format: Format) -> bool {
        use Format::*;
        match self {
            Content::Dense => format.layout().is_some() || matches!(format, Parquet | Jsonl),
            Content::Sparse => matches!(format, Npz | Svmlight | Parquet | Jsonl),
            Content::Codes => matches!(format, Npy | Bvecs | U8bin | Jsonl),
            Content::Graph => matches!(format, Npy | Ivecs | Ibin | Npz | Tsv | Jsonl),
        }
    }

    fn check(self, format: Format) -> Result<()> {
        let cause = match self {
            Content::Sparse if format.layout().is_some() => {
                "the vectors are sparse, and would have to be made dense for"
            }
            Content::Sparse => "sparse vectors cannot be written as",
            Content::Dense => "dense vectors cannot be written as",
            Content::Codes => "codes cannot be written as",
            Content::Graph => "a graph cannot be written as",
        };
        ensure!(self.fits(format), "{cause} {format}; use one of {}", names_of(|format| self.fits(format)));
        Ok(())
    }
}

pub fn run(args: &Args) -> Result<()> {
    let index = Index::open(&args.index)?;
    let mut out = Destination::create(&args.output, &[&args.index])?;
    let format = args.format.map_or_else(|| format_of(&args.output), Ok)?;
    let content = Content::of(args, &index);
    content.check(format)?;
    ensure!(
        !out.is_terminal() || matches!(format, Format::Jsonl | Format::Svmlight | Format::Tsv),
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
    let progress = if output::is_stream(&args.output) { Progress::hidden() } else { Progress::new() };
    let show = |done| progress.show("writing", done, Some(chosen.count()));
    let of = match content {
        Content::Dense | Content::Sparse => write_rows(&chosen, format, &mut out, show).map(|()| ""),
        Content::Codes => write_codes(&chosen, format, &mut out, show).map(|()| "the codes of "),
        Content::Graph => write_graph(&index, args.k, format, &mut out, show).map(|()| "the neighbours of "),
    }?;
    progress.clear();

    // Both outputs are complete before either replaces a file.
    let name = out.name().to_owned();
    out.commit()?;
    ids.map_or(Ok(()), |ids| ids.out.commit())?;
    if !matches!(format, Format::Parquet | Format::Jsonl | Format::Tsv) {
        warn_of_losses(&chosen, content, format, args.ids.is_some())?;
    }
    if index.method().given_code_bytes.is_some() && matches!(content, Content::Dense | Content::Sparse) {
        output::say("warning: the codes that came with the rows are left out; export --codes writes them");
    }
    output::say(&format!("exported {of}{} to {name}", counted(chosen.count(), "row")));
    Ok(())
}

/// Hands each item to `write`, and tells `show` how many there have been.
fn write_each<T>(
    items: impl Iterator<Item = Result<T>>,
    show: impl Fn(u64),
    mut write: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    for (done, item) in (0..).zip(items) {
        write(item?)?;
        if done % PROGRESS_ROWS == 0 {
            show(done);
        }
    }
    Ok(())
}

fn write_rows(chosen: &Chosen, format: Format, out: &mut Destination, show: impl Fn(u64)) -> Result<()> {
    if format == Format::Parquet {
        return annfile_import::write_parquet(chosen.index, || chosen.rows(), out, show);
    }
    let mut writer = RowWriter::new(out, format, chosen.index, chosen.count())?;
    write_each(chosen.rows(), show, |row| writer.write(&row))?;
    writer.finish()
}

fn write_codes(chosen: &Chosen, format: Format, out: &mut Destination, show: impl Fn(u64)) -> Result<()> {
    let code_bytes = chosen.index.codes()?.next().transpose()?.map_or(0, |(_, code)| code.len());
    let mut writer = CodeWriter::new(out, format, chosen.count(), code_bytes)?;
    write_each(chosen.codes()?, show, |(id, code)| writer.write(&id, &code))
}

fn write_graph(
    index: &Index,
    k: Option<usize>,
    format: Format,
    out: &mut Destination,
    show: impl Fn(u64),
) -> Result<()> {
    let method = index.method();
    let is_stored = matches!(method.graph, Some(Graph::Naive | Graph::Fast | Graph::Aknn));
    let k = k.or(method.degree.filter(|_| is_stored)).unwrap_or(USUAL_NEIGHBOURS);
    let mut writer = GraphWriter::new(out, format, index, k)?;
    write_each(index.neighbours(k).map(|row| Ok(row?)), show, |(id, hits)| writer.write(&id, &hits))?;
    writer.finish()
}

/// Says what a format without names for its rows has left behind.
fn warn_of_losses(chosen: &Chosen, content: Content, format: Format, has_ids: bool) -> Result<()> {
    for (number, id) in (0_u64..).zip(chosen.ids()).take_while(|_| !has_ids) {
        if id? != number {
            output::say(&format!(
                "warning: the ids are not the row numbers, and {format} holds none; --ids FILE saves them"
            ));
            break;
        }
    }
    let (kept, other) =
        if format == Format::Svmlight { (&SVMLIGHT_FIELDS[..], "other ") } else { (&[][..], "") };
    let is_lost = |name: &&str| !kept.iter().any(|kept| kept.eq_ignore_ascii_case(name));
    let lost: Vec<&str> = chosen.index.fields().iter().map(Field::name).filter(is_lost).collect();
    if !lost.is_empty() && matches!(content, Content::Dense | Content::Sparse) {
        let names = output::some_of(lost.iter().map(|name| format!("{name:?}")));
        output::say(&format!(
            "warning: {format} holds no {other}fields, so it lacks {names}; parquet and jsonl hold them"
        ));
    }
    Ok(())
}

type Code = (Id, Vec<u8>);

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

    fn codes(&self) -> Result<Box<dyn Iterator<Item = Result<Code>> + '_>> {
        let code_of = |id: &Id| {
            Ok((
                id.clone(),
                self.index.code_of(id)?.with_context(|| format!("id {id:#} matches, but has no code"))?,
            ))
        };
        Ok(match &self.matching {
            Some(ids) => Box::new(ids.iter().map(code_of)),
            None => Box::new(self.index.codes()?.map(|code| Ok(code?))),
        })
    }
}

fn format_named(name: &str) -> Result<Format> {
    let is_written = |format| Content::ALL.iter().any(|content| content.fits(format));
    let format = name.parse().ok().filter(|&format| is_written(format));
    format.with_context(|| format!("the formats are {}", names_of(is_written)))
}

fn format_of(path: &Path) -> Result<Format> {
    format_named(&path.extension().unwrap_or_default().to_string_lossy())
        .with_context(|| format!("cannot tell the format of {}; give --format", path.display()))
}

fn names_of(is_wanted: impl Fn(Format) -> bool) -> String {
    Format::names().filter(|name| name.parse().is_ok_and(&is_wanted)).collect::<Vec<_>>().join(", ")
}
