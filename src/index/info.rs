//! What a file holds, and where its bytes go.

use super::{Index, Member, Snapshot};
use crate::buckets::CodeShape;
use crate::error::Result;
use crate::format::{PREAMBLE_BYTES, SectionKind};
use crate::method::Method;
use crate::metric::Metric;
use crate::segment::Store;
use crate::vectors::Element;

/// A description of an index file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The version of the format that a reader must know.
    pub format_version: u32,
    /// The number of the commit, which rises with every change to the file.
    pub commit: u64,
    /// The number of rows, without deleted ones.
    pub rows: u64,
    /// The number of values in each vector.
    pub dim: usize,
    /// The distance that searches use.
    pub metric: Metric,
    /// The type of the vectors that went in.
    pub element: Element,
    /// See [`Index::method`].
    pub method: Method,
    /// Whether lossy storage was asked for.
    pub store: Store,
    /// The committed size of the file.
    pub file_bytes: u64,
    /// The bytes of deleted rows and of earlier commits, which [compaction](crate::Writer::compact) frees.
    pub reclaimable_bytes: u64,
    /// The memory that keeps searches fast: with this much cached, a query reads only a few vectors from disk.
    pub hot_bytes: u64,
    /// The bytes of each kind of section over all segments. They add up to `file_bytes`.
    pub sections: Vec<SectionInfo>,
    /// The segments, in the order of the file.
    pub segments: Vec<SegmentInfo>,
}

/// The size of one kind of section.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SectionInfo {
    /// The name that the format's specification uses.
    pub name: &'static str,
    /// Its size.
    pub bytes: u64,
    /// Whether it counts towards [`Info::hot_bytes`].
    pub hot: bool,
}

/// A description of one segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SegmentInfo {
    /// The number of rows, with the deleted ones.
    pub rows: u64,
    /// The rows that are deleted but still take room.
    pub deleted_rows: u64,
    /// The encoding of its vectors.
    pub stored_as: &'static str,
    /// The bits of each row's hash codes over all tables, or 0.
    pub code_bits: usize,
    /// The directories over those codes or over rows of bits. A long code has several, and a small segment none.
    pub tables: usize,
    /// The number of edges in its kNN graph.
    pub knn_edges: Option<u64>,
    /// The number of indices that its postings list, if its rows are sparse and not few.
    pub posted_indices: Option<u64>,
    /// The parts of its small-world graph. A small segment has none.
    pub index: Option<IndexInfo>,
}

/// The search structures that the build chose for a segment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndexInfo {
    /// The size of each row's code.
    pub code_bytes: usize,
    /// The bits per value in each plane of 56 projected dimensions.
    pub plane_bits: Vec<u8>,
    /// The number of points that rows are coded against.
    pub anchors: usize,
    /// The number of leaves in the bucket tree.
    pub buckets: usize,
    /// The number of edges in the graph.
    pub edges: u64,
}

impl Snapshot {
    /// The bytes that belong neither to the first blocks nor to this commit's manifest, segments and deletes.
    fn dead_bytes(&self) -> usize {
        let used = self.manifest.segments.iter().map(|entry| {
            let deletes = entry.deletes.sections().map(|section| section.extent().len());
            entry.range.len() + deletes.sum::<usize>()
        });
        let used = used.chain(self.manifest.hasher.iter().map(|hasher| hasher.extent().len()));
        self.map.len().saturating_sub(PREAMBLE_BYTES + self.manifest.bytes() + used.sum::<usize>())
    }
}

impl Index {
    /// Describes the file. This reads each segment's model and bucket tree.
    pub fn info(&self) -> Result<Info> {
        let snapshot = &*self.0;
        let stored = snapshot.members.iter().flat_map(|member| {
            member.segment.descriptor.sections.iter().chain(member.entry.deletes.sections())
        });
        let stored = stored.chain(&snapshot.manifest.hasher);
        let of_kind = |&kind: &SectionKind| {
            let bytes = stored
                .clone()
                .filter(|section| section.kind == kind)
                .map(|section| section.range.len() as u64)
                .sum();
            SectionInfo {
                name: kind.name(),
                bytes,
                hot: !matches!(kind, SectionKind::Vectors | SectionKind::Fields),
            }
        };
        let mut sections: Vec<_> = SectionKind::ALL.iter().map(of_kind).collect();
        let checksum_bytes = stored.map(|section| section.checksums().len() as u64).sum();
        sections.push(SectionInfo { name: "checksums", bytes: checksum_bytes, hot: true });
        let (manifest, file_bytes) = (&snapshot.manifest, snapshot.map.len() as u64);
        let dead_bytes = if manifest.is_first() { 0 } else { snapshot.dead_bytes() as u64 };
        sections.push(SectionInfo { name: "earlier commits", bytes: dead_bytes, hot: false });
        let deleted_bytes: usize =
            manifest.segments.iter().map(|entry| entry.range.len() - entry.live_bytes()).sum();
        let other_bytes = file_bytes.saturating_sub(sections.iter().map(|section| section.bytes).sum());
        sections.push(SectionInfo { name: "headers and padding", bytes: other_bytes, hot: false });
        sections.retain(|section| section.bytes > 0);
        let shape = snapshot.coder()?.map(|coder| &coder.shape);
        let segments: Result<_> = snapshot.members.iter().map(|member| describe(member, shape)).collect();
        Ok(Info {
            format_version: snapshot.format_version,
            commit: manifest.sequence,
            rows: self.len(),
            dim: self.dim(),
            metric: self.metric(),
            element: self.element(),
            store: self.store(),
            method: self.method(),
            file_bytes,
            reclaimable_bytes: dead_bytes + deleted_bytes as u64,
            hot_bytes: sections.iter().filter(|section| section.hot).map(|section| section.bytes).sum(),
            sections,
            segments: segments.map_err(|error| error.in_file(&snapshot.path))?,
        })
    }
}

fn describe(Member { segment, deleted, .. }: &Member, shape: Option<&CodeShape>) -> Result<SegmentInfo> {
    let schema = &segment.descriptor.schema;
    let tables = match shape {
        Some(shape) => segment.codes(shape)?.tables.len(),
        None if segment.has_rows_as_codes() => {
            segment.rows_as_codes(&CodeShape::of_bits(schema.dim, 1))?.tables.len()
        }
        None => 0,
    };
    let index = segment.index_view()?.map(|view| IndexInfo {
        code_bytes: (size_of_val(view.codes) + size_of_val(view.refinements)) / segment.rows(),
        plane_bits: view.model.lines().iter().flat_map(|kind| kind.plane_bits()).copied().collect(),
        anchors: view.anchors.len() / view.model.steps.len(),
        buckets: view.tree.leaves(),
        edges: view.graph.edges.len() as u64,
    });
    Ok(SegmentInfo {
        rows: segment.rows() as u64,
        deleted_rows: deleted.rows() as u64,
        stored_as: segment.descriptor.encoding.name(),
        code_bits: shape.map_or(0, |shape| shape.used_bits.iter().sum()),
        tables,
        knn_edges: segment
            .graph()?
            .filter(|_| schema.method.has_knn_graph())
            .map(|graph| graph.edges.len() as u64),
        posted_indices: segment.postings()?.map(|postings| postings.indices.len() as u64),
        index,
    })
}
