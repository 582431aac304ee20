//! Tables and data frames, through the Arrow C stream interface and the reader that the command has for Arrow files.
#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError};

use annfile::{Element, Vectors};
use annfile_import::{Input, Options, Purpose, Reader, Rows, Target, read_record_batches};
use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::failure::{Failure, Result, invalid};
use crate::snapshot::Snapshot;

const BATCH_BYTES: usize = 32 << 20;
const MOST_BATCH_ROWS: usize = 1 << 16;

/// The reader's messages name the command's options.
const KEYWORDS: [(&str, &str); 7] = [
    ("--id-column", "Table's id_column"),
    ("--id-kind text", "Table's id_kind=\"text\""),
    ("--number-rows", "Table's id_column=False"),
    ("--vector-column", "Table's vector_column"),
    ("--skip-columns", "Table's skip_columns"),
    ("--columns", "Table's columns"),
    ("--type", "Table's types"),
];

fn refusal(error: anyhow::Error) -> Failure {
    invalid(
        KEYWORDS.iter().fold(format!("{error:#}"), |text, (option, keyword)| text.replace(option, keyword)),
    )
}

#[derive(FromPyObject)]
struct Choices {
    id_column: Option<String>,
    ids_elsewhere: bool,
    id_kind: Option<String>,
    vector_column: Option<String>,
    columns: Option<Vec<String>>,
    skip_columns: Vec<String>,
    types: Vec<(String, String)>,
    metric: Option<String>,
    target: Option<Py<Snapshot>>,
}

impl Choices {
    fn options(self, purpose: Purpose) -> Result<Options> {
        let typed = |(name, field_type): (String, String)| Ok((name, field_type.parse()?));
        Ok(Options {
            purpose,
            id_column: self.id_column,
            ids_elsewhere: self.ids_elsewhere,
            id_kind: self.id_kind.map(|kind| kind.parse()).transpose()?,
            vector_column: self.vector_column,
            columns: self.columns,
            skip_columns: self.skip_columns,
            types: self.types.into_iter().map(typed).collect::<Result<_>>()?,
            metric: self.metric.map(|metric| metric.parse()).transpose()?,
            target: self.target.map(|index| index.get().index()).transpose()?.as_ref().map(Target::of),
            ..Options::default()
        })
    }
}

#[pyclass(module = "annfile._annfile")]
pub struct Table {
    /// The lock is only there to make it `Sync`.
    input: Mutex<Input<dyn Reader + Send>>,
    #[pyo3(get)]
    id_column: Option<String>,
    #[pyo3(get)]
    field_names: Vec<String>,
    #[pyo3(get)]
    unmet_skip: Option<String>,
}

#[pymethods]
impl Table {
    /// `role` is "vectors", "fields" or "queries".
    #[new]
    fn new(capsule: &Bound<PyCapsule>, role: &str, choices: Choices) -> Result<Table> {
        let options = choices.options(match role {
            "fields" => Purpose::Fields,
            "queries" => Purpose::Queries,
            _ => Purpose::Vectors,
        })?;
        let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: By Arrow's PyCapsule interface, a capsule of this name holds an `ArrowArrayStream`, which
        // its consumer may move out. That leaves it marked as released for the capsule's destructor.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let name = format!("the table of {role}");
        // A producer may have threads of its own that need the GIL.
        let open = || {
            let batches = RecordBatchStreamReader::try_new(stream)?;
            read_record_batches(&name, &batches.schema(), batches.map(|batch| Ok(batch?)), &options)
        };
        let input = capsule.py().detach(open).map_err(refusal)?;
        Ok(Table {
            id_column: input.found().ids.as_ref().map(|ids| ids.column.clone()),
            field_names: input.found().fields.iter().map(|field| field.name.clone()).collect(),
            unmet_skip: options.unmet_skip().cloned(),
            input: Mutex::new(input),
        })
    }

    /// The next `rows` rows, or a batch of a handy size. There are fewer only at the end.
    fn read(&mut self, py: Python, rows: Option<usize>) -> Result<TableRows> {
        let input = self.input.get_mut().unwrap_or_else(PoisonError::into_inner);
        let rows = rows.unwrap_or_else(|| input.rows_in(BATCH_BYTES).min(MOST_BATCH_ROWS));
        py.detach(|| input.read(rows)).map_err(refusal)?;
        Ok(TableRows { rows: input.take_rows(), element: input.found().element, dim: input.found().dim })
    }
}

/// Some rows of a table. They serve as vectors, as ids and as fields.
#[pyclass(frozen, module = "annfile._annfile")]
pub struct TableRows {
    pub rows: Rows,
    element: Element,
    dim: usize,
}

impl TableRows {
    pub fn vectors(&self) -> annfile::Result<Vectors<'_>> {
        self.rows.as_vectors(self.element, self.dim)
    }
}

#[pymethods]
impl TableRows {
    fn __len__(&self) -> usize {
        self.rows.count
    }
}
