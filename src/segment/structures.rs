//! Checked views of what a segment may have beside the small-world graph's codes: hash codes and their tables,
//! postings, and a kNN graph. They only steer a search, so they are only bounded here.

use super::Segment;
use crate::buckets::{CodeShape, HashTable, Postings};
use crate::error::{Error, Result};
use crate::format::{Descriptor, SectionKind, Verifier};
use crate::graph::{Csr, MAX_DEGREE};
use crate::kernels::Encoding;
use crate::metric::Metric;

pub(super) struct Structures {
    /// Given or made.
    codes: Option<Verifier>,
    tables: Option<Verifier>,
    graph: Option<[Verifier; 2]>,
}

impl Structures {
    pub fn new(descriptor: &Descriptor) -> Result<Structures> {
        let verifier = |kind| descriptor.section(kind).cloned().map(Verifier::new);
        let (offsets, edges) = (verifier(SectionKind::EdgeOffsets), verifier(SectionKind::Edges));
        if let Some(offsets) =
            offsets.as_ref().filter(|offsets| offsets.section.range.len() != 4 * (descriptor.rows + 1))
        {
            return Err(offsets.section.damaged(0, "wrong length"));
        }
        Ok(Structures {
            codes: verifier(SectionKind::GivenCodes).or_else(|| verifier(SectionKind::HashCodes)),
            tables: verifier(SectionKind::HashTables),
            graph: offsets.zip(edges).map(Into::into),
        })
    }
}

/// The code of each row, and the tables over them.
pub(crate) struct Codes<'a> {
    pub bytes: &'a [u8],
    pub shape: &'a CodeShape,
    pub tables: Vec<HashTable<'a>>,
    pub(super) stored: &'a Verifier,
    pub(super) stored_tables: Option<&'a Verifier>,
}

impl Segment {
    fn lacks(&self, problem: &'static str) -> Error {
        Error::damaged("segment descriptor", self.pager.range(crate::storage::Part::Hot).end, problem)
    }

    fn stored_codes(&self, code_bytes: usize) -> Result<&Verifier> {
        match &self.structures.codes {
            Some(codes) if codes.section.range.len() == self.rows() * code_bytes => Ok(codes),
            Some(codes) => Err(codes.section.damaged(0, "wrong length")),
            None => Err(self.lacks("the codes are missing")),
        }
    }

    /// The verified codes of some rows.
    pub fn codes_of(&self, rows: std::ops::Range<usize>, code_bytes: usize) -> Result<&[u8]> {
        self.stored_codes(code_bytes)?.read(&self.map, rows.start * code_bytes..rows.end * code_bytes)
    }

    /// The same for the codes that came with the rows, if any did.
    pub fn given_codes(&self, rows: std::ops::Range<usize>) -> Result<&[u8]> {
        self.descriptor.schema.method.given_code_bytes.map_or(Ok(&[]), |bytes| self.codes_of(rows, bytes))
    }

    /// The hash codes, which have the `shape` of their file's.
    pub fn codes<'a>(&'a self, shape: &'a CodeShape) -> Result<Codes<'a>> {
        self.with_tables(self.stored_codes(shape.bytes())?, shape, self.structures.tables.as_ref())
    }

    /// Whether a row's distance is that of a code.
    pub fn has_rows_as_codes(&self) -> bool {
        let Descriptor { encoding, schema, .. } = &self.descriptor;
        *encoding == Encoding::Bits && schema.metric == Metric::Hamming && schema.dim <= u16::MAX.into()
    }

    pub fn rows_as_codes<'a>(&'a self, shape: &'a CodeShape) -> Result<Codes<'a>> {
        let tables = self.structures.tables.as_ref().filter(|_| self.structures.codes.is_none());
        let codes = self.with_tables(&self.vectors, shape, tables)?;
        // An exact search relies on the keys that the section starts with.
        tables
            .map(|stored| {
                stored.read(&self.map, 0..stored.section.range.len().min(4 + 8 * codes.tables.len()))
            })
            .transpose()?;
        Ok(codes)
    }

    fn with_tables<'a>(
        &'a self,
        stored: &'a Verifier,
        shape: &'a CodeShape,
        stored_tables: Option<&'a Verifier>,
    ) -> Result<Codes<'a>> {
        let parse = |Verifier { section, .. }: &Verifier| {
            HashTable::parse_all(section.unverified(&self.map)?, shape, self.rows())
                .ok_or_else(|| section.damaged(0, "its tables do not fit it or the codes"))
        };
        let tables = stored_tables.map(parse).transpose()?.unwrap_or_default();
        Ok(Codes { bytes: &self.map[stored.section.range.clone()], shape, tables, stored, stored_tables })
    }

    pub fn postings(&self) -> Result<Option<Postings<'_>>> {
        let section =
            self.descriptor.section(SectionKind::Postings).filter(|_| self.descriptor.schema.is_sparse());
        let Some(section) = section else { return Ok(None) };
        let postings = Postings::parse(&self.map[section.range.clone()], self.rows());
        postings.map(Some).ok_or_else(|| section.damaged(0, "wrong length"))
    }

    /// The small-world graph or the kNN graph.
    pub fn graph(&self) -> Result<Option<Csr<'_>>> {
        let Some([offsets, edges]) = &self.structures.graph else { return Ok(None) };
        let method = &self.descriptor.schema.method;
        Ok(Some(Csr {
            offsets: offsets.section.unverified(&self.map)?,
            edges: edges.section.unverified(&self.map)?,
            max_degree: method.degree.filter(|_| method.has_knn_graph()).unwrap_or(MAX_DEGREE),
        }))
    }

    /// The kNN graph, for a caller who is told its edges.
    pub fn verified_knn_graph(&self) -> Result<Option<Csr<'_>>> {
        if !self.descriptor.schema.method.has_knn_graph() {
            return Ok(None);
        }
        self.structures.graph.iter().flatten().try_for_each(|section| self.verify_whole(section))?;
        self.graph()
    }
}
