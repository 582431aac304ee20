//! Looking codes up: buckets within a radius, ranking by code, multi-index hashing and MinHash bands.

use super::mirror::{
    Ask, EXACT, LOTS, Mirror, Ranking, USUAL, code_distances, codes_of, given, graph, hashed, nearest_codes,
};
use super::points::{Form, Points};
use crate::case::Folder;
use crate::data::Random;
use crate::naming::number;
use annfile::Projection::{Bre, Itq, Lsh, MinHash, Pcah, Sh, Sikh, Ssh};
use annfile::{Graph, Method, Metric, Quality, Quantizer, Strategy, Vectors};

const QUERIES: usize = 14;

fn buckets(radius: usize) -> Ask {
    Ask { strategy: Strategy::Buckets { max_hamming: Some(radius) }, ..USUAL }
}

fn quantized(quantizer: Quantizer, method: Method) -> Method {
    Method { quantizer: Some(quantizer), ..method }
}

fn tables(count: usize, method: Method) -> Method {
    Method { tables: Some(count), ..method }
}

/// Short and long codes, with a radius that holds a good share of the rows.
fn methods() -> [(Form, Metric, Method, usize); 13] {
    use Quantizer::{Dbq, Mq, Npq};
    [
        (Form::Floats, Metric::L2, hashed(Pcah, 11), 4),
        (Form::Floats, Metric::Cosine, tables(3, hashed(Itq, 12)), 3),
        (Form::Floats, Metric::InnerProduct, hashed(Lsh, 100), 30),
        (Form::Floats, Metric::L1, quantized(Mq, hashed(Sh, 14)), 4),
        (Form::Floats, Metric::L2, tables(2, quantized(Mq, hashed(Lsh, 42))), 12),
        (Form::Floats, Metric::L2, Method { column_bits: Some(4), ..quantized(Npq, hashed(Ssh, 12)) }, 6),
        (Form::Floats, Metric::L2, quantized(Dbq, hashed(Sikh, 26)), 6),
        (Form::Floats, Metric::L2, given(2), 4),
        (Form::Bools, Metric::Hamming, tables(4, given(20)), 8),
        (Form::Packed, Metric::Hamming, hashed(Bre, 9), 2),
        (Form::Packed, Metric::Jaccard, tables(5, hashed(MinHash, 24)), 5),
        (Form::Sparse, Metric::Cosine, tables(2, hashed(Lsh, 16)), 4),
        (Form::Sparse, Metric::L2, hashed(Pcah, 7), 2),
    ]
}

/// Returns how often a query alone probed its buckets, and how often it scanned the codes.
fn check_buckets(mirror: &Mirror, queries: &Points, radii: [usize; 3]) -> [usize; 2] {
    let (method, codes, own_codes) =
        (mirror.index.method(), codes_of(&mirror.index), mirror.codes_for(queries));
    let mut ways = [0, 0];
    for radius in radii {
        let rank = |(query, own): (_, &Vec<u8>)| {
            let near = codes
                .iter()
                .filter(|(_, code)| code_distances(&method, own, code).any(|apart| apart <= radius));
            mirror.rank(query, near.map(|(&id, _)| id))
        };
        let rankings: Vec<Ranking> = queries.rows.iter().zip(&own_codes).map(rank).collect();
        let work = mirror.assert_finds(queries, buckets(radius), &rankings).work();
        assert_eq!(
            work.exact_distances,
            rankings.iter().flatten().count() as u64,
            "each candidate is measured once"
        );
        mirror.assert_finds(queries, Ask { k: usize::MAX, lots: 20, ..buckets(radius) }, &rankings);
        let scored = mirror.search(&queries.select([0]), buckets(radius)).work().codes_scored;
        ways[usize::from(scored >= mirror.index.len() * method.tables.unwrap() as u64)] += 1;
    }
    ways
}

fn check_ranking(mirror: &Mirror, queries: &Points) {
    let (method, codes, own_codes) =
        (mirror.index.method(), codes_of(&mirror.index), mirror.codes_for(queries));
    for (count, k, lots) in [(1, 1, LOTS), (25, 25, LOTS), (200, 10, LOTS), (30, 30, 5)] {
        let codes = codes.clone().into_iter().filter(|(id, _)| id % LOTS < lots).collect();
        let rank =
            |(query, own): (_, &Vec<u8>)| mirror.rank(query, nearest_codes(&method, &codes, own, count));
        let rankings: Vec<Ranking> = queries.rows.iter().zip(&own_codes).map(rank).collect();
        let ask = Ask { k, lots, quality: Quality::Effort(count), strategy: Strategy::Codes, ..USUAL };
        assert_eq!(
            mirror.assert_finds(queries, ask, &rankings).work().exact_distances,
            (count * QUERIES) as u64
        );
    }
}

#[test]
fn buckets_and_ranking_rerank_exactly_the_rows_that_the_codes_name() {
    let mut ways = Vec::new();
    for (form, metric, method, wide) in methods() {
        let (rows, queries) = Points::with_queries(410, form, 2500, QUERIES);
        let mut mirror = Mirror::new(&rows, metric, method);
        let segment = &mirror.index.info().unwrap().segments[0];
        assert!(segment.tables >= method.tables.unwrap_or(1) && segment.code_bits > 0, "{segment:?}");
        mirror.delete(|id| id % 7 == 0);
        ways.push(check_buckets(&mirror, &queries, [0, 1, wide]));
        check_ranking(&mirror, &queries);
    }
    assert!(ways.iter().filter(|ways| !ways.contains(&0)).count() > 6, "probed and scanned: {ways:?}");
}

#[test]
fn buckets_span_segments_of_any_size() {
    let (rows, queries) = Points::with_queries(411, Form::Floats, 800, QUERIES);
    for method in [tables(2, hashed(Itq, 8)), given(1), Method { graph: None, ..hashed(Lsh, 9) }] {
        let mut mirror = Mirror::new(&rows.select(0..500), Metric::L2, method);
        for part in [500..797, 797..800] {
            mirror.change(
                &rows.select(part.clone()),
                &Vec::from_iter(part.map(|row| 100_003 + row as u64)),
                &[],
            );
        }
        check_buckets(&mirror, &queries, [0, 2, usize::MAX]);
        let by_default = Ask { strategy: Strategy::Buckets { max_hamming: None }, ..USUAL };
        assert_eq!(mirror.search(&queries, by_default), mirror.search(&queries, buckets(2)));
    }
}

#[test]
fn variable_bit_codes_are_probed_as_they_are_scanned() {
    let (rows, queries) = Points::with_queries(412, Form::Floats, 2500, 40);
    let mirror = Mirror::new(
        &rows,
        Metric::L2,
        Method { beta: Some(1.0), ..quantized(Quantizer::Vbq, hashed(Pcah, 12)) },
    );
    let count = |radius| {
        mirror.search_both_ways(&queries, Ask { k: 2500, ..buckets(radius) }).iter().flatten().count()
    };
    let counts = [0, 1, 2, 3].map(count);
    assert!(counts[0] > 0 && counts.is_sorted_by(|a, b| a < b), "{counts:?}");
    mirror.assert_finds(&queries, buckets(999), &mirror.rank_all(&queries));
}

#[test]
fn multi_index_hashing_equals_a_linear_scan() {
    const ROWS: usize = 30_000;
    for bytes in [3, 8, 13, 32] {
        let mut random = Random::new(413);
        let centres: Vec<u8> = (0..1000 * bytes).map(|_| random.bits() as u8).collect();
        let mut all: Vec<u8> = centres.iter().copied().cycle().take((ROWS + 20) * bytes).collect();
        for code in all.chunks_mut(bytes) {
            (0..random.below(4)).for_each(|_| code[random.below(bytes)] ^= 1 << random.below(8));
        }
        // The last queries are far from every row.
        all.extend((0..4 * bytes).map(|_| random.bits() as u8));
        let ((rows, queries), folder) = (all.split_at(ROWS * bytes), Folder::new());
        let builder = folder.builder(bytes).metric(Metric::Hamming).method(graph(Graph::None));
        let index = builder.build(Vectors::new(rows, bytes).unwrap()).unwrap();
        let scan = |query: &[u8]| {
            let apart = |row: &[u8]| row.iter().zip(query).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
            let mut all: Vec<(u32, u64)> = rows.chunks(bytes).map(apart).zip(0..).collect();
            all.sort_unstable();
            all
        };
        let scans: Vec<_> = queries.chunks(bytes).map(scan).collect();
        for (k, radius) in
            [(1, 999.0), (10, 999.0), (100, 999.0), (ROWS, 0.0), (ROWS, 3.5), (ROWS, 9.0), (5, 2.0)]
        {
            for ask in [EXACT, USUAL] {
                let search = |queries| {
                    let search = index.search_batch(Vectors::new(queries, bytes).unwrap());
                    search.top(k).radius(radius).quality(ask.quality).run().unwrap()
                };
                let (batch, mut probed) = (search(queries), 0);
                for ((query, hits), scan) in queries.chunks(bytes).zip(batch.iter()).zip(&scans) {
                    let expected = scan
                        .iter()
                        .map(|&(apart, id)| (f64::from(apart), id))
                        .take_while(|row| row.0 <= radius);
                    let (found, alone) =
                        (hits.iter().map(|hit| (hit.distance, number(&hit.id))), search(query));
                    assert!(
                        found.eq(expected.take(k)) && alone[0] == *hits,
                        "{bytes} bytes, k {k}, radius {radius}"
                    );
                    probed += usize::from(alone.work().exact_distances < ROWS as u64 / 10);
                }
                assert!(
                    probed >= 10 || (k > 10 && radius > 4.0),
                    "{bytes} bytes, k {k}, radius {radius}: {probed} probed"
                );
            }
        }
    }
}

#[test]
fn minhash_bands_collide_as_often_as_the_theory_says() {
    const PAIRS: u32 = 1000;
    // Each pair has 40 members in all, and none of another pair's.
    for (shared, chance) in [(8, 0.050), (20, 0.873)] {
        let sets = |first: u32| {
            let set =
                |pair| (first..first + 20 + shared / 2).map(|member| (40 * pair + member, 1.0)).collect();
            Points { form: Form::Sparse, dim: 40 * PAIRS as usize, rows: (0..PAIRS).map(set).collect() }
        };
        let mirror = Mirror::new(&sets(0), Metric::Jaccard, Method { bits: None, ..hashed(MinHash, 0) });
        let ask = Ask { k: 1, radius: 0.9, strategy: Strategy::Buckets { max_hamming: None }, ..USUAL };
        let share =
            mirror.search(&sets(20 - shared / 2), ask).iter().flatten().count() as f64 / f64::from(PAIRS);
        let error = f64::sqrt(chance * (1.0 - chance) / f64::from(PAIRS));
        assert!((share - chance).abs() < 3.5 * error, "{share} collide, and not {chance}");
    }
}
