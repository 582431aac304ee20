//! What makes no sense is refused with the reason, and writes nothing.

use super::mirror::{Mirror, given, graph, hashed};
use super::points::{Form, Points};
use crate::bad_input::assert_invalid;
use crate::case::Folder;
use annfile::Projection::{Itq, Lsh, MinHash, Pcah, Ssh};
use annfile::Quantizer::{Dbq, Mq, Npq, Sbq, Vbq};
use annfile::{
    Batch, Builder, Element, Gnns, Graph, MAX_DIM, MAX_SPARSE_DIM, Method, Metric, Start, Store, Strategy,
};
use annfile::{Vectors, eval};

#[track_caller]
fn assert_refused(dim: usize, options: impl FnOnce(Builder) -> Builder, words: &str) {
    let folder = Folder::new();
    println!("{words}");
    assert_invalid(options(folder.builder(dim)).start(), words);
    folder.assert_holds(&[]);
}

#[test]
fn codes_that_make_no_sense() {
    let (usual, lsh) = (Method::default(), hashed(Lsh, 16));
    let by = |quantizer| Method { quantizer: Some(quantizer), ..lsh };
    for (method, words) in [
        (hashed(MinHash, 32), "minhash needs sets"),
        (Method { given_code_bytes: Some(2), ..lsh }, "given codes only where there is no projection"),
        (Method { quantizer: Some(Sbq), ..usual }, "a quantizer only with a projection"),
        (Method { quantizer: Some(Mq), ..given(2) }, "a quantizer only with a projection"),
        (Method { bits: Some(8), ..usual }, "a number of bits only with a projection"),
        (Method { tables: Some(2), ..usual }, "tables only with a projection or given codes"),
        (Method { column_bits: Some(2), ..by(Vbq) }, "bits for each column only with mq or npq"),
        (Method { column_bits: Some(3), ..by(Mq) }, "1, 2 or 4 bits, and not 3"),
        (Method { column_bits: Some(0), ..by(Npq) }, "1, 2 or 4 bits, and not 0"),
        (Method { alpha: Some(0.5), ..by(Vbq) }, "alpha only with npq"),
        (Method { alpha: Some(1.5), ..by(Npq) }, "alpha must be from 0 to 1, and not 1.5"),
        (Method { alpha: Some(f32::NAN), ..by(Npq) }, "alpha must be from 0 to 1, and not NaN"),
        (Method { beta: Some(1.0), ..by(Mq) }, "beta only with npq or vbq"),
        (Method { beta: Some(0.0), ..by(Vbq) }, "beta must be from 0.01 to 100, and not 0"),
        (Method { tables: Some(0), ..lsh }, "tables must be from 1 to 128, and not 0"),
        (Method { tables: Some(129), ..lsh }, "tables must be from 1 to 128, and not 129"),
        (given(0), "given code must be from 1 to 1024, and not 0"),
        (given(1025), "given code must be from 1 to 1024, and not 1025"),
        (Method { tables: Some(2), ..given(3) }, "3 bytes cannot be shared out among 2 tables"),
        (hashed(Lsh, 0), "bits must be from 1 to 8192, and not 0"),
        (Method { bits: Some(1), ..by(Dbq) }, "bits must be from 2 to 8192, and not 1"),
        (Method { tables: Some(2), ..hashed(Lsh, 4097) }, "bits must be from 1 to 4096, and not 4097"),
        (hashed(Pcah, 11), "needs 11 principal components, but the vectors have only 10"),
        (Method { quantizer: Some(Mq), ..hashed(Itq, 22) }, "itq with 22 bits needs 11 principal components"),
        (hashed(Ssh, 4), "ssh needs a label field"),
    ] {
        assert_refused(10, |builder| builder.method(method), words);
    }
    assert_refused(10, |builder| builder.method(lsh).label("side"), "no other takes one");
    assert_refused(MAX_DIM, |builder| builder.method(hashed(Lsh, 2048)), "weights that an index may have");
}

#[test]
fn graphs_that_make_no_sense() {
    let (usual, fast, aknn) = (Method::default(), graph(Graph::Fast), graph(Graph::Aknn));
    for (method, words) in [
        (Method { degree: Some(8), ..graph(Graph::None) }, "a degree only with a graph"),
        (Method { degree: Some(0), ..fast }, "degree must be from 1 to 255, and not 0"),
        (Method { degree: Some(256), ..aknn }, "degree must be from 1 to 255, and not 256"),
        (Method { degree: Some(3), ..usual }, "small-world graph must be from 4 to 63, and not 3"),
        (Method { degree: Some(64), ..usual }, "small-world graph must be from 4 to 63, and not 64"),
        (Method { max_hamming: Some(1), ..fast }, "Hamming radius only with the graph aknn"),
        (Method { max_hamming: Some(8193), ..aknn }, "radius must be from 0 to 8192, and not 8193"),
        (Method { rounds: Some(2), ..usual }, "rounds only with the graph aknn"),
        (Method { rounds: Some(0), ..aknn }, "rounds must be from 1 to 128, and not 0"),
        (Method { rounds: Some(2), given_code_bytes: Some(2), ..aknn }, "given codes need a table for each"),
    ] {
        assert_refused(10, |builder| builder.method(method), words);
    }
    assert_refused(10, |it| it.element(Element::Sparse).method(graph(Graph::SmallWorld)), "needs dense rows");
    assert_refused(10, |it| it.method(fast).code_bytes(64), "only the small-world graph has a code size");
}

#[test]
fn metrics_and_elements_that_do_not_fit() {
    assert_refused(10, |it| it.element(Element::Bit), "bits need the metric hamming or jaccard, and not l2");
    assert_refused(10, |it| it.metric(Metric::Hamming).store(Store::I8), "always stored exactly");
    assert_refused(10, |it| it.element(Element::Sparse).store(Store::F16), "always stored exactly");
    assert_refused(MAX_DIM / 8 + 1, |it| it.element(Element::U8).metric(Metric::Hamming), "dimension 65544");
    assert_refused(MAX_SPARSE_DIM + 1, |it| it.element(Element::Sparse), "from 1 to 4294967295");
    for exponent in [0.05, 0.0, -1.0, f32::NAN] {
        assert_refused(10, |it| it.metric(Metric::Lp(exponent)), "must be at least 0.1");
        assert_invalid(format!("lp:{exponent}").parse::<Metric>(), "must be at least 0.1");
    }
    assert_invalid("lp:x".parse::<Metric>(), "lp:P with a number for P");
    for (text, name) in [("lp:1", "l1"), ("LP:2.0", "l2"), ("lp:inf", "lp:inf"), ("Jaccard", "jaccard")] {
        assert_eq!(text.parse::<Metric>().unwrap().to_string(), name);
    }
}

#[test]
fn searches_that_the_file_has_no_parts_for() {
    let (rows, query) = (Points::with_queries(460, Form::Floats, 20, 0).0, [0.5; 19]);
    let (usual, walks) = (Method::default(), |settings| Strategy::Gnns(settings));
    let (fast, gnns) = (graph(Graph::Fast), Gnns::default());
    for (method, strategy, words) in [
        (usual, Strategy::Buckets { max_hamming: None }, "needs hash codes"),
        (fast, Strategy::Codes, "needs hash codes"),
        (fast, walks(Gnns { start: Start::Hash, ..gnns }), "needs hash codes"),
        (hashed(Lsh, 8), Strategy::Walk, "needs a graph"),
        (graph(Graph::None), walks(gnns), "needs a graph"),
        (usual, walks(Gnns { expand: Some(4), ..gnns }), "only a kNN graph lists neighbours nearest first"),
        (fast, walks(Gnns { restarts: 0, ..gnns }), "must be at least 1"),
        (fast, walks(Gnns { steps: 0, ..gnns }), "must be at least 1"),
        (fast, walks(Gnns { expand: Some(0), ..gnns }), "must be at least 1"),
        (fast, walks(Gnns { restarts: usize::MAX, ..gnns }), "at most 1048576 restarts"),
        (given(2), Strategy::Codes, "each vector needs its own of 16 bits"),
    ] {
        assert_invalid(
            Mirror::new(&rows, Metric::L2, method).index.search(&query).strategy(strategy).run(),
            words,
        );
    }
    let [plain, coded] = [fast, given(2)].map(|method| Mirror::new(&rows, Metric::L2, method));
    assert_invalid(plain.index.search(&query).exact().strategy(Strategy::Walk).run(), "takes no strategy");
    assert_invalid(plain.index.search(&query).codes(&[1, 2]).run(), "takes none");
    assert_invalid(
        coded.index.search(&query).codes(&[1, 2, 3]).run(),
        "3 bytes, where 1 vectors need 2 each",
    );
    assert_invalid(plain.index.codes(), "has no hash codes");
    assert_invalid(plain.index.code_of(0), "has no hash codes");
    assert_invalid(eval::graph(&plain.index, usual, 1), "must be naive, fast or aknn");
    assert_invalid(eval::graph(&coded.index, fast, 1), "no codes");
}

/// Neither a transaction nor a search takes `vectors`, and the transaction goes on without them.
#[track_caller]
fn assert_not_taken(mirror: &Mirror, vectors: Vectors, words: &str) {
    assert_invalid(mirror.index.search_batch(vectors).run(), words);
    assert_not_added(mirror, vectors.into(), words);
}

#[track_caller]
fn assert_not_added(mirror: &Mirror, batch: Batch, words: &str) {
    let (before, mut transaction) = (mirror.folder.bytes(), mirror.writer.begin().unwrap());
    assert_invalid(transaction.add(batch), words);
    transaction.commit().unwrap();
    assert!(mirror.folder.bytes() == before);
    mirror.folder.assert_holds(&["index.ann"]);
}

#[test]
fn bad_rows_are_located() {
    let file = |form, metric, method| Mirror::new(&Points::with_queries(461, form, 9, 0).0, metric, method);
    let sparse = file(Form::Sparse, Metric::L2, Method::default());
    let rows = |indices, values| Vectors::sparse(&[0, 1, 3], indices, values, 9_000_000).unwrap();
    assert_not_taken(&sparse, rows(&[4, 4, 4], &[1.0; 3]), "row 1 has the index 4, which occurs twice");
    assert_not_taken(
        &sparse,
        rows(&[4, 9_000_000, 5], &[1.0; 3]),
        "row 1 has the index 9000000, which is not below",
    );
    assert_not_taken(
        &sparse,
        rows(&[4, 7, 5], &[1.0, f32::NAN, 1.0]),
        "row 1 has NaN or infinity in column 7",
    );
    assert_not_taken(
        &sparse,
        Vectors::new(&[1.0, f32::INFINITY], 1).unwrap(),
        "row 1 has NaN or infinity in column 0",
    );

    let (bools, mut values) = (file(Form::Bools, Metric::Jaccard, Method::default()), [1f32; 90]);
    values[47] = 2.0;
    assert_not_taken(&bools, Vectors::new(&values, 45).unwrap(), "row 1 has 2 in column 2");
    assert_not_taken(
        &bools,
        Vectors::new(&[255u8; 6], 6).unwrap(),
        "dimension 6, but the index has dimension 45",
    );
    assert_not_taken(
        &bools,
        Vectors::sets(&[0, 1], &[3], 45).unwrap(),
        "sparse, but those of the index are dense",
    );

    let packed = file(Form::Packed, Metric::Hamming, Method::default());
    assert_not_taken(&packed, Vectors::new(&[0.5f32; 13], 13).unwrap(), "row 0 has 0.5 in column 0");
    assert_not_taken(
        &packed,
        Vectors::new(&[true; 104], 104).unwrap(),
        "dimension 104, but the index has dimension 13",
    );

    let (coded, two) = (file(Form::Packed, Metric::Hamming, given(2)), Vectors::new(&[7u8; 26], 13).unwrap());
    assert_not_added(&coded, two.into(), "each vector needs its own of 16 bits");
    assert_not_added(&coded, two.with_codes(&[1, 2]), "2 bytes, where 2 vectors need 2 each");
    assert_not_added(&packed, two.with_codes(&[1, 2]), "takes none");
}

#[test]
fn malformed_sparse_matrices() {
    assert_invalid(Vectors::sparse(&[0, 2], &[1, 2], &[1.0], 9), "1 values for 2 indices");
    assert_invalid(Vectors::sets(&[], &[], 9), "one more start than there are rows");
    assert_invalid(Vectors::sets(&[0, 2, 1], &[1, 2], 9), "row 1 ends before its start");
    assert_invalid(
        Vectors::sets(&[0, 3], &[1, 2], 9),
        "row 0 ends before its start, or after the last index",
    );
    assert_invalid(Vectors::sets(&[0], &[], 0), "dimension 0");
    assert_invalid(Vectors::from_bytes(&[0; 8], Element::Sparse, 1), "need their indices");
}
