//! What the user and the index say about how a file is to be read.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use annfile::{Element, Field, FieldType, IdKind, Index, Metric};

use crate::Format;

/// What a file is read for, which settles the shapes that could be taken in two ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Rows for an index: vectors, with ids and fields if there are any.
    #[default]
    Vectors,
    /// Vectors alone. Other columns are passed over.
    Queries,
    /// Ids and fields for the vectors of another file.
    Fields,
    /// A list of ids.
    Ids,
    /// The ids of each query's true neighbours.
    Truth,
    /// A binary code for each vector of another file. Other columns are passed over.
    Codes,
}

/// The index that the rows or queries are for.
#[derive(Clone, Debug)]
pub struct Target {
    pub dim: usize,
    /// It then takes vectors of any dimension.
    pub is_sparse: bool,
    /// None before its first row.
    pub id_kind: Option<IdKind>,
    /// Those whose type is settled.
    pub fields: Vec<Field>,
}

impl Target {
    pub fn of(index: &Index) -> Target {
        // Damage is reported when the rows are added.
        let fields = index.fields().iter().filter(|field| index.has_values(field.name()).unwrap_or(true));
        Target {
            dim: index.dim(),
            is_sparse: index.element() == Element::Sparse,
            id_kind: index.id_kind(),
            fields: fields.cloned().collect(),
        }
    }
}

/// Columns are named in any letter case, or as `@N` by their place from 0.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub purpose: Purpose,
    /// `--format`.
    pub format: Option<Format>,
    /// `--element bf16`: 2-byte values of no stated type, or 16-bit integers, are bfloat16.
    pub bf16: bool,
    /// `--id-column`.
    pub id_column: Option<String>,
    /// `--ids` or `--number-rows`: no column holds the ids, and one named `id` is a field.
    pub ids_elsewhere: bool,
    /// `--fields` is given, so that `id_column` may be in the other file.
    pub has_companion: bool,
    /// For a file of fields, the number of vectors if it is known. It tells rows of nulls from empty rows.
    pub companion_rows: Option<u64>,
    /// `--id-kind`. Readers ask [`Options::settled_id_kind`].
    pub id_kind: Option<IdKind>,
    /// `--vector-column`: one name, or `A,B,C`, `FIRST..LAST` or `PREFIX*` for one column a dimension.
    pub vector_column: Option<String>,
    /// `--columns`: the only ones that become fields.
    pub columns: Option<Vec<String>>,
    /// `--skip-columns`: these are passed over.
    pub skip_columns: Vec<String>,
    /// Those of them that some file has had. All clones share it, so that a misspelt one can be told.
    pub met_skips: Arc<Mutex<HashSet<String>>>,
    /// `--type NAME=TYPE`.
    pub types: Vec<(String, FieldType)>,
    /// The types on which several inputs have agreed. Unlike `types`, they have no say in which columns
    /// are fields.
    pub agreed_types: Vec<(String, FieldType)>,
    /// `--header` or `--no-header`.
    pub header: Option<bool>,
    /// `--delimiter`.
    pub delimiter: Option<u8>,
    pub target: Option<Target>,
    /// That of the index, or `--metric` for a new one.
    pub metric: Option<Metric>,
    /// Where a pipe is copied if it must be read twice or out of order. None is the system's folder.
    pub scratch_folder: Option<PathBuf>,
}

/// Whether two names of columns or fields mean the same.
pub(crate) fn same_name(first: &str, second: &str) -> bool {
    first == second || first.to_lowercase() == second.to_lowercase()
}

/// What to tell of booleans that are not taken for vectors.
pub(crate) const BITS_HINT: &str = "booleans are vectors only for the metrics hamming and jaccard";

impl Options {
    /// With the metric that the file itself names, unless there is one already.
    #[cfg(any(feature = "arrow", feature = "hdf5"))]
    pub(crate) fn with_stated_metric(&self, stated: Option<&str>) -> Options {
        Options { metric: self.metric.or_else(|| stated?.to_lowercase().parse().ok()), ..self.clone() }
    }

    /// Whether vectors can be made of booleans.
    pub(crate) fn takes_bits(&self) -> bool {
        self.purpose == Purpose::Codes || matches!(self.metric, Some(Metric::Hamming | Metric::Jaccard))
    }

    /// Whether `is_column` holds for any name in `skip_columns`. Those names then count as met.
    pub(crate) fn skips(&self, mut is_column: impl FnMut(&str) -> bool) -> bool {
        let met: Vec<String> = self.skip_columns.iter().filter(|name| is_column(name)).cloned().collect();
        let is_skipped = !met.is_empty();
        if is_skipped {
            self.met_skips.lock().unwrap_or_else(PoisonError::into_inner).extend(met);
        }
        is_skipped
    }

    /// A name in `skip_columns` that no input has had.
    pub fn unmet_skip(&self) -> Option<&String> {
        let met = self.met_skips.lock().unwrap_or_else(PoisonError::into_inner);
        self.skip_columns.iter().find(|&name| !met.contains(name))
    }

    /// The kind that ids must be read as. If there is none, they are numbers where the column is typed so,
    /// or where every one is a [`canonical_number`](crate::canonical_number).
    pub fn settled_id_kind(&self) -> Option<IdKind> {
        self.id_kind.or(self.target.as_ref().and_then(|target| target.id_kind))
    }

    /// The type that a field must be read as, whatever its values look like.
    pub fn settled_type(&self, name: &str) -> Option<FieldType> {
        let mut settled = self.types.iter().chain(&self.agreed_types);
        settled.find(|(known, _)| same_name(known, name)).map(|&(_, field_type)| field_type)
    }

    /// The type that the index has for a field. Where it is text, a cell such as `007` or `12` is text.
    pub fn index_type(&self, name: &str) -> Option<FieldType> {
        let fields = &self.target.as_ref()?.fields;
        Field::position(fields, name).map(|place| fields[place].field_type())
    }
}
