//! The inputs' rows together with the ids, fields and codes of other files, as a build or a transaction takes them.

use std::path::{Path, PathBuf};

use annfile::{Batch, Element, Error, Id};
use anyhow::{Result, anyhow, bail, ensure};

use crate::joined::Inputs;
use crate::options::same_name;
use crate::places::{Places, locate_bad_value};
use crate::wording::{counted, quoted, some_of};
use crate::{
    BATCH_ROWS, Codes, Format, FoundField, FoundIds, Input, Options, Purpose, check_stdin_used_once,
};

pub struct Feed {
    inputs: Inputs,
    ids_file: Option<Input>,
    fields_file: Option<Input>,
    codes: Option<Codes>,
    /// Whether the index has decided the kind of ids already.
    id_kind_is_known: bool,
}

impl Feed {
    /// `ids`, `fields` and `codes` are files with one row for each vector of all `inputs`.
    pub fn open(
        inputs: &[PathBuf],
        ids: Option<&Path>,
        fields: Option<&Path>,
        codes: Option<&Path>,
        options: &Options,
    ) -> Result<Feed> {
        check_stdin_used_once(
            &inputs.iter().map(PathBuf::as_path).chain(ids).chain(fields).chain(codes).collect::<Vec<_>>(),
        )?;
        let shared = Options {
            id_column: options.id_column.clone().filter(|_| ids.is_none()),
            ids_elsewhere: options.ids_elsewhere || ids.is_some(),
            has_companion: fields.is_some(),
            ..options.clone()
        };
        let inputs = Inputs::open(inputs, shared.clone())?;
        let open = |path: Option<&Path>, purpose, base: &Options| {
            let options = inputs.current.companion_options(purpose, base, inputs.expected_rows);
            path.map(|path| Input::open(path, &options)).transpose()
        };
        let feed = Feed {
            ids_file: open(ids, Purpose::Ids, options)?,
            fields_file: open(fields, Purpose::Fields, &shared)?,
            codes: codes
                .map(|path| Codes::open_with_scratch(path, options.scratch_folder.as_deref()))
                .transpose()?,
            inputs,
            id_kind_is_known: options.target.as_ref().is_some_and(|target| target.id_kind.is_some()),
        };
        feed.check_names(options).map(|()| feed)
    }

    /// Every column that the options name must be in some file, and no field in two.
    fn check_names(&self, options: &Options) -> Result<()> {
        let name = self.inputs.current.name();
        if let (Some(column), None) = (&options.id_column, self.ids()) {
            bail!("{name}: it has no column {} for --id-column", quoted(column));
        }
        let columns = options.columns.iter().flatten().map(|column| (column, "--columns"));
        for (column, option) in columns.chain(options.types.iter().map(|(column, _)| (column, "--type"))) {
            let is_field = self.fields().any(|field| same_name(&field.name, column));
            let is_id = self.ids().is_some_and(|ids| same_name(&ids.column, column));
            ensure!(
                !is_id || is_field || option == "--columns",
                "--type is for fields; give --id-kind for the ids"
            );
            let is_place = column.strip_prefix('@').is_some_and(|place| place.parse::<usize>().is_ok());
            ensure!(
                !is_place || is_field || option == "--columns",
                "--type takes the name of a column, and not a place such as {column}"
            );
            ensure!(
                is_field || is_id || is_place || self.inputs.found().vector_column == Some(quoted(column)),
                "{name}: it has no column {} for {option} that could be a field",
                quoted(column)
            );
        }
        let Some(file) = &self.fields_file else { return Ok(()) };
        for field in &file.found().fields {
            ensure!(
                !self.inputs.found().fields.iter().any(|own| same_name(&own.name, &field.name)),
                "{} and {name} both have a column {}; leave it out with --skip-columns, or rename one",
                file.name(),
                quoted(&field.name)
            );
        }
        Ok(())
    }

    /// That of sparse vectors may grow from batch to batch.
    pub fn dim(&self) -> usize {
        self.inputs.found().dim
    }

    pub fn element(&self) -> Element {
        self.inputs.found().element
    }

    /// The size of each row's given code, if there are any.
    pub fn code_bytes(&self) -> Option<usize> {
        self.codes.as_ref().map(Codes::code_bytes)
    }

    pub fn expected_rows(&self) -> Option<u64> {
        self.inputs.expected_rows
    }

    /// The metric that the inputs say their vectors are for, in their own word.
    pub fn metric(&self) -> Option<&str> {
        self.inputs.found().metric.as_deref()
    }

    /// None where the rows are to be numbered.
    pub fn ids(&self) -> Option<&FoundIds> {
        self.id_file().map_or(self.inputs.found(), Input::found).ids.as_ref()
    }

    pub fn fields(&self) -> impl Iterator<Item = &FoundField> {
        self.inputs.found().fields.iter().chain(self.fields_file.iter().flat_map(|file| &file.found().fields))
    }

    /// The file that gives the ids, unless the inputs do or nothing does.
    fn id_file(&self) -> Option<&Input> {
        let gives_ids = |file: &&Input| file.found().ids.is_some() && self.inputs.found().ids.is_none();
        self.ids_file.as_ref().or(self.fields_file.as_ref().filter(gives_ids))
    }

    /// Lines that tell the user which columns were found. Bare vectors need none.
    pub fn describe(&self) -> Vec<String> {
        let found = self.inputs.found();
        let fields: Vec<String> = (self.fields())
            .map(|field| {
                format!(
                    "{} ({})",
                    quoted(&field.name),
                    field.field_type.map_or("empty", |known| known.name())
                )
            })
            .collect();
        let has_news = self.ids().is_some_and(|ids| !ids.column.is_empty() || !self.id_kind_is_known);
        if found.vector_column.is_none() && fields.is_empty() && !has_news {
            return Vec::new();
        }
        let rows = self.expected_rows().map_or(String::new(), |rows| format!("{} of ", counted(rows, "row")));
        let from = found.vector_column.as_ref().map_or(String::new(), |column| format!(", from {column}"));
        let ids = self.ids().map_or("none, so the rows are numbered".to_owned(), |ids| {
            let column = Some(&ids.column).filter(|column| !column.is_empty()).map(|column| quoted(column));
            let origin: Vec<String> =
                column.into_iter().chain(self.id_file().map(|file| file.name().to_owned())).collect();
            format!(
                "{}, from {}",
                ids.kind,
                if origin.is_empty() { "the rows' names".to_owned() } else { origin.join(" of ") }
            )
        });
        let values = match found.element {
            Element::Sparse => "sparse values".to_owned(),
            element => format!("dimension {} ({element})", found.dim),
        };
        vec![
            format!("vectors: {rows}{values}{from}"),
            format!("ids:     {ids}"),
            format!(
                "fields:  {}",
                if fields.is_empty() { "none".to_owned() } else { some_of(fields.iter()) }
            ),
        ]
    }

    /// What the user should know of how the files were taken, and has not been given yet. Later inputs add
    /// theirs as they are poured.
    pub fn take_notes(&mut self) -> Vec<String> {
        let mut notes = std::mem::take(&mut self.inputs.notes);
        let others = self.ids_file.iter().chain(&self.fields_file);
        notes.extend(others.filter(|file| file.places.rows == 0).flat_map(Input::notes));
        notes
    }

    /// Hands each batch and its ids to `take`, tells `progress` the rows so far, and returns their number.
    pub fn pour(
        &mut self,
        mut progress: impl FnMut(u64),
        mut take: impl FnMut(Batch, Option<&[Id]>) -> annfile::Result<()>,
    ) -> Result<u64> {
        let mut total = 0;
        while let rows @ 1.. = self.inputs.read()? {
            let mut is_complete = true;
            for file in self.ids_file.iter_mut().chain(&mut self.fields_file) {
                is_complete &= file.read(rows)? == rows;
            }
            if let Some(codes) = &mut self.codes {
                is_complete &= codes.advance(rows)?;
            }
            // Once another file runs out, the rows are only counted, for the message below.
            if is_complete {
                if let Some(file) = &mut self.fields_file {
                    self.inputs.current.rows.columns.append(&mut file.rows.columns);
                    file.check_same_ids(&self.inputs.current)?;
                }
                let current = &self.inputs.current;
                let ids = self.ids().map(|_| self.id_file().unwrap_or(current).ids());
                let batch = current.vectors()?.with_fields(current.columns());
                take(self.codes.as_ref().map_or(batch, |codes| batch.with_codes(codes.last())), ids)
                    .map_err(|error| self.locate(error))?;
            }
            total += rows as u64;
            progress(total);
        }
        self.ids_file.iter_mut().try_for_each(|file| check_count(file, "id", total))?;
        self.fields_file.iter_mut().try_for_each(|file| check_count(file, "row", total))?;
        self.codes.iter_mut().try_for_each(Codes::finish)?;
        // The column that was meant would else be stored, against the user's word.
        if let Some(name) = self.inputs.options.unmet_skip() {
            bail!("no input has a column {} for --skip-columns", quoted(name));
        }
        Ok(total)
    }

    fn input_place(&self, row: u64) -> String {
        let (places, row) = self.inputs.place(row);
        places.of(row)
    }

    fn id_place(&self, row: u64) -> (&Places, u64) {
        self.id_file().map_or_else(|| self.inputs.place(row), |file| (&file.places, row))
    }

    /// Restates a library error, such as one of the commit, with the user's files, rows and lines.
    pub fn locate(&self, error: Error) -> anyhow::Error {
        let id_place = |row| {
            let (places, row) = self.id_place(row);
            places.of(row)
        };
        match error {
            Error::RepeatedId { id, first_row, second_row, .. } => {
                let (first, row) = self.id_place(first_row);
                let same_file = std::ptr::eq(first, self.id_place(second_row).0);
                let earlier = if same_file { first.within(row) } else { first.of(row) };
                anyhow!("{}: id {id:#} is repeated from {earlier}", id_place(second_row))
            }
            Error::IdExists { id, row, .. } => {
                anyhow!(
                    "{}: id {id:#} is already in the index; pass --upsert to replace its row",
                    id_place(row)
                )
            }
            Error::BadId { row, problem, .. } => anyhow!("{}: {problem}", id_place(row)),
            Error::BadField { row, field, problem, .. } => {
                let has_it =
                    |file: &&Input| file.found().fields.iter().any(|own| same_name(&own.name, &field));
                let file = self.fields_file.as_ref().filter(has_it);
                let place = file.map_or_else(|| self.input_place(row), |file| file.places.of(row));
                let name = quoted(&field);
                anyhow!("{place}, column {name}: {problem}; see --type {name}=TYPE and --skip-columns")
            }
            error => locate_bad_value(error.into(), |row| self.input_place(row)),
        }
    }
}

/// Reads to the end, and checks that there was one id or row for each vector.
fn check_count(file: &mut Input, noun: &str, vectors: u64) -> Result<()> {
    while file.read(BATCH_ROWS)? > 0 {}
    let count = file.places.rows;
    if count == vectors {
        return Ok(());
    }
    let hint = match (file.format, file.places.line_of(0)) {
        (None, Some(line)) if count == vectors + 1 => {
            Some(format!("if line {line} is a header, remove it or give --header"))
        }
        (None, _) => file.found().notes.last().map(|note| format!("{note}; see --id-kind and --no-header")),
        _ if count.abs_diff(vectors) == 1 && matches!(file.format, Some(Format::Csv | Format::Tsv)) => {
            Some("--header and --no-header settle whether its first row is data".to_owned())
        }
        _ => None,
    };
    bail!(
        "{}: it holds {} for {} of vectors{}",
        file.name(),
        counted(count, noun),
        counted(vectors, "row"),
        hint.map_or(String::new(), |hint| format!("; {hint}"))
    )
}
