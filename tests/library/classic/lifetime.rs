//! A file has one method and one hash function for all its life.

use super::mirror::{Ask, EXACT, Mirror, USUAL, codes_of, given, graph, hashed, shuffled_ids};
use super::points::{Form, Points};
use crate::bad_input::assert_invalid;
use crate::case::{Folder, always_indexed};
use crate::data::Random;
use crate::ledger::segments;
use annfile::Projection::{Bre, Itq, Lsh, MinHash, Pcah, Sh, Sikh, Ssh};
use annfile::{
    Builder, Column, Error, FieldType, Gnns, Graph, IdKind, Index, Method, Metric, Quantizer, Start, Strategy,
};
use annfile::{Thresholds, Vectors, Writer};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const SAME_BUCKET: Ask = Ask { k: 1, strategy: Strategy::Buckets { max_hamming: Some(0) }, ..USUAL };

fn kinds() -> [(Form, Metric, Method); 8] {
    let with = |kind, method| Method { graph: Some(kind), ..method };
    [
        (Form::Floats, Metric::L2, Method { rounds: Some(2), ..graph(Graph::Aknn) }),
        (
            Form::Floats,
            Metric::Cosine,
            Method { tables: Some(2), ..with(Graph::SmallWorld, hashed(Itq, 12)) },
        ),
        (
            Form::Floats,
            Metric::L1,
            Method { quantizer: Some(Quantizer::Npq), ..with(Graph::Fast, hashed(Sikh, 8)) },
        ),
        (Form::Floats, Metric::L2, with(Graph::SmallWorld, given(3))),
        (Form::Bools, Metric::Hamming, with(Graph::Aknn, given(1))),
        (Form::Packed, Metric::Hamming, hashed(Ssh, 10)),
        (Form::Sparse, Metric::L2, with(Graph::Naive, hashed(Sh, 10))),
        (Form::Sparse, Metric::Jaccard, Method { tables: Some(3), ..hashed(MinHash, 16) }),
    ]
}

/// Each row is found in the bucket of its own code.
fn assert_found_by_code(mirror: &Mirror, like: &Points) {
    let rows = mirror.rows.values().filter(|point| !point.is_empty()).step_by(7).cloned().collect();
    let answers = mirror.search(&Points { rows, ..*like }, SAME_BUCKET);
    assert!(!answers.is_empty() && answers.iter().all(|hits| hits[0].distance == 0.0));
}

#[test]
fn a_row_keeps_its_code_through_every_change() {
    for (form, metric, method) in kinds() {
        let (rows, ids) = (Points::with_queries(450, form, 700, 0).0, shuffled_ids(0..700));
        let mut mirror = Mirror::new(&rows.select(0..300), metric, method);
        let (method, known) = (mirror.index.method(), mirror.codes_for(&rows));
        let check = |mirror: &Mirror| {
            let code_of = |point| known[rows.rows.iter().position(|other| other == point).unwrap()].clone();
            assert!(
                codes_of(&mirror.index)
                    == mirror.rows.iter().map(|(&id, point)| (id, code_of(point))).collect()
            );
            assert_eq!(mirror.index.method(), method);
            assert_found_by_code(mirror, &rows);
            mirror.check();
        };
        mirror.change(&rows.select(300..303), &ids[300..303], &[]);
        mirror.change(&rows.select(303..700), &ids[250..647], &ids[..120]);
        check(&mirror);
        assert_eq!(mirror.index.code_of(ids[0]).unwrap(), None);
        mirror.index = mirror.writer.upkeep().unwrap();
        assert!(segments(&mirror.index) < 3);
        check(&mirror);
        mirror.index = mirror.writer.compact().unwrap();
        check(&mirror);
        // The hash function outlives the rows that it was trained on.
        mirror.delete(|_| true);
        mirror.index = mirror.writer.compact().unwrap();
        mirror.change(&rows.select(600..700), &ids[..100], &[]);
        check(&mirror);
    }
}

#[test]
fn a_method_applies_to_3_rows_as_to_30000() {
    let rows = Points::with_queries(451, Form::Floats, 30_000, 0).0;
    let walks =
        Ask { strategy: Strategy::Gnns(Gnns { start: Start::Hash, ..Gnns::default() }), ..SAME_BUCKET };
    let small = [Lsh, Pcah, Itq, Sh, Sikh, Ssh, Bre].map(|projection| (3, projection, 2));
    for (count, projection, bits) in small.into_iter().chain([(30_000, Lsh, 24)]) {
        let method = Method {
            graph: Some(Graph::Aknn),
            max_hamming: Some(2),
            degree: Some(2),
            ..hashed(projection, bits)
        };
        let usual = |builder: Builder| builder.thresholds(Thresholds::default());
        let mirror =
            Mirror::build(&rows.select(0..count), (IdKind::Number, &shuffled_ids(0..count)), method, usual)
                .unwrap();
        let segment = &mirror.index.info().unwrap().segments[0];
        assert!(segment.code_bits == bits && segment.knn_edges >= Some(3 * count as u64 / 2), "{segment:?}");
        for ask in [SAME_BUCKET, walks, Ask { strategy: Strategy::Codes, ..SAME_BUCKET }, USUAL] {
            assert!(
                mirror.search(&rows.select(0..3), ask).iter().all(|hits| hits[0].distance == 0.0),
                "{ask:?}"
            );
        }
    }
}

#[test]
fn a_created_file_is_trained_by_its_first_rows() {
    for (form, metric, method) in kinds() {
        let (rows, queries) = Points::with_queries(452, form, 200, 2);
        let mut mirror = Mirror::new(&rows.select([]), metric, method);
        assert!(
            codes_of(&mirror.index).is_empty()
                && mirror.search(&queries, SAME_BUCKET).iter().all(<[_]>::is_empty)
        );
        mirror.index = mirror.writer.compact().unwrap();
        mirror.change(&rows, &shuffled_ids(0..200), &[]);
        assert!(codes_of(&mirror.index) == codes_of(&Mirror::new(&rows, metric, method).index));
        assert_found_by_code(&mirror, &rows);
        mirror.check();
    }
}

#[test]
fn too_few_first_rows_are_refused_and_leave_the_file_untrained() {
    let (folder, rows) = (Folder::new(), Random::new(453).normal_rows(20, 10));
    let (writer, before) =
        (folder.builder(10).method(hashed(Pcah, 8)).create().unwrap().writer(), folder.bytes());
    let add = |count| {
        let mut transaction = writer.begin()?;
        transaction.add(rows.select(0..count).vectors())?;
        transaction.commit()
    };
    assert_invalid(add(5), "pcah needs 8 components, but 5 rows");
    assert!(folder.bytes() == before);
    assert_eq!(codes_of(&add(20).unwrap().index).len(), 20);
}

#[test]
fn steady_churn_keeps_size_and_segments_in_bounds() {
    const LIVE: usize = 600;
    const SPARE_BYTES: usize = 64 << 10;
    let thresholds = Thresholds { least_indexed_rows: 256, spare_bytes: SPARE_BYTES, ..always_indexed() };
    for (form, metric, method) in [
        (Form::Floats, Metric::L2, graph(Graph::Aknn)),
        (Form::Sparse, Metric::Cosine, Method::default()),
        (Form::Floats, Metric::L1, graph(Graph::None)),
    ] {
        let ((rows, queries), mut random) =
            (Points::with_queries(454, form, LIVE + 2000, 20), Random::new(455));
        let mut mirror = Mirror::new(&rows.select(0..LIVE), metric, method);
        mirror.writer = mirror.index.writer().thresholds(thresholds);
        let most_bytes = 2 * mirror.folder.bytes().len() + SPARE_BYTES;
        for part in (LIVE..rows.len()).step_by(20).map(|first| first..first + 20) {
            let mut live = Vec::from_iter(mirror.rows.keys().copied());
            let deleted = Vec::from_iter((0..20).map(|_| live.swap_remove(random.below(live.len()))));
            mirror.change(&rows.select(part.clone()), &shuffled_ids(part.clone()), &deleted);
            let (bytes, segments) = (mirror.folder.bytes().len(), segments(&mirror.index));
            assert!(bytes <= most_bytes && segments <= 12, "{part:?}: {bytes} bytes, {segments} segments");
        }
        mirror.check();
        mirror.assert_finds(&queries, EXACT, &mirror.rank_all(&queries));
        mirror.assert_recall(&queries, USUAL, &mirror.rank_all(&queries));
    }
}

#[test]
fn a_merge_takes_the_method_and_the_hash_function_of_the_first() {
    let (rows, ids) = (Points::with_queries(456, Form::Floats, 600, 0).0, shuffled_ids(0..600));
    // Full segments are copied where they can be.
    let thresholds = Thresholds { most_segment_rows: 200, ..always_indexed() };
    let build = |part: std::ops::Range<usize>, method| {
        let options = |builder: Builder| builder.thresholds(thresholds);
        Mirror::build(&rows.select(part.clone()), (IdKind::Number, &ids[part]), method, options).unwrap()
    };
    let (itq, usual) = (hashed(Itq, 12), Method::default());
    for (own_rows, own, other) in [
        (200, itq, itq),
        (200, itq, usual),
        (200, usual, itq),
        (200, graph(Graph::Aknn), itq),
        (200, given(2), given(2)),
        (0, itq, itq),
    ] {
        let (first, second, mut merged) = (build(0..own_rows, own), build(200..600, other), build(0..0, own));
        let writer = Writer::new(merged.folder.file()).overwrite(true).thresholds(thresholds);
        merged.index = writer.merge(&[first.folder.file(), second.folder.file()]).unwrap();
        merged.rows = first.rows.clone().into_iter().chain(second.rows.clone()).collect();
        merged.check();
        assert_eq!(merged.index.method(), first.index.method());
        if own == usual {
            assert!(
                merged
                    .index
                    .info()
                    .unwrap()
                    .segments
                    .iter()
                    .all(|it| it.index.is_some() && it.code_bits == 0)
            );
            continue;
        }
        assert_found_by_code(&merged, &rows);
        if own_rows > 0 {
            assert!(codes_of(&merged.index) == ids.iter().copied().zip(first.codes_for(&rows)).collect());
        }
    }
    let (sources, target) = ([build(0..9, given(2)), build(9..99, itq)], Folder::new());
    let paths = sources.each_ref().map(|source| source.folder.file());
    assert_invalid(Writer::new(target.file()).merge(&paths), "the size of a given code is 2");
    target.assert_holds(&[]);
}

#[test]
fn ssh_follows_its_labels_where_pcah_follows_the_variance() {
    let sides = Vec::from_iter((0..400).map(|row| ["left", "right"][row % 2]));
    let rows = Random::new(457).normal_rows(400, 6).map(|row, column, value| match column {
        0 => (row % 2) as f32 - 0.5 + 0.01 * value,
        _ => value,
    });
    let columns =
        [Column::new("other", FieldType::Integer, 0..400i64), Column::new("side", FieldType::Text, sides)];
    let agreement = |builder: Builder| {
        let codes = codes_of(&builder.build(rows.vectors().with_fields(&columns)).unwrap());
        let same = codes.iter().filter(|&(id, code)| u64::from(code[0] >> 7) == id % 2).count();
        same.max(400 - same)
    };
    let folder = Folder::new();
    let builder = |projection| folder.builder(6).overwrite(true).method(hashed(projection, 1));
    assert!(agreement(builder(Ssh).label("Side")) > 390);
    assert!(agreement(builder(Pcah)) < 260);
    assert_invalid(
        builder(Ssh).label("absent").build(rows.vectors().with_fields(&columns)),
        "ssh needs labels",
    );
}

#[test]
fn neither_threads_nor_the_budget_change_the_bytes() {
    let plain =
        [(Form::Sparse, Metric::Cosine), (Form::Bools, Metric::Hamming), (Form::Packed, Metric::Jaccard)];
    for (form, metric, method) in
        kinds().into_iter().chain(plain.map(|(form, metric)| (form, metric, Method::default())))
    {
        let (rows, ids) = (Points::with_queries(458, form, 600, 0).0, shuffled_ids(0..600));
        let build = |threads, budget| {
            let options = |builder: Builder| builder.metric(metric).threads(threads).memory(budget);
            Mirror::build(&rows, (IdKind::Number, &ids), method, options).map(|mirror| mirror.folder.bytes())
        };
        let Err(Error::BudgetTooSmall { needed_bytes, .. }) = build(1, 1) else {
            panic!("a byte was enough")
        };
        let expected = build(1, 1 << 30).unwrap();
        assert!(build(5, 1 << 30).unwrap() == expected && build(0, needed_bytes).unwrap() == expected);
    }
}

#[test]
fn a_build_can_be_cancelled_in_every_stage() {
    let rows = Random::new(459).embeddings(300, 12, 6);
    let mut all = BTreeSet::new();
    for method in
        [graph(Graph::Naive), graph(Graph::Fast), Method { graph: Some(Graph::Aknn), ..hashed(Itq, 6) }]
    {
        let build = |folder: &Folder, vectors: Vectors, last: Option<&'static str>| {
            let (stages, cancel) = (Arc::new(Mutex::new(BTreeSet::new())), Arc::new(AtomicBool::new(false)));
            let (builder, log) =
                (folder.builder(12).method(method).cancel_on(cancel.clone()), stages.clone());
            let builder = builder.thresholds(always_indexed()).progress(move |progress| {
                log.lock().unwrap().insert(progress.stage);
                cancel.fetch_or(Some(progress.stage) == last, Relaxed);
            });
            builder.build(vectors).map(|_: Index| stages.lock().unwrap().clone())
        };
        for stage in build(&Folder::new(), rows.vectors(), None).unwrap() {
            let folder = Folder::new();
            let result = build(&folder, rows.vectors(), Some(stage));
            assert!(matches!(result, Err(Error::Cancelled)), "{stage}: {result:?}");
            folder.assert_holds(&[]);
            all.insert(stage);
        }
    }
    assert!(all.is_superset(&["learning hashes", "hashing", "comparing"].into()), "{all:?}");
}
