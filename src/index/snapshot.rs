//! An open index: one commit of a mapped file.

use super::Search;
use crate::error::Result;
use crate::format::{Descriptor, Manifest};
use crate::kernels::Kernels;
use crate::metric::Metric;
use crate::segment::Segment;
use crate::storage::{Mapping, Pager, Part, map_newest_commit};
use crate::vectors::{Element, Vectors};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An open index file.
///
/// It is cheap to clone, and any number of threads may search it at once. It takes no lock and needs no
/// write access. If the file is replaced, it goes on answering from the one that it opened.
///
/// ```
/// # use annfile::{Builder, Index, Vectors};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("line.ann");
/// # Builder::new(&path, 2).build(Vectors::new(&[0.0f32, 0.0, 3.0, 4.0], 2)?)?;
/// let index = Index::open(&path)?;
/// let hits = std::thread::scope(|scope| scope.spawn(|| index.search(&[0.0, 0.0]).run()).join().unwrap())?;
/// assert_eq!(hits[1].distance, 5.0);
/// assert_eq!(index.get(hits[1].id)?, Some(vec![3.0, 4.0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Index(pub(crate) Arc<Snapshot>);

pub(crate) struct Snapshot {
    pub path: PathBuf,
    pub kernels: Kernels,
    pub format_version: u32,
    pub file_bytes: usize,
    pub manifest: Manifest,
    pub segments: Vec<Segment>,
}

impl Index {
    /// Maps the file. That reads only its first blocks and its table of contents, whatever its size.
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        let path = path.as_ref();
        let open = || {
            let (version, commit, mapping) = map_newest_commit(path)?;
            Index::new(path, version, Manifest::parse(&mapping, &commit)?, mapping)
        };
        open().map_err(|error| error.in_file(path))
    }

    pub(super) fn new(
        path: &Path,
        format_version: u32,
        manifest: Manifest,
        mapping: Mapping,
    ) -> Result<Index> {
        let (mapping, schema) = (Arc::new(mapping), manifest.schema);
        let segments = manifest.segments.iter().map(|entry| {
            let descriptor = Descriptor::parse(&mapping, entry, schema.dim)?;
            Segment::new(mapping.clone(), descriptor, entry.range.end, schema.metric)
        });
        let mut segments: Vec<Segment> = segments.collect::<Result<_>>()?;
        Pager::share_memory(segments.iter_mut().map(|segment| &mut segment.pager));
        let (kernels, file_bytes) = (Kernels::selected()?, mapping.len());
        Ok(Index(Arc::new(Snapshot {
            path: path.to_owned(),
            kernels,
            format_version,
            file_bytes,
            manifest,
            segments,
        })))
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.0.segments.iter().map(|segment| segment.rows() as u64).sum()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.segments.is_empty()
    }

    /// The number of values in each vector.
    pub fn dim(&self) -> usize {
        self.0.manifest.schema.dim
    }

    /// The distance that searches use.
    pub fn metric(&self) -> Metric {
        self.0.manifest.schema.metric
    }

    /// The type of the vectors that went in.
    pub fn element(&self) -> Element {
        self.0.manifest.schema.element
    }

    /// Prepares a search for the rows nearest to `query`. See [`Search`].
    pub fn search<'a>(&'a self, query: &'a [f32]) -> Search<'a, &'a [f32]> {
        Search::new(self, query)
    }

    /// Prepares a search for many queries, of any element type. Each gets the same hits as it would
    /// alone, but a batch is faster per query, and uses all cores.
    pub fn search_batch<'a>(&'a self, queries: Vectors<'a>) -> Search<'a, Vectors<'a>> {
        Search::new(self, queries)
    }

    /// The stored vector that has `id`. An `f32` holds the values of every element type exactly.
    pub fn get(&self, id: u64) -> Result<Option<Vec<f32>>> {
        let read = |(segment, row): (&Segment, u32)| {
            let mut values = vec![0.0; self.dim()];
            self.0.kernels.decode(
                segment.descriptor.encoding,
                segment.vectors(row as usize..row as usize + 1)?,
                &mut values,
            );
            Ok(values)
        };
        self.find(id)
            .and_then(|found| found.map(read).transpose())
            .map_err(|error| error.in_file(&self.0.path))
    }

    pub(super) fn find(&self, id: u64) -> Result<Option<(&Segment, u32)>> {
        let holders = self
            .0
            .segments
            .iter()
            .zip(&self.0.manifest.segments)
            .filter(|(_, entry)| entry.ids.contains(&id));
        holders
            .map(|(segment, _)| Ok(segment.find(id)?.map(|row| (segment, row))))
            .find_map(Result::transpose)
            .transpose()
    }

    /// Reads the part that every search walks, [`Info::hot_bytes`](crate::Info::hot_bytes), into the page cache.
    ///
    /// A run of searches that keeps waiting for the disk does this by itself, if the part fits in memory.
    /// Calling it first makes the first searches fast too.
    pub fn warm(&self) {
        self.0.segments.iter().for_each(|segment| segment.map.read_in(segment.pager.range(Part::Hot)));
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Index");
        fields
            .field("path", &self.0.path)
            .field("rows", &self.len())
            .field("dim", &self.dim())
            .finish_non_exhaustive()
    }
}
