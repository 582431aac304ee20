//! fsck passes what writers and crashes leave, and names each broken rule of `format-spec/`.

use crate::aged::{Aged, flip_each, overwrite};
use crate::case::{Folder, always_indexed};
use crate::data::Random;
use crate::layout::{
    BLOCK, FIRST_COMMIT, Layout, SLOTS, Section, kind, number, repair_checksums, set_number,
};
use annfile::{Element, ErrorKind, FsckReport, Problem, Store, Thresholds, Vectors, Writer, fsck};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub fn report_on(bytes: &[u8]) -> FsckReport {
    let copy = Folder::new();
    overwrite(&copy.file(), bytes);
    let report = fsck(copy.file()).unwrap();
    assert_eq!(report.bytes.iter().map(|(_, bytes)| bytes).sum::<u64>(), bytes.len() as u64);
    assert_eq!(report.file_bytes, bytes.len() as u64);
    report
}

fn bytes_for(report: &FsckReport, name: &str) -> usize {
    report.bytes.iter().find(|(known, _)| *known == name).map_or(0, |&(_, bytes)| bytes as usize)
}

#[track_caller]
pub fn only_problem(bytes: &[u8], section: &str, words: &str) -> Problem {
    match &report_on(bytes).problems[..] {
        [problem] if problem.section == section && problem.problem.contains(words) => problem.clone(),
        others => panic!("expected {words:?} in the {section}, but got {others:#?}"),
    }
}

/// A field's offset, its width and its new value.
pub type Edit = (usize, usize, usize);

/// A copy with these edits, and with right checksums.
pub fn edited(sound: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    edits.iter().for_each(|&(offset, width, value)| set_number(&mut bytes, offset, width, value));
    repair_checksums(&mut bytes);
    bytes
}

impl Aged {
    fn first(&self, kind: usize) -> Section {
        self.layout().segments.remove(0).sections.into_iter().find(|section| section.kind == kind).unwrap()
    }

    fn word(&self, offset: usize) -> usize {
        number(&self.bytes, offset, 4).unwrap()
    }

    fn edited(&self, edits: &[Edit]) -> Vec<u8> {
        edited(&self.bytes, edits)
    }

    /// With all checksums right, the edits make one problem. Returns its offset.
    #[track_caller]
    fn assert_breaks(&self, edits: &[Edit], section: &str, words: &str) -> usize {
        only_problem(&self.edited(edits), section, words).offset as usize
    }
}

#[test]
fn every_commit_of_a_sound_file_passes() {
    let aged = Aged::usual();
    for commit in &aged.commits {
        let mut bytes = aged.bytes[..commit.end].to_vec();
        SLOTS.iter().for_each(|&slot| bytes[slot..][..BLOCK].copy_from_slice(&commit.slot));
        let report = report_on(&bytes);
        assert!(report.is_ok() && report.notes.is_empty(), "{report:#?}");
        assert_eq!(report.rows, Some(commit.rows.len() as u64));
        assert_eq!(bytes_for(&report, "earlier commits") == 0, commit.end == aged.commits[0].end);
    }
    let report = report_on(&aged.bytes);
    let info = annfile::Index::open(aged.folder.file()).unwrap().info().unwrap();
    for section in info.sections.iter().filter(|section| section.hot || section.name == "vectors") {
        assert_eq!(bytes_for(&report, section.name) as u64, section.bytes, "{}", section.name);
    }
}

/// Rule 17.
#[test]
fn every_changed_byte_is_noticed() {
    let aged = Aged::usual();
    let mut parts = vec![0..BLOCK, BLOCK..2 * BLOCK, 2 * BLOCK..FIRST_COMMIT];
    for Layout { manifest, segments, .. } in Layout::chain(&aged.bytes, SLOTS[0]) {
        let sections = segments.iter().flat_map(|segment| &segment.sections);
        parts.extend(sections.flat_map(|section| [section.range.clone(), section.checksums.clone()]));
        parts.extend(
            segments
                .iter()
                .flat_map(|segment| [segment.outline.clone(), segment.descriptor.clone()])
                .chain([manifest]),
        );
    }
    // Every byte near where one part gives way to another, and a sample of the rest.
    let ends = parts.iter().flat_map(|part| [part.start, part.end]);
    let near = ends.flat_map(|end| end.saturating_sub(10)..aged.bytes.len().min(end + 32));
    let offsets = near.chain((0..aged.bytes.len()).step_by(23)).collect::<BTreeSet<_>>().into_iter();
    flip_each(&aged.bytes, offsets, &mut Random::new(151), |offset, path| match fsck(path) {
        Ok(report) => assert!(!report.is_ok()),
        Err(error) => assert!(offset < 12 && error.kind() == ErrorKind::Foreign, "{error}"),
    });
}

/// Rule 27.
#[test]
fn what_a_crash_leaves_is_mentioned_but_no_damage() {
    let aged = Aged::usual();
    let mut bytes = [&aged.bytes[..], &[0xab; 5000]].concat();
    bytes[SLOTS[1]..][..BLOCK].copy_from_slice(&aged.commits[5].slot);
    let report = report_on(&bytes);
    assert!(report.is_ok() && report.notes.len() == 2, "{report:#?}");
    assert!(
        report.notes[0].contains("5000 uncommitted")
            && report.notes[1].contains("slot B still names commit 6")
    );
    assert_eq!(bytes_for(&report, "uncommitted tail"), 5000);
}

/// Rule 27.
#[test]
fn a_bad_slot_is_a_problem_until_the_next_write() {
    let aged = Aged::usual();
    let mut bytes = aged.bytes.clone();
    bytes[SLOTS[0] + 3] ^= 1;
    assert_eq!(only_problem(&bytes, "slot A", "torn by a power cut").offset, 4096);
    overwrite(&aged.folder.file(), &bytes);
    drop(Writer::new(aged.folder.file()).begin().unwrap());
    assert!(fsck(aged.folder.file()).unwrap().is_ok());
    bytes[SLOTS[1] + 3] ^= 1;
    only_problem(&bytes, "slots", "neither");
    aged.assert_breaks(&[(SLOTS[0], 8, 3)], "slot A", "no intact earlier commit");
    aged.assert_breaks(&[(100, 1, 1)], "header", "padding");
    aged.assert_breaks(&[(SLOTS[1] + 100, 1, 1)], "slot B", "padding");
}

#[test]
fn damage_to_earlier_commits_is_called_harmless_and_compacted_away() {
    let aged = Aged::usual();
    let chain = Layout::chain(&aged.bytes, SLOTS[0]);
    let merged_away = chain[2].segments[1].section(kind::VECTORS).range.start;
    for (offset, section) in [
        (merged_away, "vectors"),
        (chain[3].manifest.start + 9, "manifest"),
        (chain[3].manifest.start - 1, "padding"),
    ] {
        let mut bytes = aged.bytes.clone();
        bytes[offset] ^= 1;
        only_problem(&bytes, section, "no live row is affected");
        let copy = Folder::new();
        overwrite(&copy.file(), &bytes);
        Writer::new(copy.file()).compact().unwrap();
        assert!(fsck(copy.file()).unwrap().is_ok());
    }
}

/// Large enough to be checked by several threads, in several pieces.
#[test]
fn runs_of_bad_blocks_are_one_problem_and_the_list_is_capped() {
    let (folder, rows) = (Folder::new(), Random::new(152).normal_rows(40_000, 32));
    let unindexed = Thresholds { least_indexed_rows: usize::MAX, ..Thresholds::default() };
    folder.builder(32).thresholds(unindexed).build(rows.vectors()).unwrap();
    let mut bytes = folder.bytes();
    assert!(report_on(&bytes).is_ok());
    let vectors = Layout::read(&bytes, SLOTS[0]).unwrap().segments[0].section(kind::VECTORS).range.clone();
    bytes[vectors.start + 1280..][..128 * 30_000].fill(0);
    let problem = only_problem(&bytes, "vectors", "30000 blocks");
    assert_eq!(problem.offset as usize, vectors.start + 1280);
    bytes = folder.bytes();
    vectors.step_by(256).for_each(|offset| bytes[offset] ^= 1);
    let report = report_on(&bytes);
    assert_eq!((report.problems.len(), report.unlisted_problems), (1000, 19_000));
}

#[test]
fn a_running_writer_does_not_disturb_it() {
    let (folder, is_done) = (Folder::new(), AtomicBool::new(false));
    folder.builder(64).create().unwrap();
    std::thread::scope(|scope| {
        let checker = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let report = fsck(folder.file()).unwrap();
                assert!(report.is_ok(), "{report:#?}");
            }
        });
        let thresholds = Thresholds {
            spare_bytes: 0,
            least_indexed_rows: usize::MAX,
            most_segment_rows: 100,
            ..Thresholds::default()
        };
        let (writer, rows) =
            (Writer::new(folder.file()).thresholds(thresholds), Random::new(153).normal_rows(130, 64));
        let written = (0..60).take_while(|_| !checker.is_finished()).try_for_each(|round| {
            let mut transaction = writer.begin()?;
            transaction.upsert(rows.vectors(), &(10 * round..).take(130).collect::<Vec<u64>>())?;
            // A dropped transaction cuts its tail off.
            if round % 3 == 0 { Ok(()) } else { transaction.commit()?.upkeep }
        });
        is_done.store(true, Relaxed);
        written.unwrap();
    });
}

/// Rules 3, 8 and 11.
#[test]
fn what_a_later_release_may_write_is_too_new_or_checked_by_its_checksums() {
    let (aged, copy) = (Aged::usual(), Folder::new());
    for offset in [12, aged.layout().manifest.start + 36, aged.first(kind::MODEL).range.start + 16] {
        overwrite(&copy.file(), &aged.edited(&[(offset, 1, 99)]));
        assert_eq!(fsck(copy.file()).unwrap_err().kind(), ErrorKind::TooNew);
    }
    let section = aged.first(kind::CALIBRATION);
    let mut bytes = aged.edited(&[(section.entry, 4, 999)]);
    let report = report_on(&bytes);
    assert!(report.is_ok() && bytes_for(&report, "optional section") == section.range.len(), "{report:#?}");
    bytes[section.range.start] ^= 1;
    only_problem(&bytes, "optional section", "wrong checksum");
    let misplaced = report_on(&aged.edited(&[(section.entry, 4, 999), (section.entry + 8, 8, 1)]));
    assert!(misplaced.problems.iter().any(|found| found.problem.contains("optional section is misplaced")));
}

/// Rule 28.
#[test]
fn commits_must_follow_from_each_other() {
    let aged = Aged::usual();
    let chain = Layout::chain(&aged.bytes, SLOTS[0]);
    let (first, last) = (chain[6].manifest.start, chain[0].manifest.start);
    aged.assert_breaks(&[(first + 8, 8, 9)], "manifest", "sequence number");
    aged.assert_breaks(&[(first + 40, 8, 9)], "manifest", "another schema");
    aged.assert_breaks(&[(first + 80, 8, 9999)], "manifest", "lower highest id");
    assert_eq!(aged.assert_breaks(&[(last - 1, 1, 1)], "padding", "not zero"), last - 1);
    let mut renumbered = vec![(last + 8, 8, 1)];
    renumbered.extend(SLOTS.map(|slot| (slot, 8, 1)));
    let report = report_on(&aged.edited(&renumbered));
    assert!(report.problems.iter().any(|found| found.problem == "commit 1 has deleted rows"));
    let (bitmap, list) = (aged.first(kind::DELETED_BITMAP), aged.first(kind::DELETED_LIST));
    let has = |edits: &[Edit], words| {
        report_on(&aged.edited(edits)).problems.iter().any(|found| found.problem.contains(words))
    };
    assert!(has(&[(list.entry, 8, bitmap.range.start)], "twice"));
    // The padding of an earlier commit can pass for an empty list.
    let deleted_rows = chain[0].segments[0].entry + 44;
    let in_padding = [(list.entry, 8, chain[1].manifest.start / 64 * 64 - 64), (list.entry + 8, 4, 0)];
    assert!(has(
        &[&in_padding[..], &[(deleted_rows, 4, aged.word(deleted_rows) - list.range.len() / 4)]].concat(),
        "no commit wrote"
    ));
}

/// Rules 15 and 29.
#[test]
fn vectors_must_be_finite_in_an_allowed_encoding() {
    for (element, width, infinity) in
        [(Element::F32, 4, 0x7f80_0000), (Element::F16, 2, 0xfc00), (Element::Bf16, 2, 0x7f80)]
    {
        let aged = Aged::new(element, |builder| builder);
        let vectors = aged.first(kind::VECTORS).range;
        for value in [0, 1, 77, 300 * Aged::DIM - 1] {
            let offset = aged.assert_breaks(
                &[(vectors.start + width * value, width, infinity)],
                "vectors",
                "not finite",
            );
            assert_eq!(offset, vectors.start + value / Aged::DIM * Aged::DIM * width);
            assert!(report_on(&aged.edited(&[(vectors.start + width * value, width, infinity - 1)])).is_ok());
        }
    }
    let aged = Aged::new(Element::F32, |builder| builder.store(Store::I8));
    let step = aged.first(kind::VECTORS).range.start + Aged::DIM;
    aged.assert_breaks(&[(step, 4, f32::MAX.to_bits() as usize)], "vectors", "not finite");
    let aged = Aged::new(Element::U8, |builder| builder.element(Element::U8));
    let segment = aged.layout().segments.remove(2);
    let [outline, descriptor] = [segment.outline, segment.descriptor].map(|part| (part.start + 72, 1, 5));
    aged.assert_breaks(&[outline], "segment outline", "does not match");
    aged.assert_breaks(&[outline, descriptor], "segment descriptor", "encoding");
}

/// Rule 30.
#[test]
fn ids_must_be_ordered_in_range_and_live_once() {
    let aged = Aged::usual();
    let (layout, order) = (aged.layout(), aged.first(kind::ID_ORDER).range.start);
    assert_eq!(
        aged.assert_breaks(&[(order + 40, 4, aged.word(order + 36))], "id order", "ascending"),
        order + 40
    );
    aged.assert_breaks(&[(order, 4, 300)], "id order", "ascending");
    aged.assert_breaks(&[(layout.segments[0].entry + 32, 8, 298)], "ids", "range of ids");
    let highest: Vec<_> = Layout::chain(&aged.bytes, SLOTS[0])
        .iter()
        .map(|commit| (commit.manifest.start + 80, 8, 449))
        .collect();
    aged.assert_breaks(&highest, "manifest", "above the highest");
    // The newest segment has the ids 1, 2, 303 and 450.
    aged.assert_breaks(
        &[(layout.segments[2].section(kind::IDS).range.start + 8, 8, 7)],
        "ids",
        "id 7 is live",
    );
}

/// Rule 30, across several batches of ids.
#[test]
fn one_repeated_id_is_found_among_many() {
    let (folder, ids) =
        (Folder::new(), (0..90_000).map(|row| row % 30_000 * 3 + row / 30_000).collect::<Vec<u64>>());
    let thresholds =
        Thresholds { least_indexed_rows: usize::MAX, most_segment_rows: 30_000, ..always_indexed() };
    let mut build = folder.builder(1).thresholds(thresholds).start().unwrap();
    build.add_with_ids(Vectors::new(&vec![0.5f32; ids.len()], 1).unwrap(), &ids).unwrap();
    build.finish().unwrap();
    let start = Layout::read(&folder.bytes(), SLOTS[0]).unwrap().segments[1].section(kind::IDS).range.start;
    for row in [1, 10_921, 10_922, 10_923, 29_998] {
        let mut bytes = folder.bytes();
        set_number(&mut bytes, start + 8 * row, 8, 3 * row);
        repair_checksums(&mut bytes);
        only_problem(&bytes, "ids", &format!("id {} is live", 3 * row));
    }
}

/// Rule 31.
#[test]
fn deletes_must_be_exact() {
    let aged = Aged::usual();
    let (bitmap, list) = (aged.first(kind::DELETED_BITMAP).range, aged.first(kind::DELETED_LIST).range);
    let count = aged.layout().segments[0].entry + 44;
    aged.assert_breaks(&[(count, 4, aged.word(count) + 1)], "manifest", "are marked");
    aged.assert_breaks(&[(bitmap.end - 1, 1, 0x80)], "deleted bitmap", "beyond the last row");
    aged.assert_breaks(&[(list.start + 4, 4, aged.word(list.start))], "deleted list", "ascend");
    aged.assert_breaks(&[(list.end - 4, 4, 300)], "deleted list", "does not exist");
    aged.assert_breaks(&[(bitmap.start + aged.word(list.start) / 8, 1, 0xff)], "deleted list", "bitmap too");
}

/// Rule 32.
#[test]
fn the_model_and_the_codes_must_fit_together() {
    let aged = Aged::usual();
    let (model, anchors) = (aged.first(kind::MODEL).range, aged.first(kind::ANCHORS).range);
    aged.assert_breaks(&[(model.start + 320, 4, 0x7fc0_0000)], "model", "not finite");
    aged.assert_breaks(&[(model.start + 8, 4, 3f32.to_bits() as usize)], "model", "power of two");
    // The last run has outputs 48 to 63, and inputs 10 and 11.
    for (offset, weight) in [(32, 0x80), (31, 1), (2, 1)] {
        aged.assert_breaks(&[(model.end - offset, 1, weight)], "model", "weight");
    }
    aged.assert_breaks(&[(anchors.start, 4, 1f32.to_bits() as usize)], "anchors", "anchor 0");
    for (kind, name) in
        [(kind::CODES, "codes"), (kind::REFINEMENTS, "refinements"), (kind::BUCKET_CODES, "bucket codes")]
    {
        let line = aged.first(kind).range.end - 64;
        assert_eq!(aged.assert_breaks(&[(line + 60, 2, 999)], name, "anchor"), line);
    }
    let codes = aged.first(kind::BUCKET_CODES);
    let report = report_on(&aged.edited(&[(codes.entry + 16, 8, codes.range.len() - 64)]));
    assert!(
        report
            .problems
            .iter()
            .any(|found| (found.section, &found.problem[..]) == ("bucket codes", "wrong length"))
    );
}

/// Rule 33.
#[test]
fn the_bucket_tree_must_hold_every_row() {
    let aged = Aged::usual();
    let tree = aged.first(kind::BUCKET_TREE).range;
    let (nodes, leaves) = (tree.len() / 4 - 1, aged.word(tree.start + 4 * aged.word(tree.start)));
    aged.assert_breaks(&[(tree.end - 8, 4, 0)], "bucket tree", "ascend");
    aged.assert_breaks(&[(tree.start, 4, 0)], "bucket tree", "three levels");
    aged.assert_breaks(&[(tree.end - 4, 4, nodes + 299)], "bucket tree", "all rows");
    let one_leaf: Vec<_> = (leaves..nodes).map(|leaf| (tree.start + 4 * leaf, 4, nodes)).collect();
    aged.assert_breaks(&one_leaf, "bucket tree", "too many rows");
}

/// Rule 34.
#[test]
fn the_graph_must_be_well_formed_and_reach_every_row() {
    let aged = Aged::usual();
    let (offsets, edges) = (aged.first(kind::EDGE_OFFSETS).range, aged.first(kind::EDGES).range);
    aged.assert_breaks(&[(offsets.start, 4, 1)], "edge offsets", "first offset");
    aged.assert_breaks(&[(offsets.start + 8, 4, 0)], "edge offsets", "fall");
    aged.assert_breaks(&[(offsets.start + 4, 4, 65)], "edge offsets", "too many edges");
    aged.assert_breaks(&[(offsets.end - 4, 4, edges.len() / 4 - 1)], "edge offsets", "last offset");
    aged.assert_breaks(&[(edges.end - 4, 4, 300)], "edges", "does not exist");
    aged.assert_breaks(&[(edges.end - 4, 4, aged.word(edges.end - 8))], "edges", "distinct and ascending");
    // Only row 0 can lead to row 1.
    assert_eq!(aged.word(edges.start), 1);
    aged.assert_breaks(&[(edges.start, 4, 0)], "edges", "to row 1");
}

/// Rule 35.
#[test]
fn the_calibration_must_be_in_order() {
    let aged = Aged::usual();
    let points = aged.first(kind::CALIBRATION).range.start;
    let recall = |point: usize, value: f32| (points + 12 * point + 8, 4, value.to_bits() as usize);
    aged.assert_breaks(&[(points, 4, 5000)], "calibration", "out of order");
    aged.assert_breaks(&[recall(0, f32::NAN)], "calibration", "between 0 and 1");
    aged.assert_breaks(&[(points + 4, 4, 0)], "calibration", "effort is 0");
    let same_curve = [(points + 12, 4, aged.word(points)), (points + 16, 4, aged.word(points + 4) + 1)];
    aged.assert_breaks(
        &[&same_curve[..], &[recall(0, 1.0), recall(1, 0.5)]].concat(),
        "calibration",
        "falls",
    );
}

/// Rule 16.
#[test]
fn a_changed_byte_under_fresh_checksums_is_survived() {
    let (aged, mut random, copy) =
        (Aged::new(Element::F16, |builder| builder), Random::new(154), Folder::new());
    let structures = Layout::chain(&aged.bytes, SLOTS[0]).into_iter().step_by(3).flat_map(|commit| {
        commit.segments.into_iter().map(|segment| segment.descriptor).chain([commit.manifest]).flatten()
    });
    let mut passed = [0; 2];
    for offset in structures.chain((FIRST_COMMIT..aged.bytes.len()).step_by(97)) {
        let value = [0, 255, aged.bytes[offset] ^ 1 << random.below(8)][random.below(3)];
        let _blame = crate::damage::Blame(format!("byte {offset} = {value}"));
        overwrite(&copy.file(), &aged.edited(&[(offset, 1, value.into())]));
        let is_ok = fsck(copy.file()).is_ok_and(|report| report.is_ok());
        if is_ok {
            let index = annfile::Index::open(copy.file()).unwrap();
            assert_eq!(crate::aged::rows_of(&index).unwrap().len() as u64, index.len());
            index.search(&[0.5; Aged::DIM]).run().unwrap();
        }
        passed[usize::from(is_ok)] += 1;
    }
    assert!(passed.iter().all(|&count| count > 100), "refused and passed: {passed:?}");
}
