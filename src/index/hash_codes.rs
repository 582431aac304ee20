//! A file's hash function, and the codes of its rows and of queries.

use super::{Index, Snapshot};
use crate::buckets::CodeShape;
use crate::error::{Error, Result};
use crate::format::{Schema, Section, Verifier};
use crate::hashing::Hasher;
use crate::id::{AsId, Id};
use crate::kernels::{ExactQuery, Kernels};
use crate::segment::code_shape;
use std::borrow::Cow;
use std::sync::Arc;

/// Where the codes of a file come from.
#[derive(Clone)]
pub(super) struct Coder {
    /// None where they are given.
    pub hasher: Option<Arc<Hasher>>,
    pub shape: CodeShape,
}

/// Reads the hash function of a file.
pub(super) fn read_hasher(file: &[u8], section: &Section, schema: &Schema) -> Result<Hasher> {
    let bytes = Verifier::new(section.clone()).read_all(file)?;
    let hasher = Hasher::parse(bytes, (!schema.is_sparse()).then_some(schema.dim))
        .map_err(|problem| section.damaged(0, problem))?;
    let code_bits = 8 * hasher.part_bytes() * schema.method.tables.unwrap_or(1);
    match hasher.parts() == schema.method.parts() && (1..=2 * crate::MAX_CODE_BITS).contains(&code_bits) {
        true => Ok(hasher),
        false => Err(section.damaged(0, "it does not fit the file's method")),
    }
}

impl Coder {
    /// The codes of `queries`, unless they should have been `given` and are not.
    pub fn codes<'q>(
        &self,
        (kernels, schema): (Kernels, &Schema),
        queries: impl Iterator<Item = ExactQuery<'q>>,
        given: &'q [u8],
    ) -> Cow<'q, [u8]> {
        let Some(hasher) = &self.hasher else { return given.into() };
        let (encodings, rows): (Vec<_>, Vec<_>) =
            queries.map(|query| query.as_row(schema.encoding())).unzip();
        let mut codes = vec![0; rows.len() * self.shape.bytes()];
        encodings
            .first()
            .inspect(|&&encoding| hasher.encode(kernels, encoding, &rows, 0..self.shape.parts(), &mut codes));
        codes.into()
    }
}

impl Snapshot {
    /// None if the file has no hash codes, or no row yet to train them on.
    pub(super) fn coder(&self) -> Result<Option<&Coder>> {
        let (schema, section) = (&self.manifest.schema, self.manifest.hasher.as_ref());
        let Some(tables) =
            schema.method.tables.filter(|_| section.is_some() || schema.method.projection.is_none())
        else {
            return Ok(None);
        };
        if let Some(known) = self.coder.get() {
            return Ok(Some(known));
        }
        section.inspect(|section| self.map.announce(section.extent()));
        let hasher = section.map(|section| read_hasher(&self.map, section, schema)).transpose();
        let hasher = hasher.map_err(|error| error.in_file(&self.path))?.map(Arc::new);
        let shape = code_shape(&schema.method, hasher.as_deref(), 0..tables);
        Ok(Some(self.coder.get_or_init(|| Coder { hasher, shape })))
    }

    /// Fails unless `codes` are those of `rows` rows, or are empty where none are needed.
    pub(super) fn check_given_codes(
        schema: &Schema,
        codes: &[u8],
        rows: usize,
        are_needed: bool,
    ) -> Result<()> {
        let problem = match schema.method.given_code_bytes {
            None if !codes.is_empty() => "the index was not built from given codes, so it takes none".into(),
            Some(bytes) if codes.is_empty() && rows > 0 && are_needed => {
                format!(
                    "the index was built from given codes, so each vector needs its own of {} bits",
                    8 * bytes
                )
            }
            Some(bytes) if !codes.is_empty() && codes.len() != rows * bytes => {
                format!("the codes have {} bytes, where {rows} vectors need {bytes} each", codes.len())
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }
}

impl Index {
    fn code_bytes(&self) -> Result<usize> {
        if !self.method().has_codes() {
            let path = self.0.path.display();
            return Err(Error::invalid(format!(
                "{path} has no hash codes: it was built without a projection or given codes"
            )));
        }
        Ok(self.0.coder()?.map_or(0, |coder| coder.shape.bytes()))
    }

    /// The hash code of each row, by ascending id. The first bit is the highest of the first byte, and each
    /// table's code starts on a new byte.
    pub fn codes(&self) -> Result<impl Iterator<Item = Result<(Id, Vec<u8>)>>> {
        let bytes = self.code_bytes()?;
        Ok(self
            .0
            .in_id_order()
            .map(move |found| found.and_then(|found| Ok((found.id.into(), self.0.code(&found, bytes)?)))))
    }

    /// The hash code of the row that has `id`.
    pub fn code_of(&self, id: impl AsId) -> Result<Option<Vec<u8>>> {
        let bytes = self.code_bytes()?;
        self.0.find(id.as_id())?.map(|found| self.0.code(&found, bytes)).transpose()
    }
}
