//! Records with named columns: JSON Lines and CSV.

use anyhow::{Context, Result, anyhow, ensure};

use super::{Content, Place, Post, StreamOptions, TEXT_COLUMN};
use crate::columns::find_column;
use crate::text::blocks::Block;
use crate::text::csv::records::{Record, Records};
use crate::text::csv::separator;
use crate::text::json::members::{Member, members};
use crate::text::{in_cell, numbers, utf8};
use crate::wording::quoted;
use crate::{Options, Purpose, counted, some_of};

const VECTOR_COLUMN: &str = "vector";
const MOST_TITLES: usize = 20;

/// The names of the columns that are read.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    text: &'a str,
    /// With one, the text is only shown, and may be missing.
    vector: Option<&'a str>,
    label: Option<&'a str>,
}

/// The places of those columns, and whether the document is the vector.
struct Places {
    text: Option<usize>,
    vector: Option<usize>,
    label: Option<usize>,
}

impl<'a> Wanted<'a> {
    /// Where no option decides, embeddings go before text.
    fn among(names: &[&str], options: &'a StreamOptions) -> (Self, Option<String>) {
        let has = |name| find_column(names.iter().copied(), name).is_some();
        let is_found = options.text_column.is_none() && options.vector_column.is_none() && has(VECTOR_COLUMN);
        let wanted = Wanted {
            text: options.text_column.as_deref().unwrap_or(TEXT_COLUMN),
            vector: options.vector_column.as_deref().or(is_found.then_some(VECTOR_COLUMN)),
            label: options.label_column.as_deref(),
        };
        let note = "the column \"vector\" is compared; --text-column text compares the texts";
        (wanted, (is_found && has(TEXT_COLUMN)).then(|| note.into()))
    }

    fn places(&self, names: &[&str], line: u64) -> Result<Places> {
        let find = |name| find_column(names.iter().copied(), name);
        let require = |name, option| find(name).with_context(|| missing(name, option, names, line));
        let vector = self.vector.map(|name| require(name, "--vector-column")).transpose()?;
        let require_text = || {
            require(self.text, "--text-column")
                .map_err(|error| anyhow!("{error}; dense embeddings need --vector-column"))
        };
        let text = if vector.is_some() { find(self.text) } else { Some(require_text()?) };
        Ok(Places { text, vector, label: self.label.and_then(find) })
    }

    fn content(&self, vector: Option<&[u8]>, line: u64) -> Result<Content> {
        let Some((list, name)) = vector.zip(self.vector) else { return Ok(Content::Text) };
        let mut values = Vec::new();
        numbers::push_list(list, &mut values).map_err(in_cell(line, name))?;
        Ok(Content::Embedding(values))
    }
}

fn missing(name: &str, option: &str, names: &[&str], line: u64) -> String {
    let all = if names.is_empty() { "none".into() } else { some_of(names.iter().map(|name| quoted(name))) };
    format!("line {line}: it has no column {} for {option}; its columns are {all}", quoted(name))
}

pub struct JsonLines<'a> {
    options: &'a StreamOptions,
    /// The first good record settles them.
    wanted: Option<Wanted<'a>>,
    member_options: Options,
}

impl<'a> JsonLines<'a> {
    pub fn new(options: &'a StreamOptions) -> Self {
        JsonLines { options, wanted: None, member_options: Options::default() }
    }

    pub fn parse(&mut self, line: u64, bytes: &[u8], notes: &mut Vec<String>) -> Result<Post> {
        let record = utf8(bytes.trim_ascii()).map_err(|cause| anyhow!("line {line}: {cause}"))?;
        ensure!(
            !record
                .strip_prefix('[')
                .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{')),
            "line {line}: an array of records is not JSON Lines; `jq -c '.[]'` puts one on each line"
        );
        let members = members(record, line, &self.member_options)?;
        let names: Vec<&str> = members.iter().map(|member| &*member.name).collect();
        let (wanted, note) = self.wanted.map_or_else(|| Wanted::among(&names, self.options), |it| (it, None));
        let places = wanted.places(&names, line)?;
        let cell = |place: Option<usize>| {
            let member =
                place.map(|place| &members[place]).filter(|member| !matches!(member.json, "null" | "NaN"));
            let text = |member: &Member| member.text().map(String::from).map_err(in_cell(line, &member.name));
            member.map(text).transpose()
        };
        let list = places.vector.map(|_| cell(places.vector).map(Option::unwrap_or_default)).transpose()?;
        let content = wanted.content(list.as_deref().map(str::as_bytes), line)?;
        let text = places.text.map(|_| cell(places.text).map(Option::unwrap_or_default)).transpose()?;
        let post = Post::new(Place::Line(line), content, text, cell(places.label)?.as_deref());
        self.wanted = Some(wanted);
        notes.extend(note);
        Ok(post)
    }
}

pub struct Csv<'a> {
    options: &'a StreamOptions,
    usual_separator: u8,
    separator: Option<u8>,
    header: Option<Header<'a>>,
    /// The lines that may be titles above a header, each with why it is none itself.
    titles: Vec<(u64, anyhow::Error)>,
    /// It is kept between records, as making one takes longer than reading one.
    idle: Option<Records<'static>>,
    record: Record,
}

struct Header<'a> {
    wanted: Wanted<'a>,
    places: Places,
    width: usize,
}

impl<'a> Csv<'a> {
    pub fn new(usual_separator: u8, options: &'a StreamOptions) -> Self {
        let separator = options.delimiter;
        Csv {
            options,
            usual_separator,
            separator,
            header: None,
            titles: Vec::new(),
            idle: None,
            record: Record::default(),
        }
    }

    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    /// Takes the header, or a title or a line such as `sep=;` above it. It returns the separator, once that is known.
    pub fn take_top(&mut self, line: u64, bytes: &[u8], notes: &mut Vec<String>) -> Result<Option<u8>> {
        let refusal = match self.take_header(line, bytes, notes) {
            Ok(separator) => return Ok(Some(separator)),
            Err(refusal) => refusal,
        };
        let filled = self.record.cells().filter(|cell| !cell.is_empty()).count();
        // A title may have commas, but then also spaces after them.
        let is_prose = !bytes
            .array_windows()
            .any(|[first, next]| separator::SEPARATORS.contains(first) && next.is_ascii_alphanumeric());
        let may_be_title = filled <= 1 || is_prose || bytes.starts_with(b"#");
        if !may_be_title {
            return Err(refusal);
        }
        self.titles.push((line, refusal));
        if self.titles.len() > MOST_TITLES { self.check_end().map(|()| None) } else { Ok(None) }
    }

    /// Fails if no header has followed what might have been titles.
    pub fn check_end(&mut self) -> Result<()> {
        self.titles.drain(..).next().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    fn take_header(&mut self, line: u64, bytes: &[u8], notes: &mut Vec<String>) -> Result<u8> {
        let block = Block { text: bytes.into(), first_line: line, is_last: true };
        if let Some((stated, _)) = separator::stated(&block) {
            return Ok(*self.separator.get_or_insert(stated));
        }
        let detect = || separator::detect(&block, self.usual_separator, Purpose::Fields);
        let separator = self.separator.unwrap_or_else(detect);
        self.idle = Some(Records::new(&block, separator).with_text(&[], line));
        self.split(line, bytes)?;
        let names = self.record.cells().map(utf8).collect::<Result<Vec<_>>>();
        let names = names.map_err(|cause| anyhow!("line {line}: {cause}"))?;
        let (wanted, note) = Wanted::among(&names, self.options);
        let places = wanted.places(&names, line)?;
        if let Some(name) = wanted.label {
            ensure!(places.label.is_some(), missing(name, "--label", &names, line));
        }
        self.header = Some(Header { wanted, places, width: names.len() });
        notes.extend(self.titles.drain(..).map(|(line, _)| format!("line {line} is passed over as a title")));
        notes.extend(note);
        Ok(separator)
    }

    fn split(&mut self, line: u64, bytes: &[u8]) -> Result<()> {
        let mut records = self.idle.take().expect("the header has made it").with_text(bytes, line);
        let outcome = records.read(&mut self.record);
        self.idle = Some(records.with_text(&[], line));
        outcome?;
        ensure!(self.record.end == bytes.len(), "line {line}: it has a carriage return outside quotes");
        Ok(())
    }

    pub fn parse(&mut self, line: u64, bytes: &[u8]) -> Result<Option<Post>> {
        self.split(line, bytes)?;
        let (record, Some(Header { wanted, places, width })) = (&self.record, &self.header) else {
            return Ok(None);
        };
        // That is how spreadsheets save an empty row.
        if record.width() > 1 && record.extent() == 0 {
            return Ok(None);
        }
        ensure!(
            (record.extent()..=record.width()).contains(width),
            "line {line}: it has {}, but the header has {width}",
            counted(record.width() as u64, "cell")
        );
        let cell = |place: Option<usize>, name: &str| {
            place.map(|place| utf8(record.cell(place)).map_err(in_cell(line, name))).transpose()
        };
        let content = wanted.content(places.vector.map(|place| record.cell(place)), line)?;
        let (text, label) =
            (cell(places.text, wanted.text)?, cell(places.label, wanted.label.unwrap_or_default())?);
        Ok(Some(Post::new(Place::Line(line), content, text.map(str::to_owned), label)))
    }
}
