//! An open index: one commit of a mapped file.

use super::hash_codes::Coder;
use super::{Member, Search};
use crate::error::{During, Result};
use crate::fields::Field;
use crate::format::{Commit, Manifest};
use crate::id::IdKind;
use crate::kernels::Kernels;
use crate::method::Method;
use crate::metric::Metric;
use crate::segment::Store;
use crate::storage::{Mapping, Opened, Pager, Part};
use crate::vectors::{Element, Vectors};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// An open index file, as it was at one commit.
///
/// It is cheap to clone, and any number of threads may search it at once. It takes no lock and needs no
/// write access. Later commits, compactions and rebuilds do not change its answers until [`Index::refresh`].
///
/// ```
/// # use annfile::{Builder, Index, Vectors};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("line.ann");
/// # Builder::new(&path, 2).build(Vectors::new(&[0.0f32, 0.0, 3.0, 4.0], 2)?)?;
/// let index = Index::open(&path)?;
/// let hits = std::thread::scope(|scope| scope.spawn(|| index.search(&[0.0, 0.0]).run()).join().unwrap())?;
/// assert_eq!(hits[1].distance, 5.0);
/// assert_eq!(index.get(&hits[1].id)?.unwrap().vector, [3.0, 4.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Index(pub(crate) Arc<Snapshot>);

pub(crate) struct Snapshot {
    /// The path as the caller wrote it, for messages, and the same made absolute.
    pub path: PathBuf,
    pub(super) location: PathBuf,
    pub kernels: Kernels,
    pub(super) format_version: u32,
    pub(super) version_to_write: u32,
    pub(super) commit: Commit,
    pub(super) map: Arc<Mapping>,
    pub(super) manifest: Manifest,
    /// In the order of the file.
    pub(super) members: Vec<Member>,
    /// Read on first use.
    pub(super) coder: OnceLock<Coder>,
    by_size: Vec<usize>,
    rows: u64,
}

impl Snapshot {
    /// `map` ends with `commit`. `known` are members of earlier commits of the same file.
    pub(super) fn new(
        (path, location): (&Path, &Path),
        [format_version, version_to_write]: [u32; 2],
        commit: Commit,
        map: Mapping,
        known: &[Member],
    ) -> Result<Snapshot> {
        let (manifest, map) = (Manifest::of_commit(&map, &commit)?, Arc::new(map));
        let members = manifest.segments.iter().map(|entry| Member::new(&map, entry, &manifest.schema, known));
        let members: Vec<Member> = members.collect::<Result<_>>()?;
        Pager::share_memory(members.iter().map(|member| &member.segment.pager));
        let mut by_size: Vec<usize> = (0..members.len()).collect();
        by_size.sort_by_key(|&member| std::cmp::Reverse(members[member].entry.live_rows()));
        Ok(Snapshot {
            path: path.to_owned(),
            location: location.to_owned(),
            kernels: Kernels::selected()?,
            rows: manifest.segments.iter().map(|entry| entry.live_rows() as u64).sum(),
            format_version,
            version_to_write,
            commit,
            map,
            manifest,
            members,
            by_size,
            coder: OnceLock::new(),
        })
    }

    /// Shares the hash function of an earlier commit of the same file, which may be large.
    fn inherit_coder(&mut self, earlier: &Snapshot) {
        if (&self.manifest.hasher, self.manifest.schema.method)
            == (&earlier.manifest.hasher, earlier.manifest.schema.method)
        {
            self.coder = earlier.coder.clone();
        }
    }

    /// The members with their places.
    pub(super) fn largest_first(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.by_size.iter().map(|&place| (place, &self.members[place]))
    }
}

impl Index {
    /// Maps the file. That reads only its first blocks and its table of contents, whatever its size.
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        let path = path.as_ref();
        let location = std::path::absolute(path).during("open", path)?;
        let mut opened = Opened::open(&location, path).map_err(|error| error.in_file(path))?;
        Index::load((path, &location), &mut opened, None)
    }

    /// The commit of `opened`, sharing with `earlier` what has not changed since.
    pub(super) fn load(names: (&Path, &Path), opened: &mut Opened, earlier: Option<&Index>) -> Result<Index> {
        let earlier = earlier.filter(|earlier| earlier.0.map.file == opened.file);
        // Segments outlive commits, and would each keep a descriptor of their own open.
        earlier.inspect(|earlier| opened.file = earlier.0.map.file.clone());
        if let Some(same) = earlier.filter(|earlier| earlier.0.commit == opened.commit) {
            return Ok(same.clone());
        }
        let known = earlier.map_or(&[][..], |earlier| &earlier.0.members);
        let versions = [opened.preamble.version_to_read, opened.preamble.version_to_write];
        let load = || Snapshot::new(names, versions, opened.commit, opened.map(names.0)?, known);
        let mut snapshot = load().map_err(|error| error.in_file(names.0))?;
        earlier.inspect(|earlier| snapshot.inherit_coder(&earlier.0));
        Ok(Index(Arc::new(snapshot)))
    }

    /// Moves on to the newest commit of the file that now has this index's path. Tells whether that is another.
    ///
    /// It takes a few system calls, and keeps the mappings and checks of the segments that are still there.
    /// Clones of this index stay where they are, and so does this one after an error.
    pub fn refresh(&mut self) -> Result<bool> {
        let Snapshot { path, location, .. } = &*self.0;
        let mut opened = Opened::open(location, path).map_err(|error| error.in_file(path))?;
        let newest = Index::load((path, location), &mut opened, Some(self))?;
        Ok(!Arc::ptr_eq(&std::mem::replace(self, newest).0, &self.0))
    }

    /// The number of rows, without deleted ones.
    pub fn len(&self) -> u64 {
        self.0.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What the application last [stored with a commit](crate::Transaction::set_metadata), or nothing.
    pub fn metadata(&self) -> &[u8] {
        &self.0.manifest.metadata
    }

    /// The number of values in each vector. For sparse rows, it is the largest dimension that any were given.
    pub fn dim(&self) -> usize {
        self.0.manifest.schema.dim / self.0.manifest.schema.values_per_element()
    }

    /// What it is made of, with the defaults filled in. Only the bits are left out where the build chose them.
    pub fn method(&self) -> Method {
        self.0.manifest.schema.method
    }

    /// The kind of its ids, once it has had a row.
    pub fn id_kind(&self) -> Option<IdKind> {
        self.0.manifest.schema.ids
    }

    /// Its fields, in the order in which they first came.
    pub fn fields(&self) -> &[Field] {
        &self.0.manifest.fields
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    /// The distance that searches use.
    pub fn metric(&self) -> Metric {
        self.0.manifest.schema.metric
    }

    /// The type of the vectors that went in.
    pub fn element(&self) -> Element {
        self.0.manifest.schema.element
    }

    /// Whether lossy storage was asked for.
    pub fn store(&self) -> Store {
        Store::of(self.0.manifest.schema.lossy)
    }

    /// Prepares a search for the rows nearest to `query`. See [`Search`].
    pub fn search<'a>(&'a self, query: &'a [f32]) -> Search<'a, &'a [f32]> {
        Search::new(self, query)
    }

    /// Prepares a search for many queries, of any element type. A batch is faster per query, and uses all cores.
    ///
    /// Each query gets the same hits as it would alone, but for one case: with a filter, a batch of 64 or
    /// more may get the exact hits where those come cheaper.
    pub fn search_batch<'a>(&'a self, queries: Vectors<'a>) -> Search<'a, Vectors<'a>> {
        Search::new(self, queries)
    }

    /// Reads the part that every search walks, [`Info::hot_bytes`](crate::Info::hot_bytes), into the page cache.
    ///
    /// A run of searches that keeps waiting for the disk does this by itself, if the part fits in memory.
    /// Calling it first makes the first searches fast too.
    pub fn warm(&self) {
        self.0
            .members
            .iter()
            .for_each(|Member { segment, .. }| segment.map.read_in(segment.pager.range(Part::Hot)));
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
