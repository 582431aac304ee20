//! First story detection: its scores against brute force, its bounds, and the detection cost.

use annfile::novelty::{DetectionCost, Detector, Document, Options};

use crate::novelty_model::{
    KINDS, Kind, Post, distance, observe, small_tables, stream, unit_vectors, verdicts,
};

const ROUNDING: f64 = 1e-5;

/// Each has words of its own.
fn unrelated(count: u32, words_each: u32) -> impl Iterator<Item = Post> {
    (0..count).map(move |post| Post::of(&Vec::from_iter(post * words_each..(post + 1) * words_each)))
}

#[track_caller]
fn assert_is_brute_force(options: Options, kind: Kind, posts: &[Post]) {
    let (vectors, verdicts) = (unit_vectors(kind, posts), verdicts(options, kind, posts));
    for (doc, (vector, verdict)) in vectors.iter().zip(&verdicts).enumerate() {
        let earlier = vectors[..doc].iter().filter(|earlier| !earlier.is_empty());
        let least = earlier.map(|earlier| distance(vector, earlier)).reduce(f64::min).unwrap_or(1.0);
        let (novelty, has_nearest) = if vector.is_empty() { (0.0, false) } else { (least, least != 1.0) };
        assert!((verdict.novelty - novelty).abs() < ROUNDING, "{kind:?}: {verdict:?} for {novelty}");
        assert_eq!((verdict.doc, verdict.nearest.is_some()), (doc as u64, has_nearest), "{kind:?}");
        let nearest = verdict.nearest.map(|nearest| nearest as usize);
        assert!(nearest.is_none_or(|it| it < doc && distance(vector, &vectors[it]) < least + ROUNDING));
        let joined = nearest.filter(|_| verdict.novelty < options.thread_distance);
        assert_eq!(verdict.thread, joined.map_or(doc as u64, |nearest| verdicts[nearest].thread));
    }
}

#[test]
fn exact_scores_are_those_of_brute_force() {
    for kind in KINDS {
        let options = Options { exact: true, recent: 1, thread_distance: 0.3, ..Options::default() };
        assert_is_brute_force(options, kind, &stream(1, 400, 12));
    }
}

#[test]
fn a_window_over_the_whole_stream_makes_the_back_off_exact() {
    let posts = stream(2, 400, 12);
    for kind in KINDS {
        assert_is_brute_force(Options { back_off: 0.0, ..small_tables() }, kind, &posts);

        // The usual back-off leaves a near neighbour from the tables alone, though there may be a nearer one.
        let exact = verdicts(Options { exact: true, ..Options::default() }, kind, &posts);
        for (usual, exact) in verdicts(small_tables(), kind, &posts).iter().zip(exact) {
            let is_left_alone = (exact.novelty..0.6).contains(&usual.novelty);
            assert!((usual.novelty - exact.novelty).abs() < ROUNDING || is_left_alone, "{usual:?} {exact:?}");
        }
    }
}

#[test]
fn the_back_off_looks_at_just_the_recent_documents() {
    let posts = Vec::from_iter(unrelated(6, 10).chain([Post::of(&[0, 100, 101, 102])]));
    let nearest = |recent| {
        let options = Options { tables: 1, bits: 20, bucket_size: 1, recent, ..Options::default() };
        verdicts(options, Kind::Text, &posts)[6].nearest
    };
    assert_eq!((nearest(6), nearest(5)), (Some(0), None));
}

#[test]
fn the_tables_alone_find_near_copies_from_far_back() {
    let copies = (0..100).map(|post| Post::of(&Vec::from_iter(post * 20..post * 20 + 19)));
    let posts = Vec::from_iter(unrelated(3000, 20).chain(copies));
    for kind in KINDS {
        let options = Options { tables: 30, bits: 10, bucket_size: 20, recent: 0, ..Options::default() };
        let verdicts = verdicts(options, kind, &posts);
        let found =
            (0..).zip(&verdicts[3000..]).filter(|(post, verdict)| verdict.nearest == Some(*post)).count();
        assert!(found >= 97, "{kind:?}: {found} of 100");
    }
}

#[test]
fn a_full_bucket_forgets_its_oldest_document() {
    // All have one direction and so one bucket, and of equally near documents the oldest wins.
    let options = Options { tables: 2, bits: 3, bucket_size: 4, recent: 0, ..Options::default() };
    let verdicts = verdicts(options, Kind::Counts, &vec![Post::of(&[7]); 20]);
    for verdict in &verdicts[1..] {
        assert_eq!((verdict.nearest, verdict.thread), (Some(verdict.doc.saturating_sub(4)), 0));
    }
}

#[test]
fn a_small_history_forgets_the_oldest_documents_and_keeps_the_rest_whole() {
    // About 600 of these fit, so the history wraps several times.
    let posts = Vec::from_iter(unrelated(4000, 200));
    let mut detector = Detector::new(Options { history_bytes: 1 << 20, ..small_tables() }).unwrap();
    observe(&mut detector, Kind::Counts, &posts);
    let oldest = (0..4000).find(|&doc| detector.text_of(doc).is_some()).unwrap() as usize;
    assert!((3350..3500).contains(&oldest), "{oldest}");
    for (doc, post) in posts.iter().enumerate().skip(oldest) {
        assert_eq!(detector.text_of(doc as u64), Some(&post.text[..140]));
    }
    let again = observe(&mut detector, Kind::Counts, &posts[oldest..]);
    assert!((oldest as u64..).zip(again).all(|(doc, it)| it.nearest == Some(doc) && it.novelty < ROUNDING));
    assert_eq!(observe(&mut detector, Kind::Counts, &posts[..1])[0].nearest, None);
}

#[test]
fn words_are_counted_without_case_links_mentions_and_hash_signs() {
    let novelty = |first: &str, second: &str| {
        let mut detector = Detector::new(small_tables()).unwrap();
        [first, second].map(|text| detector.observe(Document::Text(text), text).unwrap())[1].novelty
    };
    for (first, same) in [
        ("quake hits city", "#Quake, HITS... (city)!"),
        ("quake hits", "@ana quake https://t.co/a?b=c hits (www.example.com/x) .@bo_1"),
        ("quake see", "quake see:HTTP://example.com/hits"),
        ("ana example.com", "ana@example.com"),
        ("größe οδός", "GRÖẞE\u{a0}ΟΔΌΣ"),
        ("quake hits", "@ana@example.social quake @bo-li,hits"),
        ("don't café", "don\u{2019}t cafe\u{301}"),
        ("東 京", "東京🙂"),
    ] {
        assert!(novelty(first, same) < ROUNDING && novelty("other", same) == 1.0, "{same}");
    }
    for (first, other) in [("quake", "quakes"), ("can t", "can't"), ("ana", "@ana hello"), ("3 14", "3.14")] {
        assert_eq!(novelty(first, other), 1.0, "{other}");
    }
    for without_words in ["", "@ana https://t.co/a", "... 🙂"] {
        assert_eq!(novelty("quake", without_words), 0.0, "{without_words}");
    }
}

#[test]
fn a_refused_document_changes_nothing() {
    let posts = stream(3, 40, 12);
    let many = Vec::from_iter(0..70_000);
    let refused = [
        (Kind::Text, Document::Embedding(&[1.0]), "has had text so far"),
        (Kind::Counts, Document::Counts(&[1], &[-1.0]), "negative"),
        (Kind::Counts, Document::Counts(&many, &[1.0; 70_000]), "70000 different terms"),
        (Kind::Embeddings, Document::Embedding(&[1.0; 3]), "dimension 3"),
        (Kind::Embeddings, Document::Embedding(&[f32::NAN; 24]), "NaN"),
    ];
    for (kind, document, cause) in refused {
        let mut detector = Detector::new(small_tables()).unwrap();
        observe(&mut detector, kind, &posts[..20]);
        for error in [detector.check(document).unwrap_err(), detector.observe(document, "").unwrap_err()] {
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(observe(&mut detector, kind, &posts[20..]), verdicts(small_tables(), kind, &posts)[20..]);
    }
}

#[test]
fn the_fastest_threads_come_first() {
    let mut detector = Detector::new(small_tables()).unwrap();
    observe(&mut detector, Kind::Text, &[1, 2, 3, 2, 1, 2].map(|word| Post::of(&[word])));
    let threads =
        detector.fastest_threads().iter().map(|it| (it.thread, it.documents, it.peak, it.text.as_str()));
    assert_eq!(Vec::from_iter(threads), [(1, 3, 5, "w2 "), (0, 2, 4, "w1 ")]);
}

#[test]
fn the_cost_weighs_misses_and_each_events_false_alarms() {
    // At 0.8, one first story of two is missed. A fifth of one event's later stories is flagged, and none of the other's.
    let mut cost = DetectionCost::default();
    [0.8, 0.9, 0.1, 0.1, 0.1, 0.1].iter().for_each(|&novelty| cost.add("quake", novelty));
    [0.2, 0.3].iter().for_each(|&novelty| cost.add("vote", novelty));
    let expected = [(f64::INFINITY, 1.0), (0.9, 1.49), (0.8, 0.99), (0.3, 3.44), (0.2, 2.94), (0.1, 4.9)];
    let curve = cost.curve().into_iter().map(|point| (point.threshold, (point.cost * 1e6).round() / 1e6));
    assert_eq!(Vec::from_iter(curve), expected);
    let best = cost.best().unwrap();
    assert_eq!((best.threshold, best.miss, best.false_alarm), (0.8, 0.5, 0.1));
    assert_eq!(DetectionCost::default().best(), None);
}
