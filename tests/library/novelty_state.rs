//! Saving a novelty detector in an index file, and resuming it.

use std::fs;

use annfile::novelty::{Detector, Options};
use annfile::{Builder, Index, Vectors};
use tempfile::TempDir;

use crate::novelty_model::{KINDS, Kind, Post, observe, small_tables, stream, verdicts};

/// Returns the state's rows.
#[track_caller]
fn assert_resumes(options: Options, kind: Kind, posts: &[Post], stops: &[usize]) -> u64 {
    let (folder, unbroken) = (TempDir::new().unwrap(), verdicts(options, kind, posts));
    let (path, mut start) = (folder.path().join("state.ann"), 0usize);
    for &stop in stops.iter().chain([&posts.len()]) {
        let mut detector = Detector::resume(&path, options).unwrap();
        assert_eq!(detector.documents(), start as u64);
        for end in [start.midpoint(stop), stop] {
            let resumed = observe(&mut detector, kind, &posts[start..end]);
            let difference =
                resumed.iter().zip(&unbroken[start..]).find(|(resumed, unbroken)| resumed != unbroken);
            assert_eq!(difference, None, "{kind:?}");
            detector.save(&path).unwrap();
            start = end;
        }
    }
    let report = annfile::fsck(&path).unwrap();
    assert!(report.is_ok(), "{report:?}");
    Index::open(&path).unwrap().len()
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let mut posts = stream(1, 600, 12);
    posts[0] = Post::of(&[]);
    for kind in KINDS {
        assert_resumes(Options { recent: 20, ..small_tables() }, kind, &posts, &[0, 1, 2, 150, 150, 400]);
        assert_resumes(Options { exact: true, ..Options::default() }, kind, &posts[..100], &[50]);
    }
}

#[test]
fn it_does_so_after_the_history_has_wrapped_and_its_file_keeps_only_that() {
    let options = Options { history_bytes: 1 << 20, bucket_size: 100, recent: 50, ..small_tables() };
    let posts = stream(2, 20_000, 30);
    for kind in KINDS {
        let rows = assert_resumes(options, kind, &posts, &[2000, 4500, 7000, 16_000, 18_000]);
        assert!((2000..4500).contains(&rows), "{kind:?}: {rows} rows");
    }
}

#[test]
fn other_options_other_runs_and_other_indexes_are_refused() {
    let (folder, posts) = (TempDir::new().unwrap(), stream(3, 10, 12));
    let (state, index) = (folder.path().join("state.ann"), folder.path().join("index.ann"));
    let [mut first, mut second] = [(); 2].map(|()| Detector::resume(&state, small_tables()).unwrap());
    observe(&mut first, Kind::Text, &posts);
    // Its own file has as many documents.
    observe(&mut second, Kind::Text, &stream(4, 10, 12));
    second.save(folder.path().join("second.ann")).unwrap();
    observe(&mut second, Kind::Text, &posts[..5]);
    first.save(&state).unwrap();
    Builder::new(&index, 2).build(Vectors::new(&[1f32, 2.0], 2).unwrap()).unwrap();

    let contents = || [&state, &index].map(|path| fs::read(path).unwrap());
    let before = contents();
    for (error, cause) in [
        (Detector::resume(&state, Options { bits: 7, ..small_tables() }).unwrap_err(), "saved with bits 6"),
        (second.save(&state).unwrap_err(), "the state of another run"),
        (Detector::resume(&index, small_tables()).unwrap_err(), "not the state of a novelty detector"),
        (first.save(&index).unwrap_err(), "not the state of a novelty detector"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(contents() == before);
}
