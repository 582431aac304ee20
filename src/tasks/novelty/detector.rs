//! Scoring each document against the earlier ones, and then remembering it.

use super::history::{self, History, MAX_ROW_BYTES, Record};
use super::recent::Recent;
use super::tables::Tables;
use super::terms::{Frequencies, count_words};
use super::threads::Threads;
use super::{Options, Thread};
use crate::error::{Error, Result};
use crate::kernels::{
    EncodedRows, Encoding, Entry, Kernels, OwnedQuery, ProductBound, entries, push_sparse_row,
};
use crate::metric::Metric;
use crate::vectors::{Element, MAX_SPARSE_DIM, Vectors};

/// Rows are prefetched so many candidates ahead.
const AHEAD: usize = 8;

/// One document of a stream. All of a stream's are of one kind.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Document<'a> {
    /// Its words count in lower case, without links and @-mentions, weighted by TF-IDF.
    Text(&'a str),
    /// Terms, and how often it has each. They are weighted by TF-IDF.
    Counts(&'a [u32], &'a [f32]),
    /// A dense vector, which is taken as it is.
    Embedding(&'a [f32]),
}

/// How new a document is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its number in the stream, from 0.
    pub doc: u64,
    /// The cosine distance to the nearest earlier document: 1 if there is none, and 0 if this one is empty.
    pub novelty: f64,
    /// The number of that one. A text has none unless they share a term.
    pub nearest: Option<u64>,
    /// The number of the first document of its thread, which may be itself.
    pub thread: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Counts,
    Embeddings(usize),
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Kind::Text => write!(formatter, "text"),
            Kind::Counts => write!(formatter, "term counts"),
            Kind::Embeddings(dim) => write!(formatter, "vectors of dimension {dim}"),
        }
    }
}

/// How far a stream has come. The checksum of its documents tells it from other streams.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Seen {
    pub documents: u64,
    pub checksum: u32,
}

impl Seen {
    fn add(&mut self, row: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(row);
        *self = Seen { documents: self.documents + 1, checksum: hasher.finalize() };
    }
}

/// Scores the documents of one stream as they come. See the [module](super).
pub struct Detector {
    pub(super) options: Options,
    pub(super) kernels: Kernels,
    pub(super) seen: Seen,
    /// What the state file has seen.
    pub(super) saved: Seen,
    /// Made for the kind of the first document.
    pub(super) memory: Option<Memory>,
}

pub(super) struct Memory {
    pub kind: Kind,
    pub frequencies: Frequencies,
    pub history: History,
    /// An exact detector has none.
    tables: Option<Tables>,
    /// Empty for embeddings.
    recent: Recent,
    most_recent: usize,
    threads: Threads,
    ages: Vec<u32>,
    bound: ProductBound,
}

impl Detector {
    /// A detector for a new stream.
    pub fn new(options: Options) -> Result<Detector> {
        options.check()?;
        Ok(Detector {
            options,
            kernels: Kernels::selected()?,
            seen: Seen::default(),
            saved: Seen::default(),
            memory: None,
        })
    }

    /// The number of documents so far, which is that of the next.
    pub fn documents(&self) -> u64 {
        self.seen.documents
    }

    /// Scores the next document. The first 140 bytes of `text` are kept to show for it.
    ///
    /// A document that is refused changes nothing. One may have up to 65,535 different terms.
    pub fn observe(&mut self, document: Document, text: &str) -> Result<Verdict> {
        let (doc, kernels, (kind, mut row)) = (self.seen.documents, self.kernels, self.checked(document)?);
        let memory = self.memory.get_or_insert_with(|| Memory::new(kernels, &self.options, kind));
        self.seen.add(&row);
        if row.is_empty() {
            return Ok(Verdict { doc, novelty: 0.0, nearest: None, thread: doc });
        } else if memory.history.encoding == Encoding::Sparse {
            let mut weights = entries(&row).to_vec();
            memory.frequencies.weigh(&mut weights);
            row.clear();
            push_sparse_row(weights.into_iter(), &mut row);
        }
        let query = memory.hash(kernels, &row);
        let nearest = memory.nearest(kernels, &query, self.options.back_off);
        let (novelty, nearest) =
            nearest.map_or((1.0, None), |(distance, age)| (distance, Some(memory.history.get(age))));
        let thread =
            nearest.filter(|_| novelty < self.options.thread_distance).map_or(doc, |nearest| nearest.thread);
        let nearest = nearest.map(|nearest| nearest.doc);
        memory.remember(&Record { row: &row, doc, thread, text });
        Ok(Verdict { doc, novelty, nearest, thread })
    }

    /// Fails if [`observe`](Detector::observe) would refuse the document.
    pub fn check(&self, document: Document) -> Result<()> {
        self.checked(document).map(drop)
    }

    /// The start of an earlier document's text, unless that has been forgotten.
    pub fn text_of(&self, doc: u64) -> Option<&str> {
        let history = &self.memory.as_ref()?.history;
        Some(history.get(history.count_from(doc).checked_sub(1)?))
            .filter(|record| record.doc == doc)
            .map(|record| record.text)
    }

    /// Up to 10 threads, fastest first. After a resume, only the documents that were still remembered count.
    pub fn fastest_threads(&self) -> &[Thread] {
        self.memory.as_ref().map_or(&[], |memory| &memory.threads.fastest)
    }

    /// The document as a row, which has no bytes if it is empty.
    fn checked(&self, document: Document) -> Result<(Kind, Vec<u8>)> {
        let encode = |vectors: Vectors| {
            let own = (vectors.element(), Encoding::of(vectors.element()));
            EncodedRows::new(self.kernels, vectors, own, self.seen.documents).map(|rows| rows.bytes)
        };
        let (kind, row) = match document {
            Document::Text(text) => {
                let (mut counts, mut row) = (Vec::<Entry>::with_capacity(32), Vec::new());
                count_words(text, &mut counts);
                push_sparse_row(counts.into_iter(), &mut row);
                (Kind::Text, row)
            }
            Document::Counts(_, counts) if counts.iter().any(|&count| count < 0.0) => {
                return Err(Error::invalid("a term's count is negative"));
            }
            Document::Counts(terms, counts) => (
                Kind::Counts,
                encode(Vectors::sparse(&[0, terms.len() as u64], terms, counts, MAX_SPARSE_DIM)?)?,
            ),
            Document::Embedding(values) => {
                (Kind::Embeddings(values.len()), encode(Vectors::new(values, values.len())?)?)
            }
        };
        let is_empty = match document {
            Document::Embedding(values) => values.iter().all(|&value| value == 0.0),
            _ => entries(&row).is_empty(),
        };
        match &self.memory {
            Some(Memory { kind: known, .. }) if *known != kind => Err(Error::invalid(format!(
                "the stream has had {known} so far, and cannot go on with {kind}"
            ))),
            _ if row.len() > MAX_ROW_BYTES => Err(Error::invalid(format!(
                "the document has {} different terms, and at most {} fit",
                entries(&row).len(),
                MAX_ROW_BYTES / size_of::<Entry>() - 1
            ))),
            _ => Ok((kind, if is_empty { Vec::new() } else { row })),
        }
    }
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Detector").field("documents", &self.seen.documents).finish_non_exhaustive()
    }
}

impl Memory {
    pub fn new(kernels: Kernels, options: &Options, kind: Kind) -> Memory {
        let (encoding, dim) = if let Kind::Embeddings(dim) = kind {
            (Encoding::Plain(Element::F32), dim)
        } else {
            (Encoding::Sparse, 0)
        };
        let room_bytes = if options.exact { history::MAX_BYTES } else { options.history_bytes };
        Memory {
            kind,
            frequencies: Frequencies::new(),
            history: History::new(encoding, dim, room_bytes as usize),
            tables: (!options.exact).then(|| Tables::new(kernels, options, dim)),
            recent: Recent::default(),
            most_recent: if options.exact { usize::MAX } else { options.recent },
            threads: Threads::default(),
            ages: Vec::new(),
            bound: ProductBound::default(),
        }
    }

    /// Makes `row` the current document.
    pub fn hash(&mut self, kernels: Kernels, row: &[u8]) -> OwnedQuery {
        let query = OwnedQuery::of_row(kernels, self.history.encoding, self.history.dim, row);
        self.tables.iter_mut().for_each(|tables| tables.hash(kernels, row, &query));
        query
    }

    /// The distance and the age of the nearest document that is found. Of equally near ones, the oldest wins.
    fn nearest(&mut self, kernels: Kernels, query: &OwnedQuery, back_off: f64) -> Option<(f64, usize)> {
        let Memory { history, tables, recent, most_recent, ages, bound, .. } = self;
        let query = query.query(kernels, Metric::Cosine);
        let (is_sparse, mut best) = (history.encoding == Encoding::Sparse, None::<(f64, usize)>);
        let offer = |best: &mut Option<(f64, usize)>, age: usize| {
            let distance = kernels.distance(&query, history.encoding, history.row(age), &[]);
            if best
                .map_or(!is_sparse || distance < 1.0, |(least, its_age)| (distance, its_age) < (least, age))
            {
                *best = Some((distance, age));
            }
        };
        if let Some(tables) = tables {
            tables.candidates(history.len(), ages);
            history.prefetch_starts(ages);
            ages.iter().take(AHEAD).for_each(|&age| history.prefetch(age));
            bound.set(entries(query.row));
            for (place, &age) in ages.iter().enumerate() {
                ages.get(place + AHEAD).inspect(|&&age| history.prefetch(age));
                let least_product = best.map_or(0.0, |(least, _)| (1.0 - least) * 0.999);
                if !is_sparse || f64::from(bound.of(entries(history.row(age as usize)))) > least_product {
                    offer(&mut best, age as usize);
                }
            }
            bound.clear(entries(query.row));
        }
        if tables.is_none() || best.map_or(1.0, |(least, _)| least) >= back_off {
            match is_sparse {
                true => recent.nearest(entries(query.row)).into_iter().for_each(|age| offer(&mut best, age)),
                false => (0..history.len().min(*most_recent)).for_each(|age| offer(&mut best, age)),
            }
        }
        best
    }

    /// Adds the current document.
    pub fn remember(&mut self, record: &Record) {
        let Memory { history, recent, .. } = self;
        while !history.has_room_for(record) {
            if recent.len() == history.len() {
                recent.forget_oldest(entries(history.row(history.len() - 1)));
            }
            history.forget_oldest();
        }
        history.push(record);
        if history.encoding == Encoding::Sparse {
            recent.push(entries(record.row));
            if recent.len() > self.most_recent {
                recent.forget_oldest(entries(history.row(recent.len() - 1)));
            }
        }
        self.tables.iter_mut().for_each(Tables::insert);
        self.threads.push(record.doc, record.thread, history::excerpt(record.text));
    }
}
