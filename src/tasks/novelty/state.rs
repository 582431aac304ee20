//! Keeping a detector in an index file.
//!
//! Each remembered document is a row under its number, with the fields `thread` and `text`. The tables follow from
//! those rows, so they are filled again on resuming. Two more rows hold the terms' counts of documents, and the
//! metadata holds the options and the totals. A save is one transaction that writes only what is new.

use super::detector::{Kind, Memory, Seen};
use super::history::{MAX_ROW_BYTES, Record};
use super::terms::{Frequencies, SLOTS};
use super::{Detector, Options};
use crate::error::{Error, Result};
use crate::kernels::{EncodedRows, Encoding, entries};
use crate::{
    Builder, Column, Element, FieldType, Filter, Graph, Index, Method, Metric, Row, Transaction, Vectors,
};
use crate::{MAX_SPARSE_DIM, Value};
use std::path::Path;

const FIRST_LINE: &str = "annfile novelty 1";
/// The rows with the low and the high 16 bits of each count, as a float cannot hold all 32.
const FREQUENCY_IDS: [u64; 2] = [i64::MAX as u64 - 1, i64::MAX as u64];
const BATCH_ROWS: usize = 4096;
const BUDGET_BYTES: u64 = 128 << 20;

/// The metadata is lines of `name: value`.
struct Totals {
    kind: Kind,
    seen: Seen,
    /// The documents that had terms.
    counted: u64,
}

impl Totals {
    fn encode(&self, options: &Options) -> String {
        let Totals { kind, seen: Seen { documents, checksum }, counted } = self;
        let options: String =
            options.named().iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        format!(
            "{FIRST_LINE}\nkind: {kind}\ndocuments: {documents}\nchecksum: {checksum}\ncounted: {counted}\n{options}"
        )
    }

    /// None for a file that a first save has made, but not filled.
    fn of(index: &Index, path: &Path, options: &Options) -> Result<Option<Totals>> {
        if index.id_kind().is_none()
            && index.metadata().is_empty()
            && index.method().graph == Some(Graph::None)
        {
            return Ok(None);
        }
        let text =
            str::from_utf8(index.metadata()).ok().filter(|text| text.lines().next() == Some(FIRST_LINE));
        let value = |name: &str| text?.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let number = |name: &str| value(name)?.parse().ok().filter(|&number| number < FREQUENCY_IDS[0]);
        let kinds = if index.element() == Element::Sparse {
            vec![Kind::Text, Kind::Counts]
        } else {
            vec![Kind::Embeddings(index.dim())]
        };
        let kind = kinds.into_iter().find(|kind| value("kind") == Some(&kind.to_string()));
        let seen = number("documents").zip(value("checksum").and_then(|text| text.parse().ok()));
        let seen = seen.map(|(documents, checksum)| Seen { documents, checksum });
        let (Some(kind), Some(seen), Some(counted)) = (kind, seen, number("counted")) else {
            return Err(not_a_state(path));
        };
        match options.named().into_iter().find(|(name, own)| value(name) != Some(own)) {
            Some((name, own)) => Err(Error::invalid(format!(
                "{} was saved with {name} {:.40}, and cannot go on with {own}",
                path.display(),
                value(name).unwrap_or("unset").escape_debug().to_string()
            ))),
            None => Ok(Some(Totals { kind, seen, counted })),
        }
    }
}

fn not_a_state(path: &Path) -> Error {
    Error::invalid(format!("{} is an index, but not the state of a novelty detector", path.display()))
}

fn open_if_there(path: &Path) -> Result<Option<Index>> {
    match Index::open(path) {
        Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

impl Detector {
    /// The detector that was [saved](Detector::save) at `path` with the same options, or a new one if there is no
    /// such file. It goes on with the same verdicts as if it had never stopped.
    pub fn resume(path: impl AsRef<Path>, options: Options) -> Result<Detector> {
        let (path, mut detector) = (path.as_ref(), Detector::new(options)?);
        let Some(index) = open_if_there(path)? else { return Ok(detector) };
        let Some(Totals { kind, seen, counted }) = Totals::of(&index, path, &options)? else {
            return Ok(detector);
        };
        let mut memory = Memory::new(detector.kernels, &options, kind);
        memory.frequencies.documents = counted;
        index.warm();
        for row in index.rows() {
            detector.replay(&mut memory, &row?, seen.documents)?.ok_or_else(|| not_a_state(path))?;
        }
        (detector.seen, detector.saved, detector.memory) = (seen, seen, Some(memory));
        Ok(detector)
    }

    /// None for a row that no save has written.
    fn replay(&self, memory: &mut Memory, row: &Row, documents: u64) -> Result<Option<()>> {
        let Some(doc) = row.id.number() else { return Ok(None) };
        if let Some(half) = FREQUENCY_IDS.iter().position(|&id| id == doc) {
            for (&slot, &count) in row.indices.iter().flatten().zip(&row.vector) {
                memory.frequencies.slots[slot as usize % SLOTS] |= u32::from(count as u16) << (16 * half);
            }
            return Ok(Some(()));
        }
        let starts = [0, row.vector.len() as u64];
        let vectors = match &row.indices {
            Some(indices) => Vectors::sparse(&starts, indices, &row.vector, MAX_SPARSE_DIM)?,
            None => Vectors::new(&row.vector, row.vector.len())?,
        };
        let stored = EncodedRows::of(self.kernels, vectors, memory.history.encoding)?.bytes;
        let thread = row
            .fields
            .get("thread")
            .and_then(Value::as_integer)
            .filter(|_| doc < documents && stored.len() <= MAX_ROW_BYTES);
        let text = row.fields.get("text").and_then(Value::as_text).unwrap_or_default();
        Ok(thread.map(|thread| {
            memory.hash(self.kernels, &stored);
            memory.remember(&Record { row: &stored, doc, thread: thread as u64, text });
        }))
    }

    /// Brings the file at `path` up to date, in one atomic step. It must be the file that this detector was
    /// resumed from or last saved to, or else not exist yet.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, Some(memory)) = (path.as_ref(), &self.memory) else { return Ok(()) };
        let (history, is_sparse) = (&memory.history, memory.history.encoding == Encoding::Sparse);
        let index = match open_if_there(path)? {
            Some(index) if Totals::of(&index, path, &self.options)?.is_some() => index,
            unfilled => Builder::new(path, if is_sparse { MAX_SPARSE_DIM } else { history.dim })
                .element(if is_sparse { Element::Sparse } else { Element::F32 })
                .metric(Metric::Cosine)
                .method(Method { graph: Some(Graph::None), ..Method::default() })
                .overwrite(unfilled.is_some())
                .create()?,
        };
        let mut transaction = index.writer().memory(BUDGET_BYTES).threads(1).begin()?;
        let seen = Totals::of(transaction.before(), path, &self.options)?.map(|totals| totals.seen);
        if seen.is_some_and(|seen| seen != self.saved) {
            return Err(Error::invalid(format!("{} holds the state of another run", path.display())));
        } else if seen == Some(self.seen) {
            return Ok(());
        }
        if history.len() > 0 && !transaction.before().is_empty() {
            transaction
                .delete_where(&Filter::parse(&format!("id < {}", history.get(history.len() - 1).doc))?)?;
        }
        let new: Vec<usize> = (0..history.count_from(seen.unwrap_or_default().documents)).rev().collect();
        for ages in new.chunks(BATCH_ROWS) {
            add_documents(
                &mut transaction,
                history.encoding,
                history.dim,
                &Vec::from_iter(ages.iter().map(|&age| history.get(age))),
            )?;
        }
        if is_sparse {
            replace_frequencies(&mut transaction, &memory.frequencies)?;
        }
        let totals = Totals { kind: memory.kind, seen: self.seen, counted: memory.frequencies.documents };
        transaction.set_metadata(totals.encode(&self.options).as_bytes())?;
        let committed = transaction.commit()?;
        self.saved = self.seen;
        committed.upkeep
    }
}

fn add_documents(
    transaction: &mut Transaction,
    encoding: Encoding,
    dim: usize,
    records: &[Record],
) -> Result<()> {
    let (mut starts, mut indices, mut values, mut bytes) = (vec![0], Vec::new(), Vec::new(), Vec::new());
    let vectors = if encoding == Encoding::Sparse {
        for row in records.iter().map(|record| entries(record.row)) {
            indices.extend(row.iter().map(|entry| entry.index));
            values.extend(row.iter().map(|entry| entry.value));
            starts.push(indices.len() as u64);
        }
        Vectors::sparse(&starts, &indices, &values, MAX_SPARSE_DIM)?
    } else {
        records.iter().for_each(|record| bytes.extend(record.row));
        Vectors::from_bytes(&bytes, Element::F32, dim)?
    };
    let columns = [
        Column::new("thread", FieldType::Integer, records.iter().map(|record| record.thread as i64)),
        Column::new("text", FieldType::Text, records.iter().map(|record| record.text)),
    ];
    transaction
        .add_with_ids(vectors.with_fields(&columns), &Vec::from_iter(records.iter().map(|record| record.doc)))
}

fn replace_frequencies(transaction: &mut Transaction, frequencies: &Frequencies) -> Result<()> {
    for (half, id) in FREQUENCY_IDS.into_iter().enumerate() {
        let halves = frequencies.slots.iter().map(|&count| f32::from((count >> (16 * half)) as u16));
        let (slots, counts): (Vec<u32>, Vec<f32>) =
            (0..).zip(halves).filter(|&(_, count)| count != 0.0).unzip();
        transaction.upsert(Vectors::sparse(&[0, slots.len() as u64], &slots, &counts, SLOTS)?, &[id])?;
    }
    Ok(())
}
