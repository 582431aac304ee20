//! The options of a build.

use super::draft::Draft;
use super::settings::{Settings, settings_methods};
use super::{Build, Index};
use crate::error::{Error, Result};
use crate::fields::{Batch, Field, FieldType};
use crate::format::Schema;
use crate::kernels::{Line, MAX_LINES};
use crate::method::{Method, Projection};
use crate::metric::Metric;
use crate::segment::Store;
use crate::storage::NewFile;
use crate::vectors::{Element, check_dim};
use std::path::{Path, PathBuf};

/// Makes an index file.
///
/// [`Builder::build`] takes all vectors at once. [`Builder::start`] takes them in batches, with or
/// without ids, and never needs them all in memory:
///
/// ```
/// use annfile::{Builder, Metric, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("colours.ann");
/// let mut build = Builder::new(&path, 3).metric(Metric::Cosine).start()?;
/// build.add_with_ids(Vectors::new(&[1.0f32, 0.0, 0.0, 0.0, 1.0, 0.0], 3)?, &[100, 200])?;
/// build.add_with_ids(Vectors::new(&[0.0f32, 0.0, 1.0], 3)?, &[300])?;
/// let index = build.finish()?;
/// assert_eq!(index.search(&[0.1, 0.2, 0.9]).top(1).run()?[0].id, 300);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The file's bytes depend on the input, the options, the seed, the [kernel level](crate::kernel_level)
/// and the kind of CPU, and never on the threads or the memory budget.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    path: PathBuf,
    schema: Schema,
    is_element_given: bool,
    code_bytes: Option<usize>,
    label: Option<String>,
    expected_rows: u64,
    settings: Settings,
}

impl Builder {
    /// A build of the file at `path`, for vectors of dimension `dim`.
    pub fn new(path: impl AsRef<Path>, dim: usize) -> Builder {
        Builder {
            path: path.as_ref().to_owned(),
            schema: Schema {
                dim,
                metric: Metric::L2,
                element: Element::F32,
                lossy: None,
                code_lines: None,
                seed: 0,
                ids: None,
                method: Method::default(),
            },
            is_element_given: false,
            code_bytes: None,
            label: None,
            expected_rows: u64::MAX,
            settings: Settings::default(),
        }
    }

    /// The distance. The default is [`Metric::L2`].
    pub fn metric(mut self, metric: Metric) -> Self {
        self.schema.metric = metric;
        self
    }

    /// The type in which vectors are kept. The default is [`Element::F32`], or for [`build`](Builder::build) that of its
    /// vectors. Vectors of another type are taken if this one holds their values exactly. For the Hamming and Jaccard
    /// distances, floats stand for [`Element::Bit`].
    pub fn element(mut self, element: Element) -> Self {
        (self.schema.element, self.is_element_given) = (element, true);
        self
    }

    /// Asks for lossy storage, and so a smaller file. Distances are then those of the rounded vectors.
    /// Recall is still calibrated against the original ones.
    pub fn store(mut self, store: Store) -> Self {
        self.schema.lossy = store.lossy_encoding();
        self
    }

    /// Fixes the size of each row's code: a multiple of 64, up to 512. Shorter codes keep less memory busy
    /// and need more reranking. By default the size is chosen from the data, for speed.
    pub fn code_bytes(mut self, code_bytes: usize) -> Self {
        self.code_bytes = Some(code_bytes);
        self
    }

    /// The parts of the index, where the tuned default is not wanted. They apply at any size, and a hash function
    /// is trained once, on the first rows that are committed.
    pub fn method(mut self, method: Method) -> Self {
        self.schema.method = method;
        self
    }

    /// For [`Projection::Ssh`]: the field whose equal values mark similar rows. It becomes the file's first field.
    pub fn label(mut self, field: &str) -> Self {
        self.label = Some(field.to_owned());
        self
    }

    /// The seed of all random choices. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.schema.seed = seed;
        self
    }

    /// How many rows will come. Without this, the memory budget must do for any number.
    pub fn expected_rows(mut self, rows: u64) -> Self {
        self.expected_rows = rows;
        self
    }

    settings_methods!();

    /// Makes a file without rows, for a [`Writer`](crate::Writer) to fill.
    pub fn create(self) -> Result<Index> {
        self.expected_rows(0).start()?.finish()
    }

    /// Builds from one batch, whose ids are its row numbers.
    pub fn build<'a>(self, batch: impl Into<Batch<'a>>) -> Result<Index> {
        let batch @ Batch { vectors, .. } = batch.into();
        let element = if self.is_element_given { self.schema.element } else { vectors.element() };
        let mut build = self.element(element).expected_rows(vectors.rows() as u64).start()?;
        build.add(batch)?;
        build.finish()
    }

    /// Checks the options, the path and the budget, and gets ready for vectors.
    pub fn start(self) -> Result<Build> {
        let (schema, settings) = (self.schema()?, &self.settings);
        let label = self.label.as_deref().map(|name| Field::new(name, FieldType::Integer)).transpose()?;
        if label.is_some() != (schema.method.projection == Some(Projection::Ssh)) {
            return Err(Error::invalid("the projection ssh needs a label field, and no other takes one"));
        }
        let place = settings.place(&self.path, &self.path)?;
        settings.check_budget(self.expected_rows, &schema)?;
        let file = NewFile::create(place, settings.overwrite, settings.patience())?;
        let mut draft = Draft::of_new_file(settings, file, schema, self.expected_rows)?;
        draft.fields.extend(label);
        Ok(Build::new(draft))
    }

    fn schema(&self) -> Result<Schema> {
        let mut schema = Schema { code_lines: self.code_bytes.map(lines_of).transpose()?, ..self.schema };
        check_dim(schema.dim, schema.element)?;
        if schema.metric.is_binary() && matches!(schema.element, Element::F32 | Element::F16 | Element::Bf16)
        {
            schema.element = Element::Bit;
        }
        schema.dim *= schema.values_per_element();
        schema.checked()
    }
}

fn lines_of(code_bytes: usize) -> Result<usize> {
    let (lines, most) = (code_bytes / size_of::<Line>(), MAX_LINES * size_of::<Line>());
    if code_bytes.is_multiple_of(size_of::<Line>()) && (1..=MAX_LINES).contains(&lines) {
        return Ok(lines);
    }
    Err(Error::invalid(format!(
        "a code cannot have {code_bytes} bytes: use a multiple of 64, from 64 to {most}"
    )))
}
