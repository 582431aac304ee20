//! A file of any kind, and beside it the rows that it should hold. Each has the field `lot`: its id modulo 50.

use super::points::{Form, Point, Points, distance, rounding};
use crate::case::{Folder, always_indexed};
use crate::hits::assert_well_formed;
use crate::naming::{ids_of, number};
use annfile::{
    Answers, Batch, Builder, Column, FieldType, Graph, Hit, IdKind, Index, Method, Metric, Projection,
    Quality, Quantizer, Strategy, Transaction, Writer, field,
};
use std::collections::BTreeMap;

pub const LOTS: u64 = 50;
/// With a hundred queries, chance alone accounts for this much.
const RECALL_SHORTFALL: f64 = 0.02;

/// Distances and ids, nearest first.
pub type Ranking = Vec<(f64, u64)>;
pub type Codes = BTreeMap<u64, Vec<u8>>;

pub fn graph(graph: Graph) -> Method {
    Method { graph: Some(graph), ..Method::default() }
}

/// Codes, and no graph.
pub fn hashed(projection: Projection, bits: usize) -> Method {
    Method { projection: Some(projection), bits: Some(bits), ..graph(Graph::None) }
}

pub fn given(bytes: usize) -> Method {
    Method { given_code_bytes: Some(bytes), ..graph(Graph::None) }
}

/// Ids that do not ascend with the rows, so that a tie by row is no tie by id.
pub fn shuffled_ids(rows: std::ops::Range<usize>) -> Vec<u64> {
    rows.map(|row| row as u64 * 7919 % 100_003).collect()
}

pub fn codes_of(index: &Index) -> Codes {
    index.codes().unwrap().map(|row| row.map(|(id, code)| (number(&id), code)).unwrap()).collect()
}

/// The distance in each table: Manhattan where a column's bits are a number, and else Hamming.
pub fn code_distances(method: &Method, a: &[u8], b: &[u8]) -> impl Iterator<Item = usize> {
    assert!(
        a.len() == b.len() && method.quantizer != Some(Quantizer::Vbq),
        "only the file knows VBQ's columns"
    );
    let (bytes, width) = (a.len() / method.tables.unwrap(), method.column_bits.unwrap_or(1));
    let of_byte = move |(&a, &b): (&u8, &u8)| -> usize {
        let field = |byte: u8, shift: usize| usize::from(byte) >> shift & ((1 << width) - 1);
        match width {
            1 => (a ^ b).count_ones() as usize,
            _ => (0..8).step_by(width).map(|shift| field(a, shift).abs_diff(field(b, shift))).sum(),
        }
    };
    a.chunks(bytes).zip(b.chunks(bytes)).map(move |(a, b)| a.iter().zip(b).map(of_byte).sum())
}

/// The ids of the `count` codes that are nearest over all tables.
pub fn nearest_codes(method: &Method, codes: &Codes, own: &[u8], count: usize) -> Vec<u64> {
    let mut all: Vec<(usize, u64)> =
        codes.iter().map(|(&id, code)| (code_distances(method, own, code).sum(), id)).collect();
    all.sort_unstable();
    all.iter().take(count).map(|&(_, id)| id).collect()
}

fn as_batch<T>(points: &Points, ids: &[u64], method: &Method, take: impl FnOnce(Batch) -> T) -> T {
    let lots = [Column::new("lot", FieldType::Integer, ids.iter().map(|id| (id % LOTS) as i64))];
    let codes = points.outside_codes(method.given_code_bytes.unwrap_or(0));
    points.as_vectors(|vectors| take(vectors.with_fields(&lots).with_codes(&codes)))
}

/// The options of a search.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub k: usize,
    pub quality: Quality,
    pub strategy: Strategy,
    pub radius: f64,
    /// A filter leaves the rows of so many lots.
    pub lots: u64,
}

pub const USUAL: Ask = Ask {
    k: 10,
    quality: Quality::Recall(0.95),
    strategy: Strategy::Auto,
    radius: f64::INFINITY,
    lots: LOTS,
};
pub const EXACT: Ask = Ask { quality: Quality::Exact, ..USUAL };

impl Ask {
    /// The rows that the filter and the radius leave.
    pub fn narrow(&self, ranking: &[(f64, u64)]) -> Ranking {
        ranking
            .iter()
            .copied()
            .filter(|&(distance, id)| distance <= self.radius && id % LOTS < self.lots)
            .collect()
    }
}

pub struct Mirror {
    pub index: Index,
    pub writer: Writer,
    pub rows: BTreeMap<u64, Point>,
    pub folder: Folder,
    form: Form,
    id_kind: IdKind,
}

impl Mirror {
    pub fn new(points: &Points, metric: Metric, method: Method) -> Mirror {
        let ids = shuffled_ids(0..points.len());
        Mirror::build(points, (IdKind::Number, &ids), method, |builder| builder.metric(metric)).unwrap()
    }

    /// Even small segments are indexed, unless `options` say otherwise.
    pub fn build(
        points: &Points,
        (id_kind, ids): (IdKind, &[u64]),
        method: Method,
        options: impl FnOnce(Builder) -> Builder,
    ) -> annfile::Result<Mirror> {
        let folder = Folder::new();
        let mut builder = folder.builder(points.given_dim()).element(points.form.element()).method(method);
        if method.projection == Some(Projection::Ssh) {
            builder = builder.label("lot");
        }
        let mut build =
            options(builder.thresholds(always_indexed()).expected_rows(ids.len() as u64)).start()?;
        as_batch(points, ids, &method, |batch| build.add_with_ids(batch, &ids_of(id_kind, ids)))?;
        let (index, rows) = (build.finish()?, ids.iter().copied().zip(points.rows.clone()).collect());
        println!("{} rows of {:?}, {}, {method:?}", ids.len(), points.form, index.metric());
        let writer = index.writer().thresholds(always_indexed()).defer_upkeep(true);
        Ok(Mirror { index, writer, rows, folder, form: points.form, id_kind })
    }

    fn commit(&mut self, steps: impl FnOnce(&mut Transaction)) {
        let mut transaction = self.writer.begin().unwrap();
        steps(&mut transaction);
        let committed = transaction.commit().unwrap();
        committed.upkeep.unwrap();
        self.index = committed.index;
    }

    /// Upserts rows, and then deletes others, in one commit.
    pub fn change(&mut self, points: &Points, ids: &[u64], deleted: &[u64]) {
        let (method, kind) = (self.index.method(), self.id_kind);
        self.commit(|transaction| {
            as_batch(points, ids, &method, |batch| transaction.upsert(batch, &ids_of(kind, ids))).unwrap();
            assert_eq!(transaction.delete(&ids_of(kind, deleted)).unwrap(), Vec::<annfile::Id>::new());
        });
        self.rows.extend(ids.iter().copied().zip(points.rows.clone()));
        deleted.iter().for_each(|id| drop(self.rows.remove(id)));
    }

    pub fn delete(&mut self, is_deleted: impl Fn(u64) -> bool) {
        let ids =
            ids_of(self.id_kind, &Vec::from_iter(self.rows.keys().copied().filter(|&id| is_deleted(id))));
        self.commit(|transaction| drop(transaction.delete(&ids).unwrap()));
        self.rows.retain(|&id, _| !is_deleted(id));
    }

    /// The file is sound, and its rows come back as they went in.
    pub fn check(&self) {
        assert_eq!(annfile::fsck(self.folder.file()).unwrap().problems, []);
        let index = Index::open(self.folder.file()).unwrap();
        assert_eq!(index.rows().count(), self.rows.len());
        for (row, (&id, point)) in index.rows().map(Result::unwrap).zip(&self.rows) {
            assert_eq!((number(&row.id), row.indices.is_some()), (id, self.form == Form::Sparse));
            assert!(row.indices.is_some() || row.vector.len() == index.dim());
            self.form.assert_is(&row, point);
        }
    }

    /// The codes that `points` get as rows of a copy of the file.
    pub fn codes_for(&self, points: &Points) -> Vec<Vec<u8>> {
        let (copy, ids) = (Folder::new(), Vec::from_iter((200_000..).take(points.len())));
        std::fs::write(copy.file(), self.folder.bytes()).unwrap();
        let mut transaction = Writer::new(copy.file()).defer_upkeep(true).begin().unwrap();
        let names = ids_of(self.id_kind, &ids);
        as_batch(points, &ids, &self.index.method(), |batch| transaction.add_with_ids(batch, &names))
            .unwrap();
        let index = transaction.commit().unwrap().index;
        names.iter().map(|id| index.code_of(id).unwrap().unwrap()).collect()
    }

    /// One batch, with the queries' codes if the file's are given.
    pub fn search(&self, queries: &Points, ask: Ask) -> Answers {
        let codes = queries.outside_codes(self.index.method().given_code_bytes.unwrap_or(0));
        let filter = field("lot").lt(ask.lots as i64);
        queries.as_vectors(|vectors| {
            let search = self.index.search_batch(vectors).codes(&codes).top(ask.k).radius(ask.radius);
            let search = search.quality(ask.quality).strategy(ask.strategy);
            if ask.lots < LOTS { search.filter(&filter) } else { search }.run().unwrap()
        })
    }

    /// The same, and checks that each query gets those hits alone.
    #[track_caller]
    pub fn search_both_ways(&self, queries: &Points, ask: Ask) -> Answers {
        let answers = self.search(queries, ask);
        assert_eq!(answers.len(), queries.len());
        for (query, hits) in answers.iter().enumerate() {
            assert_eq!(&self.search(&queries.select([query]), ask)[0], hits, "query {query} alone: {ask:?}");
        }
        answers
    }

    pub fn rank(&self, query: &Point, ids: impl IntoIterator<Item = u64>) -> Ranking {
        let metric = self.index.metric();
        let mut ranking: Ranking =
            ids.into_iter().map(|id| (distance(metric, query, &self.rows[&id]), id)).collect();
        ranking.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap());
        ranking
    }

    pub fn rank_all(&self, queries: &Points) -> Vec<Ranking> {
        queries.rows.iter().map(|query| self.rank(query, self.rows.keys().copied())).collect()
    }

    /// Checks that the hits are different rows of `ranking` at their true distances, and returns their ranks.
    #[track_caller]
    fn ranks_of(&self, hits: &[Hit], ranking: &[(f64, u64)], k: usize) -> Vec<usize> {
        assert_well_formed(hits, k.min(ranking.len()));
        assert!(hits.windows(2).all(|pair| pair[0].id != pair[1].id), "a row is hit twice: {hits:?}");
        let rank_of = |hit: &Hit| {
            let (id, slack) = (number(&hit.id), rounding(self.index.metric(), hit.distance));
            let near = ranking.partition_point(|row| row.0 < hit.distance - slack)..ranking.len();
            let rank = near
                .take_while(|&rank| ranking[rank].0 <= hit.distance + slack)
                .find(|&rank| ranking[rank].1 == id);
            rank.unwrap_or_else(|| {
                panic!("{hit:?} is {:?} in the model", ranking.iter().find(|row| row.1 == id))
            })
        };
        hits.iter().map(rank_of).collect()
    }

    /// The hits are the first `k` of `ranking`. Rows may swap places only by rounding.
    #[track_caller]
    pub fn assert_best(&self, hits: &[Hit], ranking: &[(f64, u64)], k: usize) {
        let ranks = self.ranks_of(hits, ranking, k);
        for (found, &expected) in ranks.iter().map(|&rank| ranking[rank]).zip(ranking) {
            let slack = 2.0 * rounding(self.index.metric(), expected.0);
            let is_swap = (found.0 - expected.0).abs() < slack;
            assert!(found == expected || is_swap, "{found:?} stands where {expected:?} belongs");
        }
    }

    /// Checks that each query gets the best of its ranking, alone and in a batch.
    #[track_caller]
    pub fn assert_finds(&self, queries: &Points, ask: Ask, rankings: &[Ranking]) -> Answers {
        println!("{ask:?}");
        let answers = self.search_both_ways(queries, ask);
        for (hits, ranking) in answers.iter().zip(rankings) {
            self.assert_best(hits, &ask.narrow(ranking), ask.k);
        }
        answers
    }

    /// Checks that the search delivers the recall that it asks for.
    #[track_caller]
    pub fn assert_recall(&self, queries: &Points, ask: Ask, rankings: &[Ranking]) -> Answers {
        let (answers, Quality::Recall(asked)) = (self.search(queries, ask), ask.quality) else {
            panic!("{ask:?}")
        };
        let recall =
            self.recall(&answers, &Vec::from_iter(rankings.iter().map(|all| ask.narrow(all))), ask.k);
        println!("{ask:?}: recall {recall:.4}, {:?}", answers.work());
        assert!(recall >= asked - RECALL_SHORTFALL, "recall {recall:.4} for {ask:?}");
        answers
    }

    /// Checks that each query has `k` true hits, and returns the share that are no farther than the k-th row.
    #[track_caller]
    pub fn recall(&self, answers: &Answers, rankings: &[Ranking], k: usize) -> f64 {
        let share = |(hits, ranking): (&[Hit], &Ranking)| {
            let (ranks, last) = (self.ranks_of(hits, ranking, k), ranking[hits.len() - 1].0);
            let limit = last + rounding(self.index.metric(), last);
            ranks.iter().filter(|&&rank| ranking[rank].0 <= limit).count() as f64 / hits.len() as f64
        };
        answers.iter().zip(rankings).map(share).sum::<f64>() / answers.len() as f64
    }
}
