//! A file appears whole or not at all, and replaces another only when asked to.
//! Rule numbers are those of `format-spec/`.

use crate::case::{Case, Folder};
use crate::data::Random;
use annfile::{Build, Builder, Error, ErrorKind, Index, Metric, Progress, Quality, Vectors};
use std::assert_matches;
use std::fs::{self, File};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A build of one row, which holds `value`.
fn start_with(builder: Builder, value: f32) -> Build {
    let mut build = builder.start().unwrap();
    build.add(Vectors::new(&[value], 1).unwrap()).unwrap();
    build
}

fn folder_with(value: f32) -> Folder {
    let folder = Folder::new();
    start_with(folder.builder(1), value).finish().unwrap();
    folder
}

#[track_caller]
fn assert_only_file_has(folder: &Folder, value: f32) {
    folder.assert_holds(&["index.ann"]);
    assert_eq!(Index::open(folder.file()).unwrap().get(0).unwrap().unwrap().vector, [value]);
}

/// Rule 20.
#[test]
fn nothing_is_replaced_unless_asked_for() {
    let folder = Folder::new();
    let (early, late) = (start_with(folder.builder(1), 1.0), start_with(folder.builder(1), 2.0));
    assert!(!folder.file().exists());
    early.finish().unwrap();
    for error in [late.finish().err(), folder.builder(1).start().err()] {
        assert_matches!(&error, Some(Error::Exists { path }) if *path == folder.file());
    }
    assert_only_file_has(&folder, 1.0);
}

#[test]
fn a_folder_is_never_replaced() {
    let folder = Folder::new();
    fs::create_dir(folder.file()).unwrap();
    assert_eq!(folder.builder(1).overwrite(true).start().err().unwrap().kind(), ErrorKind::Input);
    assert!(folder.file().is_dir());
}

/// Rules 18 and 20.
#[test]
fn an_open_reader_keeps_the_file_that_was_replaced() {
    let (rows, queries) = Random::new(120).embeddings(3050, 16, 8).hold_out(50);
    let case = Case::new(rows, Metric::L2);
    let expected = case.walk(&queries, 10, Quality::default());
    let (untouched, build) =
        (Index::open(case.folder.file()).unwrap(), start_with(case.folder.builder(1).overwrite(true), 7.0));
    assert_eq!(Index::open(case.folder.file()).unwrap().len(), 3000);
    build.finish().unwrap();
    assert_only_file_has(&case.folder, 7.0);
    assert_eq!(untouched.search_batch(queries.vectors()).run().unwrap(), expected);
}

/// Rule 20.
#[test]
fn the_path_always_holds_a_whole_file() {
    let folder = folder_with(0.0);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 1..=30 {
                start_with(folder.builder(1).overwrite(true), round as f32).finish().unwrap();
            }
        });
        let mut newest = 0.0;
        while !writer.is_finished() {
            let value = Index::open(folder.file()).unwrap().get(0).unwrap().unwrap().vector[0];
            assert!(value >= std::mem::replace(&mut newest, value));
        }
    });
    assert_only_file_has(&folder, 30.0);
}

/// Rule 19.
#[test]
fn there_is_one_writer_and_readers_ignore_it() {
    let folder = folder_with(1.0);
    let assert_locked = || {
        let error = folder.builder(1).overwrite(true).wait(Duration::ZERO).start().err().unwrap();
        assert!(matches!(&error, Error::Locked { path, .. } if *path == folder.file()), "{error}");
        assert_eq!(Index::open(folder.file()).unwrap().get(0).unwrap().unwrap().vector, [1.0]);
    };
    let other_program = File::open(folder.file()).unwrap();
    other_program.lock().unwrap();
    assert_locked();
    other_program.unlock().unwrap();

    let build = start_with(folder.builder(1).overwrite(true), 2.0);
    assert_locked();
    // The index that a build returns is a reader like any other.
    let reader = build.finish().unwrap();
    start_with(folder.builder(1).overwrite(true), 3.0).finish().unwrap();
    assert_eq!(reader.get(0).unwrap().unwrap().vector, [2.0]);
    assert_only_file_has(&folder, 3.0);
}

#[test]
fn a_dropped_build_leaves_nothing() {
    let (folder, rows) = (folder_with(1.0), Random::new(121).normal_rows(40_000, 16));
    for path in [folder.file(), folder.path().join("new.ann")] {
        let mut build = Builder::new(path, 16).overwrite(true).start().unwrap();
        build.add(rows.vectors()).unwrap();
        drop(build);
        assert_only_file_has(&folder, 1.0);
    }
}

#[test]
fn a_build_can_be_cancelled_in_every_stage() {
    let (rows, reports) = (Random::new(122).embeddings(2500, 16, 8), Arc::new(Mutex::new(Vec::new())));
    let (watched, log) = (Folder::new(), reports.clone());
    watched
        .builder(16)
        .progress(move |progress| log.lock().unwrap().push(progress))
        .build(rows.vectors())
        .unwrap();
    let reports: Vec<Progress> = reports.lock().unwrap().clone();
    let stages: Vec<_> = reports.chunk_by(|a, b| a.stage == b.stage).collect();
    assert!(stages.len() > 3, "{reports:?}");
    for reports in stages {
        assert!(reports.is_sorted_by_key(|report| report.done), "{reports:?}");
        assert!(reports.iter().all(|report| report.done <= report.total), "{reports:?}");
        let (folder, stage, cancel) = (folder_with(1.0), reports[0].stage, Arc::new(AtomicBool::new(false)));
        let builder = folder.builder(16).overwrite(true).cancel_on(cancel.clone());
        let builder = builder.progress(move |progress| _ = cancel.fetch_or(progress.stage == stage, Relaxed));
        let result = builder.build(rows.vectors());
        assert!(matches!(result, Err(Error::Cancelled)), "{stage}: {result:?}");
        assert_only_file_has(&folder, 1.0);
    }
}

/// Rule 21.
#[test]
fn the_next_writer_removes_only_dead_leftovers() {
    let folder = Folder::new();
    for name in [".annfile-new-dead", ".annfile-new-live", "notes"] {
        fs::write(folder.path().join(name), "half a file").unwrap();
    }
    let live = File::open(folder.path().join(".annfile-new-live")).unwrap();
    live.lock().unwrap();
    start_with(folder.builder(1), 1.0).finish().unwrap();
    folder.assert_holds(&[".annfile-new-live", "index.ann", "notes"]);
}

#[cfg(unix)]
mod unix {
    use super::*;
    use crate::case::least_budget;
    use crate::child::{assert_passes_in, is_child, test_binary};
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    /// Rule 20.
    #[test]
    fn links_and_permissions_survive() {
        let (folder, links) = (Folder::new(), Folder::new());
        let link = links.path().join("é t é.ann");
        symlink(folder.file(), links.file()).unwrap();
        symlink("index.ann", &link).unwrap();
        start_with(Builder::new(&link, 1), 1.0).finish().unwrap();
        assert_only_file_has(&folder, 1.0);
        for mode in [0o640, 0o444] {
            fs::set_permissions(folder.file(), fs::Permissions::from_mode(mode)).unwrap();
            start_with(Builder::new(&link, 1).overwrite(true), mode as f32).finish().unwrap();
            assert_only_file_has(&folder, mode as f32);
            assert_eq!(fs::metadata(folder.file()).unwrap().permissions().mode() & 0o7777, mode);
        }
        assert!(link.is_symlink() && links.file().is_symlink());
        links.assert_holds(&["index.ann", "é t é.ann"]);
    }

    /// Rule 22. A limit on the size of files stands in for a full disk.
    #[test]
    fn a_failed_write_is_reported_and_leaves_nothing() {
        if !is_child() {
            // Unless its signal is ignored, passing the limit kills the process.
            return assert_passes_in(
                Command::new("sh").args(["-c", "trap '' XFSZ; exec \"$0\" \"$@\""]).arg(test_binary()),
            );
        }
        let (folder, rows) = (folder_with(1.0), Random::new(123).embeddings(6000, 100, 8));
        let builder = folder.builder(100).overwrite(true);
        let whole = Case::new(rows.clone(), Metric::L2).folder.bytes().len() as u64;
        let few = rows.select(0..2500);
        // In the spooled input, in a mapped scratch file, in the output, and at its very last byte.
        for (rows, budget, limit) in [
            (&rows, 1 << 30, 1 << 20),
            (&few, least_budget(&few), 1 << 16),
            (&rows, 1 << 30, 5 << 19),
            (&rows, 1 << 30, whole - 1),
        ] {
            setrlimit(Resource::Fsize, Rlimit { current: Some(limit), ..getrlimit(Resource::Fsize) })
                .unwrap();
            let error = builder.clone().memory(budget).build(rows.vectors()).unwrap_err();
            let Error::Io { cause, path, .. } = &error else { panic!("{error}") };
            assert!(
                cause.kind() == std::io::ErrorKind::FileTooLarge && path.starts_with(folder.path()),
                "{error}"
            );
            assert_only_file_has(&folder, 1.0);
        }
    }
}
