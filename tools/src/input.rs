//! The options for the files that the command reads. `annfile_import` does the reading.

use std::path::{Path, PathBuf};

use annfile::{FieldType, IdKind, Index, Metric};
use annfile_import::{Feed, Format, Input, Options, Purpose, Target};
use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::HumanBytes;

use crate::output;

const MAX_QUERY_BYTES: usize = 1 << 30;

/// For any file of vectors.
#[derive(clap::Args)]
#[command(next_help_heading = "Input options")]
pub struct InputOptions {
    /// The format of the vectors [default: from the extension or the first bytes]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Format::names()).try_map(|name| name.parse::<Format>()))]
    format: Option<Format>,
    /// The column or array of the vectors; A,B,C or FIRST..LAST or PREFIX* for one column a dimension
    /// [default: `vector`, or the only one that fits]
    #[arg(long, value_name = "NAME")]
    vector_column: Option<String>,
    /// What the 2-byte values of a .npy file are, as NumPy has no name for this type
    #[arg(long, value_name = "TYPE", value_parser = ["bf16"])]
    element: Option<String>,
    /// The first row of a CSV, TSV or --ids file is a header [default: found from the rows]
    #[arg(long, overrides_with = "no_header")]
    header: bool,
    /// That first row is data
    #[arg(long)]
    no_header: bool,
    /// What separates the cells of a CSV file: one character, or `tab` [default: found from the rows]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// Pass over these columns; @0 is the first
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    skip_columns: Vec<String>,
}

impl InputOptions {
    fn options(&self, purpose: Purpose, index: Option<&Index>) -> Options {
        Options {
            purpose,
            format: self.format,
            vector_column: self.vector_column.clone(),
            bf16: self.element.is_some(),
            header: (self.header || self.no_header).then_some(self.header),
            delimiter: self.delimiter,
            skip_columns: self.skip_columns.clone(),
            target: index.map(Target::of),
            metric: index.map(Index::metric),
            ..Options::default()
        }
    }

    pub fn open_queries(&self, path: &Path, index: &Index) -> Result<Input> {
        Input::open(path, &self.options(Purpose::Queries, Some(index)))
            .inspect(|input| say_notes(input.notes()))
    }

    /// The queries and the file of their `fields`, each with those of `columns` that it has.
    pub fn open_queries_with(
        &self,
        path: &Path,
        fields: Option<&Path>,
        columns: &[String],
        index: &Index,
    ) -> Result<(Input, Option<Input>)> {
        let options = Options {
            columns: Some(columns.to_vec()),
            ids_elsewhere: columns.iter().any(|name| name.eq_ignore_ascii_case("id")),
            // The queries' ids need not be of the index's kind.
            id_kind: Some(IdKind::Text),
            ..self.options(Purpose::Vectors, Some(index))
        };
        let queries = Input::open(path, &options)?;
        let companion = queries.companion_options(Purpose::Fields, &options, queries.found().expected_rows);
        let fields = fields.map(|path| Input::open(path, &companion)).transpose()?;
        say_notes(queries.notes().chain(fields.iter().flat_map(Input::notes)));
        Ok((queries, fields))
    }

    /// For work that needs all queries in memory. They are the one batch of the result.
    pub fn read_all_queries(&self, path: &Path, index: &Index) -> Result<Input> {
        let mut input = self.open_queries(path, index)?;
        let max_rows = input.rows_in(MAX_QUERY_BYTES);
        let rows = input.read(max_rows + 1)?;
        ensure!(rows > 0, "{}: there are no queries in it", input.name());
        ensure!(
            rows <= max_rows,
            "{}: the queries take more than {}; a sample of a few thousand is enough",
            input.name(),
            HumanBytes(MAX_QUERY_BYTES as u64)
        );
        Ok(input)
    }

    /// For work on vectors that are in no index. They are the one batch of the result, whose only column,
    /// if there is one, is `label_column`.
    pub fn read_all(&self, path: &Path, label_column: Option<&str>, metric: Option<Metric>) -> Result<Input> {
        let options = Options {
            metric,
            columns: Some(label_column.into_iter().map(str::to_owned).collect()),
            ids_elsewhere: label_column.is_some_and(|name| name.eq_ignore_ascii_case("id")),
            ..self.options(Purpose::Vectors, None)
        };
        let mut input = Input::open(path, &options)?;
        say_notes(input.notes());
        if let Some(name) = label_column {
            ensure!(
                !input.found().fields.is_empty(),
                "{}: it has no column {name:?} for the labels",
                input.name()
            );
        }
        ensure!(input.read(usize::MAX)? > 0, "{}: there are no vectors in it", input.name());
        Ok(input)
    }
}

/// For the rows that go into an index.
#[derive(clap::Args)]
#[command(next_help_heading = "Ids and fields")]
pub struct RowOptions {
    /// The rows' ids: one a line, a 1-D array, or a table's `id` column
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// The column of the ids; @0 is the first [default: `id`; without one, the rows are numbered]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// Number the rows, and keep a column named `id` as a field
    #[arg(long, conflicts_with_all = ["ids", "id_column", "id_kind"])]
    number_rows: bool,
    /// Read the ids as `number` or `text` [default: as the index or the file has them]
    #[arg(long, value_name = "KIND")]
    id_kind: Option<IdKind>,
    /// A table with a row of fields for each vector, in the same order
    #[arg(long, value_name = "FILE")]
    fields: Option<PathBuf>,
    /// A binary code for each vector, made elsewhere: packed bytes, or a matrix or lines of bits
    #[arg(long, value_name = "FILE")]
    codes: Option<PathBuf>,
    /// Keep only these columns as fields; '' keeps none [default: all but the ids and vectors]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Read a column as integer, float, boolean, text, timestamp or list; may be repeated
    #[arg(long = "type", value_name = "NAME=TYPE", value_parser = typed_name)]
    types: Vec<(String, FieldType)>,
    #[command(flatten)]
    input: InputOptions,
}

impl RowOptions {
    /// The rows are for the file at `path`, which is `index` unless it is to be new. Says what was found.
    /// `metric` is that which is asked of a new index.
    pub fn open(
        &self,
        inputs: &[PathBuf],
        path: &Path,
        index: Option<&Index>,
        metric: Option<Metric>,
    ) -> Result<Feed> {
        let read_paths: Vec<&Path> = inputs
            .iter()
            .chain(&self.ids)
            .chain(&self.fields)
            .chain(&self.codes)
            .map(PathBuf::as_path)
            .collect();
        output::check_index_output(path, &read_paths)?;
        if let Some((asked, kind)) =
            self.id_kind.zip(index.and_then(Index::id_kind)).filter(|(asked, kind)| asked != kind)
        {
            bail!("--id-kind is {asked}, but the ids of {} are of the kind {kind}", path.display());
        }
        let options = Options {
            id_column: self.id_column.clone(),
            ids_elsewhere: self.number_rows,
            id_kind: self.id_kind,
            columns: self
                .columns
                .as_ref()
                .map(|names| names.iter().filter(|name| !name.is_empty()).cloned().collect()),
            types: self.types.clone(),
            metric: index.map(Index::metric).or(metric),
            scratch_folder: Some(output::folder_of(path).to_owned()),
            ..self.input.options(Purpose::Vectors, index)
        };
        let mut feed =
            Feed::open(inputs, self.ids.as_deref(), self.fields.as_deref(), self.codes.as_deref(), &options)?;
        feed.describe().iter().for_each(|line| output::say(line));
        say_notes(feed.take_notes());
        Ok(feed)
    }
}

/// A list of ids for the file at `index_path`, in that index's kind.
pub fn open_ids(path: &Path, index: &Index, index_path: &Path) -> Result<Input> {
    let scratch_folder = Some(output::folder_of(index_path).to_owned());
    let options = Options {
        purpose: Purpose::Ids,
        target: Some(Target::of(index)),
        scratch_folder,
        ..Options::default()
    };
    Input::open(path, &options)
}

/// Sizes the pool on which text is parsed and queries are answered. Call it before the first file is read.
pub fn limit_threads(count: Option<usize>) -> Result<()> {
    let limit = |count| rayon::ThreadPoolBuilder::new().num_threads(count).build_global();
    count.map_or(Ok(()), limit).context("cannot start the threads")
}

pub fn say_notes(notes: impl IntoIterator<Item = String>) {
    notes.into_iter().for_each(|note| output::say(&format!("note: {note}")));
}

pub fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => bail!("it must be `tab`, or one ASCII character other than a quote"),
    }
}

fn typed_name(text: &str) -> Result<(String, FieldType)> {
    let (name, field_type) = text.rsplit_once('=').context("it must be such as zip=text")?;
    Ok((name.to_owned(), field_type.parse()?))
}
