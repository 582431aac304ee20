//! A filtered search delivers the asked recall by each of its plans, wherever the matching rows lie.

use crate::case::{Case, segments_of};
use crate::data::{Random, Rows};
use crate::model::Model;
use annfile::{Element, Filter, Metric, Quality, Work};

/// Fewer queries at a time are planned as single ones.
const FEW_QUERIES: usize = 50;

/// The rows of a case that a filter leaves.
struct Part<'a> {
    case: &'a Case,
    filter: Filter,
    model: Model,
}

impl<'a> Part<'a> {
    fn new(case: &'a Case, rows: impl IntoIterator<Item = usize>) -> Part<'a> {
        let (all, rows) = (&case.model, Vec::from_iter(rows));
        let ids: Vec<u64> = rows.iter().map(|&row| all.ids[row]).collect();
        Part {
            case,
            filter: Filter::ids(&ids),
            model: Model::with_ids(ids, all.rows.select(rows), all.metric),
        }
    }

    /// The rows that are farthest along the first column.
    fn edge(case: &'a Case, count: usize) -> Part<'a> {
        let (rows, mut order) = (&case.model.rows, Vec::from_iter(0..case.model.rows.len()));
        order.sort_by(|&a, &b| rows.row(b)[0].total_cmp(&rows.row(a)[0]));
        Part::new(case, order.into_iter().take(count))
    }

    /// Checks every hit and the recall, in batches of `batch` queries. Returns the work of the mean query.
    #[track_caller]
    fn assert_recall(&self, queries: &Rows, k: usize, recall: f64, batch: usize) -> [usize; 2] {
        let (index, truth) = (&self.case.index, self.model.truth(queries, k));
        let (selection, mut work, mut found) = (index.select(&self.filter).unwrap(), Work::default(), 0);
        for first in (0..queries.len()).step_by(batch) {
            let some = queries.select(first..queries.len().min(first + batch));
            let answers =
                index.search_batch(some.vectors()).top(k).recall(recall).filter(&selection).run().unwrap();
            for ((query, hits), truth) in some.iter().zip(answers.iter()).zip(&truth[first..]) {
                self.model.assert_true(query, hits, k);
                found += self.model.count_within(query, hits, truth[truth.len() - 1]);
            }
            work += answers.work();
        }
        let (rows, delivered) = (selection.len(), found as f64 / (truth[0].len() * queries.len()) as f64);
        println!("{rows} rows, k {k}, batches of {batch}: asked for {recall}, got {delivered:.4}, {work:?}");
        assert!(delivered >= recall - 0.005, "asked for {recall}, got {delivered}");
        [work.codes_scored, work.exact_distances].map(|count| count as usize / queries.len())
    }
}

#[test]
fn scattered_and_distant_rows_are_found_at_the_asked_recall() {
    for metric in [Metric::L2, Metric::Cosine, Metric::InnerProduct] {
        let (rows, queries) = Random::new(1).embeddings(20_300, 64, 16).hold_out(300);
        let case = Case::new(rows, metric);
        for count in [10_000, 2500, 700] {
            for part in [Part::new(&case, 0..count), Part::edge(&case, count)] {
                for (k, recall) in [(1, 0.9), (10, 0.95), (10, 0.99), (60, 0.95)] {
                    let [codes, exact] = part.assert_recall(&queries, k, recall, FEW_QUERIES);
                    assert!(codes > 0 && exact < count / 2, "it was scanned");
                }
                part.assert_recall(&queries, 10, 0.95, queries.len());
            }
        }
    }
}

#[test]
fn a_filter_that_excludes_the_neighbourhood_scores_only_the_nearest_of_its_rows() {
    let (rows, queries) = Random::new(2).embeddings(41_000, 32, 6).hold_out(1000);
    let case = Case::new(rows, Metric::L2);
    let outside = queries.select((0..queries.len()).filter(|&row| queries.row(row)[0] < -0.3));
    let [codes, exact] = Part::edge(&case, 20_000).assert_recall(&outside, 10, 0.95, FEW_QUERIES);
    assert!(codes < 10_000 && exact < 100, "{codes} codes and {exact} vectors were read");
    let [codes, _] = Part::new(&case, 0..20_000).assert_recall(&outside, 10, 0.95, FEW_QUERIES);
    assert!(codes < 1500, "a walk would have scored fewer than {codes} codes");
}

#[test]
fn whole_clusters_and_copies_may_be_filtered_out() {
    let mut random = Random::new(3);
    let centres = random.normal_rows(40, 48).map(|_, _, value| 30.0 * value);
    // The rows of the first cluster are all one vector.
    let rows = random.around(&centres, 16_000, 1.0);
    let rows = rows.map(|row, column, value| if row % 40 == 0 { centres.row(0)[column] } else { value });
    let (case, queries) = (Case::new(rows, Metric::L2), random.around(&centres, 200, 1.0));
    for clusters in [0..1, 0..8, 1..21, 39..40] {
        let part = Part::new(&case, (0..16_000).filter(|row| clusters.contains(&(row % 40))));
        for k in [10, 500] {
            part.assert_recall(&queries, k, 0.95, FEW_QUERIES);
        }
    }
}

#[test]
fn few_matches_all_come_back_from_any_segment() {
    let (rows, queries) = Random::new(4).embeddings(7100, 40, 12).hold_out(100);
    let case = Case::build(Model::new(rows, Metric::L2), Element::F32, |builder| {
        builder.thresholds(segments_of(3000))
    });
    for rows in [vec![17], vec![5, 6999], Vec::from_iter((0..7000).step_by(300)), Vec::from_iter(2500..6500)]
    {
        let part = Part::new(&case, rows);
        for (recall, batch) in [(0.95, 1), (0.95, 100), (1.0, 1), (1.0, 100)] {
            part.assert_recall(&queries, 10, recall, batch);
        }
        let search = |query| case.index.search(query).top(5000).filter(&part.filter);
        assert_eq!(search(queries.row(0)).run().unwrap().len(), part.model.rows.len());
        let within = search(queries.row(1)).radius(5.0).quality(Quality::Effort(20)).run().unwrap();
        assert!(within.iter().all(|hit| hit.distance <= 5.0));
    }
}

#[test]
fn filtered_hits_do_not_depend_on_threads_or_neighbours_in_a_batch() {
    let (rows, queries) = Random::new(5).embeddings(12_200, 64, 12).hold_out(200);
    let case = Case::new(rows, Metric::L2);
    let filter = &Part::edge(&case, 5000).filter;
    let search = |queries: &Rows, threads| {
        case.index.search_batch(queries.vectors()).filter(filter).threads(threads).run().unwrap()
    };
    assert!(search(&queries, 1).iter().eq(search(&queries, 7).iter()));
    let few = queries.select(0..FEW_QUERIES);
    for (query, hits) in few.iter().zip(search(&few, 1).iter()) {
        assert_eq!(case.index.search(query).filter(filter).run().unwrap(), hits);
    }
}
