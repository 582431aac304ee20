//! Salvage keeps what is proven, and says what it has lost or is unsure of.

use crate::aged::{Aged, Table, overwrite, rows_of};
use crate::case::{Folder, least_budget};
use crate::damage::Blame;
use crate::data::{ELEMENTS, Random};
use crate::layout::{BLOCK, FIRST_COMMIT, Layout, SLOTS, kind, number, repair_checksums, set_number};
use annfile::{Element, Error, ErrorKind, IdSet, Result, Salvaged, Store, Vectors, Writer, fsck};
use std::assert_matches;
use std::collections::BTreeSet;

struct Outcome {
    salvaged: Salvaged,
    rows: Table,
    lost: BTreeSet<u64>,
    doubtful: BTreeSet<u64>,
    folder: Folder,
}

fn salvage(bytes: &[u8]) -> Result<Outcome> {
    let folder = Folder::new();
    let damaged = folder.path().join("damaged.ann");
    overwrite(&damaged, bytes);
    let salvaged = Writer::new(folder.file()).threads(1).salvage(&damaged);
    assert!(std::fs::read(&damaged).unwrap() == bytes, "the input has changed");
    let salvaged = salvaged.inspect_err(|_| folder.assert_holds(&["damaged.ann"]))?;
    assert_eq!(fsck(folder.file()).unwrap().problems, []);
    let set = |ids: &IdSet| {
        let runs = ids.runs().map(|run| [run.start(), run.end()].map(|id| id.number().unwrap()));
        assert!(runs.is_sorted_by(|a, b| a[1] + 1 < b[0]), "{ids:?}");
        ids.iter().map(|id| id.number().unwrap()).collect::<BTreeSet<_>>()
    };
    let (rows, lost, doubtful) =
        (rows_of(&salvaged.index).unwrap(), set(&salvaged.lost_ids), set(&salvaged.doubtful_ids));
    assert!(doubtful.iter().all(|id| rows.contains_key(id)) && !lost.iter().any(|id| rows.contains_key(id)));
    Ok(Outcome { salvaged, rows, lost, doubtful, folder })
}

impl Outcome {
    #[track_caller]
    fn assert_is(&self, expected: &Table) {
        assert!(
            self.rows == *expected,
            "{} rows of {}: {:?}",
            self.rows.len(),
            expected.len(),
            self.salvaged
        );
        assert!(
            self.lost.is_empty() && self.doubtful.is_empty() && self.salvaged.lost_unnamed_rows == 0,
            "{:?}",
            self.salvaged
        );
    }

    /// Every row was once in the file, and every difference from its last commit is owned up to.
    #[track_caller]
    fn assert_is_honest(&self, aged: &Aged) {
        for (id, vector) in &self.rows {
            assert!(
                aged.commits.iter().any(|commit| commit.rows.get(id) == Some(vector)),
                "row {id} is made up"
            );
            assert!(
                aged.last().rows.get(id) == Some(vector) || self.doubtful.contains(id),
                "row {id} is stale"
            );
        }
        let missing =
            aged.last().rows.keys().filter(|id| !self.rows.contains_key(id) && !self.lost.contains(id));
        let Salvaged { lost_unnamed_rows, notes, .. } = &self.salvaged;
        let is_uncounted = notes.iter().any(|note| note.contains("not counted"));
        assert!(is_uncounted || missing.count() as u64 <= *lost_unnamed_rows, "{:?}", self.salvaged);
    }
}

impl Aged {
    fn salvaged(&self, damage: impl FnOnce(&mut Vec<u8>)) -> Outcome {
        let mut bytes = self.bytes.clone();
        damage(&mut bytes);
        let outcome = salvage(&bytes).unwrap();
        outcome.assert_is_honest(self);
        outcome
    }

    fn ids_at(&self, offset: usize, rows: usize) -> BTreeSet<u64> {
        (0..rows).map(|row| number(&self.bytes, offset + 8 * row, 8).unwrap() as u64).collect()
    }
}

#[test]
fn a_sound_file_keeps_its_rows_metadata_and_highest_id() {
    let plain = ELEMENTS.map(|element| Aged::new(element, |builder| builder.element(element)));
    let lossy = [Store::F16, Store::I8].map(|store| Aged::new(Element::F32, |builder| builder.store(store)));
    for aged in plain.iter().chain(&lossy) {
        let outcome = aged.salvaged(|_| {});
        outcome.assert_is(&aged.last().rows);
        assert!(outcome.salvaged.notes.is_empty() && outcome.salvaged.index.metadata() == b"late");
        let mut transaction = Writer::new(outcome.folder.file()).begin().unwrap();
        assert_eq!(
            transaction.add(Vectors::new(&[1f32; Aged::DIM], Aged::DIM).unwrap()).unwrap().start,
            Aged::IDS
        );
    }
}

#[test]
fn nothing_is_lost_with_the_first_blocks_or_with_what_is_derived() {
    let aged = Aged::usual();
    let (layout, earlier) = (aged.layout(), Layout::chain(&aged.bytes, SLOTS[0]).remove(3).manifest);
    let derived =
        (kind::ID_ORDER..=kind::CALIBRATION).map(|kind| layout.segments[0].section(kind).range.clone());
    let descriptors = layout.segments.iter().map(|segment| segment.descriptor.clone());
    for range in [0..BLOCK, BLOCK..2 * BLOCK, BLOCK..FIRST_COMMIT, 0..FIRST_COMMIT, earlier]
        .into_iter()
        .chain(derived)
        .chain(descriptors)
    {
        let _blame = Blame(format!("{range:?}"));
        aged.salvaged(|bytes| bytes[range].fill(0xee)).assert_is(&aged.last().rows);
    }
}

#[test]
fn a_segment_needs_its_outline_or_its_descriptor() {
    let aged = Aged::new(Element::I8, |builder| builder);
    let segment = aged.layout().segments.remove(0);
    for range in [&segment.outline, &segment.descriptor] {
        aged.salvaged(|bytes| bytes[range.clone()].fill(0)).assert_is(&aged.last().rows);
    }
    let outcome = aged.salvaged(|bytes| {
        [segment.outline, segment.descriptor].into_iter().for_each(|range| bytes[range].fill(0))
    });
    assert_eq!((outcome.salvaged.lost_unnamed_rows, outcome.rows.len()), (262, 95));
}

#[test]
fn a_damaged_block_loses_only_its_own_rows() {
    let aged = Aged::usual();
    let layout = aged.layout();
    let [vectors, ids] = [kind::VECTORS, kind::IDS].map(|kind| layout.segments[0].section(kind).range.start);
    let outcome = aged.salvaged(|bytes| bytes[vectors + 130] ^= 1);
    let live = aged.ids_at(ids, 3).into_iter().filter(|&id| id > 5 && aged.last().rows.contains_key(&id));
    assert_eq!(outcome.lost, live.collect());
    assert!(
        !outcome.lost.is_empty()
            && outcome.rows.len() + outcome.lost.len() == 357
            && outcome.doubtful.is_empty()
    );
    // Ids without gaps follow from the id order too, and others do not.
    aged.salvaged(|bytes| bytes[ids] ^= 1).assert_is(&aged.last().rows);
    let outcome = aged.salvaged(|bytes| bytes[layout.segments[2].section(kind::IDS).range.start] ^= 1);
    assert_eq!((outcome.salvaged.lost_unnamed_rows, outcome.rows.len()), (4, 353));
}

#[test]
fn a_lost_row_is_taken_from_before_a_merge_as_doubtful() {
    let aged = Aged::usual();
    let layout = aged.layout();
    let outcome =
        aged.salvaged(|bytes| bytes[layout.segments[1].section(kind::VECTORS).range.clone()].fill(0));
    assert!(outcome.rows == aged.last().rows && outcome.doubtful.len() == 91, "{:?}", outcome.salvaged);
    let outcome =
        aged.salvaged(|bytes| bytes[layout.segments[2].section(kind::VECTORS).range.clone()].fill(0));
    assert_eq!((outcome.lost, outcome.doubtful), ([1, 2, 450].into(), [303].into()));
}

#[test]
fn rows_whose_delete_marks_are_damaged_are_doubtful() {
    let aged = Aged::usual();
    let layout = aged.layout();
    for (kind, back) in [(kind::DELETED_LIST, 2), (kind::DELETED_BITMAP, 34)] {
        let outcome = aged.salvaged(|bytes| bytes[layout.segments[0].section(kind).range.start] ^= 1);
        assert_eq!((outcome.rows.len(), outcome.doubtful.len()), (357 + back, 262 + back));
    }
}

#[test]
fn without_the_newest_commits_all_rows_are_doubtful() {
    let aged = Aged::usual();
    let outcome = aged.salvaged(|bytes| bytes[aged.layout().manifest].fill(0));
    assert!(aged.last().rows.iter().all(|(id, vector)| outcome.rows.get(id) == Some(vector)));
    assert_eq!(
        (outcome.rows.len(), outcome.doubtful.len(), outcome.salvaged.index.metadata()),
        (360, 360, &b"early"[..])
    );
    for commit in &aged.commits[..6] {
        let outcome = aged.salvaged(|bytes| bytes.truncate(commit.end));
        assert!(outcome.rows == commit.rows && outcome.doubtful.len() == commit.rows.len());
    }
}

#[test]
fn a_build_that_is_cut_off_after_its_rows_loses_nothing() {
    let aged = Aged::usual();
    let mut bytes = aged.bytes[..aged.commits[0].end - 1].to_vec();
    SLOTS.iter().for_each(|&slot| bytes[slot..][..BLOCK].copy_from_slice(&aged.commits[0].slot));
    salvage(&bytes).unwrap().assert_is(&aged.commits[0].rows);
    let rows_end = aged.layout().segments[0].section(kind::ID_ORDER).checksums.end;
    salvage(&bytes[..rows_end]).unwrap().assert_is(&aged.commits[0].rows);
    assert_eq!(salvage(&bytes[..rows_end - 1]).err().map(|error| error.kind()), Some(ErrorKind::Damaged));
    assert_eq!(salvage(&[7; 20_000]).err().map(|error| error.kind()), Some(ErrorKind::Foreign));
}

#[test]
fn an_uncommitted_tail_is_left_out() {
    let aged = Aged::usual();
    let mut bytes = aged.bytes.clone();
    SLOTS.iter().for_each(|&slot| bytes[slot..][..BLOCK].copy_from_slice(&aged.commits[3].slot));
    salvage(&bytes).unwrap().assert_is(&aged.commits[3].rows);
}

#[test]
fn an_index_among_the_vectors_or_in_the_metadata_is_not_taken_for_the_file() {
    let (inner, folder) = (Folder::new(), Folder::new());
    inner.builder(64).build(Vectors::new(&[9u8; 640], 64).unwrap()).unwrap();
    let inner = inner.bytes();
    // The first copy even lies at its own offsets.
    let values = [&inner[FIRST_COMMIT + 192..], &inner].concat();
    let rows = rows_of(&folder.builder(64).build(Vectors::new(&values, 64).unwrap()).unwrap()).unwrap();
    let mut transaction = Writer::new(folder.file()).begin().unwrap();
    transaction.set_metadata(&[&inner[..], &[0; 56]].concat()).unwrap();
    transaction.commit().unwrap();
    let sound = folder.bytes();
    let chain = Layout::chain(&sound, SLOTS[0]);
    let (slots, [last, first]) = (BLOCK..FIRST_COMMIT, [0, 1].map(|commit| chain[commit].manifest.clone()));
    let trailer = last.end - 8..last.end;
    for ranges in [
        vec![slots.clone()],
        vec![trailer.clone()],
        vec![slots.clone(), trailer.clone()],
        vec![slots, trailer, first],
    ] {
        let mut bytes = sound.clone();
        ranges.iter().for_each(|range| bytes[range.clone()].fill(0));
        assert!(salvage(&bytes).unwrap().rows == rows, "{ranges:?}");
    }
}

#[test]
fn an_embedded_index_is_no_substitute_for_a_segment_that_is_cut_off() {
    let (inner, folder) = (Folder::new(), Folder::new());
    inner.builder(64).build(Vectors::new(&[9u8; 640], 64).unwrap()).unwrap();
    folder.builder(64).build(Vectors::new(&inner.bytes(), 64).unwrap()).unwrap();
    let cut = &folder.bytes()[..FIRST_COMMIT + 192 + inner.bytes().len() + 100];
    assert_eq!(salvage(cut).err().map(|error| error.kind()), Some(ErrorKind::Damaged));
}

#[test]
fn the_input_is_never_the_output() {
    let aged = Aged::usual();
    let (path, link) = (aged.folder.file(), aged.folder.path().join("link.ann"));
    std::fs::hard_link(&path, &link).unwrap();
    for output in [&path, &link] {
        let error = Writer::new(output).overwrite(true).salvage(&path).unwrap_err();
        assert!(error.to_string().contains("onto itself"), "{error}");
    }
    assert!(aged.folder.bytes() == aged.bytes);
}

#[test]
fn the_least_budget_of_a_build_is_enough() {
    let (folder, rows) = (Folder::new(), Random::new(161).normal_rows(2500, 64));
    let expected = rows_of(&folder.builder(64).build(rows.vectors()).unwrap()).unwrap();
    let (least, writer) = (least_budget(&rows), Writer::new(folder.path().join("new.ann")));
    assert_matches!(
        writer.clone().memory(least - 1).salvage(folder.file()),
        Err(Error::BudgetTooSmall { .. })
    );
    let index = writer.memory(least).salvage(folder.file()).unwrap().index;
    assert!(rows_of(&index).unwrap() == expected && index.info().unwrap().segments[0].index.is_some());
}

#[test]
fn random_damage_is_owned_up_to() {
    let (mut random, mut outcomes) = (Random::new(160), [0; 3]);
    for aged in [Aged::usual(), Aged::new(Element::I8, |builder| builder)] {
        let chain = Layout::chain(&aged.bytes, SLOTS[0]);
        let segments = chain.iter().flat_map(|commit| &commit.segments);
        let sections = segments.clone().flat_map(|segment| &segment.sections);
        let starts = sections
            .filter(|section| !(kind::MODEL..kind::DELETED_BITMAP).contains(&section.kind))
            .map(|section| section.range.start);
        let starts: Vec<_> = starts
            .chain(segments.map(|segment| segment.descriptor.start))
            .chain(chain.iter().map(|commit| commit.manifest.start))
            .chain(SLOTS)
            .collect();
        for round in 0..200 {
            let (_blame, mut bytes) = (Blame(format!("round {round}")), aged.bytes.clone());
            for _ in 0..=random.below(6) {
                let start =
                    [starts[random.below(starts.len())] + random.below(30), random.below(bytes.len())]
                        [random.below(2)];
                let (length, noise) = ([1, 64, 6000][random.below(3)], [0, 255][random.below(2)]);
                bytes
                    .iter_mut()
                    .skip(start)
                    .take(length)
                    .for_each(|byte| *byte = random.bits() as u8 & noise);
            }
            if random.below(4) == 0 {
                bytes.truncate(random.below(bytes.len()) | 1);
            }
            match salvage(&bytes) {
                Ok(outcome) => {
                    outcome.assert_is_honest(&aged);
                    outcomes[usize::from(outcome.rows == aged.last().rows)] += 1;
                }
                Err(error) => {
                    assert!(matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Foreign), "{error}");
                    outcomes[2] += 1;
                }
            }
        }
    }
    assert!(
        outcomes[0] > 50 && outcomes[1] > 50 && outcomes[2] < 80,
        "in part, whole, not at all: {outcomes:?}"
    );
}

/// Rules 15 and 16.
#[test]
fn nonsense_under_fresh_checksums_never_reaches_the_new_file() {
    let (aged, mut random) = (Aged::usual(), Random::new(162));
    let layout = aged.layout();
    let vectors = layout.segments[2].section(kind::VECTORS).range.start;
    let outcome = aged.salvaged(|bytes| {
        set_number(bytes, vectors, 4, 0x7fc0_0000);
        repair_checksums(bytes);
    });
    assert_eq!(outcome.lost, [1].into());
    for offset in layout.manifest.clone().chain(layout.segments[2].descriptor.clone()) {
        let (_blame, mut bytes) = (Blame(format!("byte {offset}")), aged.bytes.clone());
        bytes[offset] ^= 1 << random.below(8);
        repair_checksums(&mut bytes);
        let kind = salvage(&bytes).err().map(|error| error.kind());
        assert_matches!(kind, None | Some(ErrorKind::TooNew));
    }
}
