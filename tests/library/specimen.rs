//! A small file made by a recipe, and the check of all that it or a damaged copy answers.

use crate::aged::overwrite;
use crate::case::{Folder, always_indexed};
use crate::hits::assert_well_formed;
use crate::layout::{Layout, SLOTS, Section, Segment, number};
use crate::recipes::Recipe;
use crate::strategies::{may_find_fewer, strategies_of};
use annfile::{Error, Hit, Id, Index, Metric, Quality, Result, Strategy, Thresholds, Writer, fsck};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

/// Enough for hash tables, and for a walk on a kNN graph.
pub const ROWS: usize = 300;
const K: usize = 3;
/// The first are rows of the file. Together they take the path for batches.
const QUERIES: [u64; 7] = [7, 96, 250, 1000, 1001, 1002, 1003];

pub struct Specimen {
    pub recipe: Recipe,
    pub folder: Folder,
    /// The values of each live row.
    pub rows: BTreeMap<u64, Vec<f32>>,
    pub bytes: Vec<u8>,
    /// The code of each row when it was added.
    pub codes: BTreeMap<u64, Vec<u8>>,
}

fn thresholds() -> Thresholds {
    Thresholds { least_indexed_rows: 200, ..always_indexed() }
}

pub fn writer(path: &Path) -> Writer {
    Writer::new(path).thresholds(thresholds()).threads(1).defer_upkeep(true)
}

fn number_of(id: &Id) -> u64 {
    id.number().unwrap()
}

pub fn codes_of(index: &Index) -> Result<BTreeMap<u64, Vec<u8>>> {
    if !index.method().has_codes() {
        return Ok(BTreeMap::new());
    }
    index.codes()?.map(|found| found.map(|(id, code)| (number_of(&id), code))).collect()
}

/// None without a kNN graph, as they would then only come from more searches.
fn neighbours_of(index: &Index) -> Result<Vec<(Id, Vec<Hit>)>> {
    if index.method().has_knn_graph() { index.neighbours(K).collect() } else { Ok(Vec::new()) }
}

/// By the table of metrics in `format-spec/`.
pub fn distance(metric: Metric, a: &[f32], b: &[f32]) -> f64 {
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())).sum::<f64>()
    };
    let differing = || sum(&|a, b| ((a == 0.0) != (b == 0.0)).into());
    match metric {
        Metric::L2 => distance(Metric::Lp(2.0), a, b),
        Metric::L1 => distance(Metric::Lp(1.0), a, b),
        Metric::Lp(f32::INFINITY) => a.iter().zip(b).map(|(a, b)| f64::from(a - b).abs()).fold(0.0, f64::max),
        Metric::Lp(p) => sum(&|a, b| (a - b).abs().powf(p.into())).powf(f64::from(p).recip()),
        Metric::InnerProduct => -sum(&|a, b| a * b),
        Metric::Cosine => {
            1.0 - sum(&|a, b| a * b) / (sum(&|a, _| a * a) * sum(&|_, b| b * b)).sqrt().max(1e-9)
        }
        Metric::Hamming => differing(),
        _ => differing() / sum(&|a, b| (a != 0.0 || b != 0.0).into()).max(1.0),
    }
}

pub fn is_near(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-5 * expected.abs().max(1.0)
}

impl Specimen {
    /// One indexed segment.
    pub fn new(recipe: Recipe) -> Specimen {
        Specimen::of_ids(recipe, 0..ROWS as u64)
    }

    pub fn of_ids(recipe: Recipe, ids: Range<u64>) -> Specimen {
        println!("{recipe:?}");
        let (folder, ids) = (Folder::new(), Vec::from_iter(ids));
        let mut build = recipe.builder(&folder.file()).thresholds(thresholds()).threads(1).start().unwrap();
        recipe.with_batch(&ids, |batch| build.add_with_ids(batch, &ids)).unwrap();
        let (rows, codes) = Default::default();
        let mut specimen = Specimen { recipe, folder, rows, bytes: Vec::new(), codes };
        specimen.take_in(&build.finish().unwrap(), &ids);
        specimen
    }

    /// The same with deleted rows, and a small second segment.
    pub fn changed(recipe: Recipe) -> Specimen {
        let mut specimen = Specimen::new(recipe);
        specimen.commit(400..420, &[0, 3, 250]);
        specimen
    }

    pub fn commit(&mut self, added: Range<u64>, deleted: &[u64]) {
        let (mut transaction, added) = (self.writer().begin().unwrap(), Vec::from_iter(added));
        self.recipe.with_batch(&added, |batch| transaction.add_with_ids(batch, &added)).unwrap();
        transaction.delete(deleted).unwrap();
        self.rows.retain(|id, _| !deleted.contains(id));
        self.take_in(&transaction.commit().unwrap().index, &added);
    }

    /// Notes that the file has become `index`, with the `added` rows. The other rows must keep their codes.
    pub fn take_in(&mut self, index: &Index, added: &[u64]) {
        self.rows.extend(added.iter().map(|&id| (id, self.recipe.values(id))));
        let codes = codes_of(index).unwrap();
        assert!(codes.iter().all(|(id, code)| self.codes.get(id).is_none_or(|before| before == code)));
        (self.codes, self.bytes) = (codes, self.folder.bytes());
    }

    pub fn writer(&self) -> Writer {
        writer(&self.folder.file())
    }

    pub fn layout(&self) -> Layout {
        Layout::read(&self.bytes, SLOTS[0]).unwrap()
    }

    pub fn segment(&self) -> Segment {
        self.layout().segments.remove(0)
    }

    /// The hasher, or a section of the first segment.
    pub fn section(&self, kind: usize) -> Section {
        self.layout().sections().find(|section| section.kind == kind).expect("a section of this kind").clone()
    }

    pub fn word(&self, offset: usize) -> usize {
        number(&self.bytes, offset, 4).unwrap()
    }

    /// The id of each row of the first segment.
    pub fn ids(&self) -> Vec<u64> {
        self.section(crate::layout::kind::IDS).range.step_by(8).map(|at| self.word(at) as u64).collect()
    }

    /// A copy in which one bit of the byte at `offset` is changed.
    pub fn flipped(&self, offset: usize) -> Folder {
        let (copy, mut bytes) = (Folder::new(), self.bytes.clone());
        bytes[offset] ^= 1;
        overwrite(&copy.file(), &bytes);
        copy
    }

    /// The file at `path` passes fsck, and gives true answers without an error.
    #[track_caller]
    pub fn assert_sound(&self, path: &Path) {
        let (report, errors) = (fsck(path).unwrap(), self.errors_of(path));
        assert!(report.is_ok() && errors.is_empty(), "{:?}, {errors:?}", report.problems);
    }

    /// Uses a file in every way, checks that whatever it answers is true of these rows, and returns the errors.
    pub fn errors_of(&self, path: &Path) -> Vec<Error> {
        let index = match Index::open(path) {
            Ok(index) => index,
            Err(error) => return vec![error],
        };
        let searches =
            self.search_in_every_way(&index, |query, hits, quality| self.assert_true(query, hits, quality));
        let codes = codes_of(&index).map(|codes| assert!(codes == self.codes, "the codes are wrong"));
        let others = [self.check_rows(&index), codes, self.check_neighbours(&index), index.info().map(drop)];
        searches.into_iter().chain(others).filter_map(Result::err).collect()
    }

    /// The same for a file with right checksums whose rows may be others, so that only the form of its hits is known.
    pub fn errors_of_another(&self, path: &Path) -> Vec<Error> {
        let index = match Index::open(path) {
            Ok(index) => index,
            Err(error) => return vec![error],
        };
        let others = [
            index.rows().try_for_each(|row| row.map(drop)),
            codes_of(&index).map(drop),
            neighbours_of(&index).map(drop),
        ];
        self.search_in_every_way(&index, |_, _, _| ())
            .into_iter()
            .chain(others)
            .filter_map(Result::err)
            .collect()
    }

    /// Calls `check` with each query's values, its well-formed hits, and the quality that was asked for.
    fn search_in_every_way(&self, index: &Index, check: impl Fn(&[f32], &[Hit], Quality)) -> Vec<Result<()>> {
        let mut ways = vec![(Strategy::Auto, Quality::Exact), (Strategy::Auto, Quality::Recall(0.8))];
        ways.extend(
            strategies_of(&index.method()).into_iter().map(|strategy| (strategy, Quality::Effort(8))),
        );
        let search = |queries: &[u64], (strategy, quality)| {
            let answers = self.recipe.with_vectors(queries, |vectors, codes| {
                index
                    .search_batch(vectors)
                    .codes(codes)
                    .top(K)
                    .strategy(strategy)
                    .quality(quality)
                    .threads(1)
                    .run()
            })?;
            for (&id, hits) in queries.iter().zip(answers.iter()) {
                assert_well_formed(hits, if may_find_fewer(strategy) { hits.len().min(K) } else { K });
                check(&self.recipe.values(id), hits, quality);
            }
            Ok(())
        };
        ways.into_iter().flat_map(|way| [search(&QUERIES, way), search(&QUERIES[..1], way)]).collect()
    }

    fn check_rows(&self, index: &Index) -> Result<()> {
        let rows = index.rows().collect::<Result<Vec<_>>>()?;
        assert!(rows.iter().map(|row| number_of(&row.id)).eq(self.rows.keys().copied()), "the ids are wrong");
        for row in rows {
            let id = number_of(&row.id);
            assert_eq!((row.vector, row.indices), self.recipe.row(id), "row {id}");
            assert!(
                index.method().given_code_bytes.is_none() || self.codes[&id] == self.recipe.given_code(id)
            );
        }
        Ok(())
    }

    fn assert_true(&self, query: &[f32], hits: &[Hit], quality: Quality) {
        assert!(hits.windows(2).all(|pair| pair[0].id != pair[1].id), "a row is repeated: {hits:?}");
        for hit in hits {
            let expected = distance(self.recipe.metric, query, &self.rows[&number_of(&hit.id)]);
            assert!(is_near(hit.distance, expected), "{hit:?} is really at {expected}");
        }
        if quality == Quality::Exact {
            let are_nearest =
                hits.iter().zip(self.truth(query)).all(|(hit, least)| is_near(hit.distance, least));
            assert!(are_nearest, "an exact search misses a hit: {hits:?}");
        }
    }

    /// The distances of all rows, ascending.
    pub fn truth(&self, query: &[f32]) -> Vec<f64> {
        let mut truth =
            Vec::from_iter(self.rows.values().map(|row| distance(self.recipe.metric, query, row)));
        truth.sort_by(f64::total_cmp);
        truth
    }

    fn check_neighbours(&self, index: &Index) -> Result<()> {
        for (id, hits) in neighbours_of(index)? {
            assert!(
                hits.len() <= K && hits.iter().all(|hit| hit.id != id),
                "row {id} has the neighbours {hits:?}"
            );
            self.assert_true(&self.rows[&number_of(&id)], &hits, Quality::default());
        }
        Ok(())
    }
}
