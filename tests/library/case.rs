//! An index in a folder of its own, beside its model, and the checks that compare the two.

use crate::data::Rows;
use crate::model::Model;
use annfile::{Answers, Builder, Element, Error, Index, Metric, Quality, Store, Thresholds, Vectors};
use std::path::{Path, PathBuf};

/// The most by which a delivered recall may fall short of the one asked for.
const RECALL_SHORTFALL: f64 = 0.01;

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// It lies with the build's products, as the system's temporary folder may have no disk behind it.
    pub fn new() -> Folder {
        Folder(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self) -> PathBuf {
        self.path().join("index.ann")
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.file()).unwrap()
    }

    pub fn builder(&self, dim: usize) -> Builder {
        Builder::new(self.file(), dim)
    }

    #[track_caller]
    pub fn assert_holds(&self, expected: &[&str]) {
        let entries = self.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, expected);
    }
}

/// Thresholds at which even a tiny segment is indexed.
pub fn always_indexed() -> Thresholds {
    Thresholds { least_indexed_rows: 0, least_indexed_bytes: 0, ..Thresholds::default() }
}

pub fn segments_of(rows: usize) -> Thresholds {
    Thresholds { most_segment_rows: rows, ..Thresholds::default() }
}

/// The size that a refused budget names, which is the least that is accepted.
pub fn least_budget(rows: &Rows) -> u64 {
    let folder = Folder::new();
    let refuse = |budget| match folder.builder(rows.dim).memory(budget).build(rows.vectors()) {
        Err(Error::BudgetTooSmall { given_bytes, needed_bytes }) if given_bytes == budget => needed_bytes,
        other => panic!("{other:?}"),
    };
    let least = refuse(1);
    assert_eq!(refuse(least - 1), least);
    folder.assert_holds(&[]);
    least
}

pub struct Case {
    pub index: Index,
    /// The vectors that went in, against which recall counts.
    pub model: Model,
    /// The vectors that distances refer to. They differ only under lossy storage.
    pub stored: Model,
    pub folder: Folder,
}

impl Case {
    pub fn new(rows: Rows, metric: Metric) -> Case {
        Case::build(Model::new(rows, metric), Element::F32, |builder| builder)
    }

    pub fn build(model: Model, element: Element, options: impl FnOnce(Builder) -> Builder) -> Case {
        let (folder, dim, bytes) = (Folder::new(), model.rows.dim, model.rows.bytes(element));
        println!("{} rows of {dim} {element}, {}", model.rows.len(), model.metric);
        let mut build = options(folder.builder(dim).metric(model.metric).element(element)).start().unwrap();
        build.add_with_ids(Vectors::from_bytes(&bytes, element, dim).unwrap(), &model.ids).unwrap();
        build.finish().unwrap();
        assert_eq!(annfile::fsck(folder.file()).unwrap().problems, []);
        let (index, mut stored) = (Index::open(folder.file()).unwrap(), model.clone());
        if index.info().unwrap().store != Store::Exact {
            stored.rows.values =
                model.ids.iter().flat_map(|&id| index.get(id).unwrap().unwrap().vector).collect();
        }
        Case { index, model, stored, folder }
    }

    pub fn is_indexed(&self) -> bool {
        self.index.info().unwrap().segments.iter().any(|segment| segment.index.is_some())
    }

    /// Searches, and checks that every hit is true.
    pub fn search(&self, queries: &Rows, k: usize, quality: Quality) -> Answers {
        let answers = self.index.search_batch(queries.vectors()).top(k).quality(quality).run().unwrap();
        assert_eq!(answers.len(), queries.len());
        queries.iter().zip(answers.iter()).for_each(|(query, hits)| self.stored.assert_true(query, hits, k));
        answers
    }

    /// The same, and checks that the graph gave the answers.
    #[track_caller]
    pub fn walk(&self, queries: &Rows, k: usize, quality: Quality) -> Answers {
        let answers = self.search(queries, k, quality);
        assert_walked(&self.index, &answers);
        answers
    }

    /// Checks that an exact search finds the nearest rows, both in a batch and alone.
    pub fn assert_exact(&self, queries: &Rows, k: usize) {
        let (answers, truth) = (self.search(queries, k, Quality::Exact), self.stored.truth(queries, k));
        assert_eq!(answers.work().codes_scored, 0);
        for ((query, hits), truth) in queries.iter().zip(answers.iter()).zip(truth) {
            for (rank, &distance) in truth.iter().enumerate() {
                let right = self.stored.count_within(query, &hits[rank..=rank], distance);
                assert_eq!(right, 1, "{:?} has rank {rank}, where {distance:e} belongs", hits[rank]);
            }
            assert_eq!(self.index.search(query).top(k).exact().run().unwrap(), hits);
        }
    }

    /// The share of the `k` nearest rows that `answers` hold. A tie with the k-th counts.
    pub fn recall_of(&self, queries: &Rows, answers: &Answers, truth: &[Vec<f64>], k: usize) -> f64 {
        let each = queries.iter().zip(answers.iter()).zip(truth);
        let found = each.map(|((query, hits), truth)| self.model.count_within(query, hits, truth[k - 1]));
        found.sum::<usize>() as f64 / (k * queries.len()) as f64
    }

    /// Checks that a walk delivers each of `recalls` at each of `ks`, which ascend.
    #[track_caller]
    pub fn assert_recall(&self, queries: &Rows, ks: &[usize], recalls: &[f64]) {
        let (truth, mut faults) = (self.model.truth(queries, ks[ks.len() - 1]), Vec::new());
        for &k in ks {
            for &asked in recalls {
                let answers = self.search(queries, k, Quality::Recall(asked));
                let delivered = self.recall_of(queries, &answers, &truth, k);
                let report = format!("k {k}: asked for {asked}, got {delivered:.4}, {:?}", answers.work());
                println!("{report}");
                if delivered < asked - RECALL_SHORTFALL || !has_walked(&self.index, &answers) {
                    faults.push(report);
                }
            }
        }
        assert!(faults.is_empty(), "recall fell short, or came from a scan: {faults:#?}");
    }
}

fn has_walked(index: &Index, answers: &Answers) -> bool {
    let (work, scan) = (answers.work(), index.len() * answers.len() as u64);
    let is_indexed = index.info().unwrap().segments.iter().all(|segment| segment.index.is_some());
    is_indexed && work.codes_scored > 0 && work.exact_distances < scan / 4
}

/// Keeps a test of the graph from passing by a scan.
#[track_caller]
pub fn assert_walked(index: &Index, answers: &Answers) {
    assert!(has_walked(index, answers), "{} queries were scanned: {:?}", answers.len(), answers.work());
}
