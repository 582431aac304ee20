//! A damaged file gives a typed error or true answers, and never a panic.
//! Rule numbers are those of `format-spec/`.

use crate::aged::{Aged, flip_each, overwrite, rows_of};
use crate::case::{Case, Folder, always_indexed};
use crate::data::{Random, Rows};
use crate::hits::assert_well_formed;
use crate::layout::{
    BLOCK, HEADER_BYTES, Layout, SLOT_BYTES, SLOTS, Section, kind, number, repair_checksums, set_number,
};
use crate::model::{METRICS, Model};
use annfile::{Builder, Element, Error, ErrorKind, Index, Metric, Quality, Result};
use std::ops::Range;

const ROWS: usize = 330;

/// A small indexed file, and a place for damaged copies of it.
struct Victim {
    case: Case,
    queries: Rows,
    bytes: Vec<u8>,
    layout: Layout,
    copies: Folder,
}

/// What may be expected of the answers from a changed file.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    /// Those of the original vectors.
    True,
    /// The change and its checksums make another file, whose vectors and ids we do not know.
    WellFormed,
}

/// Says which change a failed assertion or a panic in the library belongs to.
pub struct Blame(pub String);

impl Drop for Blame {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the change: {}", self.0);
        }
    }
}

impl Victim {
    fn new(metric: Metric, code_bytes: usize) -> Victim {
        let mut random = Random::new(130);
        // Two distant clusters get anchors of their own.
        let rows = random.normal_rows(ROWS + 9, 10).map(|row, _, value| value + 20.0 * (row % 2) as f32);
        let (rows, queries) = rows.hold_out(9);
        let options = |builder: Builder| builder.thresholds(always_indexed()).code_bytes(code_bytes);
        let case = Case::build(Model::with_ids(random.ids(ROWS), rows, metric), Element::F32, options);
        case.walk(&queries, 10, Quality::Effort(15));
        let bytes = case.folder.bytes();
        Victim {
            layout: Layout::read(&bytes, SLOTS[0]).unwrap(),
            case,
            queries,
            bytes,
            copies: Folder::new(),
        }
    }

    fn usual() -> Victim {
        Victim::new(Metric::L2, 128)
    }

    fn section(&self, kind: usize) -> &Section {
        self.layout.segments[0].section(kind)
    }

    /// The parts of the file that describe the others.
    fn structures(&self) -> [Range<usize>; 5] {
        let [a, b] = SLOTS.map(|slot| slot..slot + SLOT_BYTES + 4);
        [0..HEADER_BYTES + 4, a, b, self.layout.segments[0].descriptor.clone(), self.layout.manifest.clone()]
    }

    /// Every byte of the structures and of the model's head, the ends of each section, and bytes all over.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let arrays =
            self.layout.segments[0].sections.iter().flat_map(|section| [&section.range, &section.checksums]);
        let ends = arrays.flat_map(|array| array.clone().take(24).chain(array.clone().rev().take(8)));
        let model_head = self.section(kind::MODEL).range.clone().take(96);
        self.structures()
            .into_iter()
            .flatten()
            .chain(ends)
            .chain(model_head)
            .chain((0..self.bytes.len()).step_by(101))
    }

    fn changed(&self, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        change(&mut bytes);
        bytes
    }

    fn repaired(&self, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = self.changed(change);
        repair_checksums(&mut bytes);
        bytes
    }

    /// No earlier copy may still be open.
    fn open(&self, bytes: &[u8]) -> Result<Index> {
        overwrite(&self.copies.file(), bytes);
        Index::open(self.copies.file())
    }

    /// Uses a file in every way, checks whatever it answers, and returns the errors.
    fn errors_of(&self, bytes: &[u8], expect: Expect, change: String) -> Vec<Error> {
        let _blame = Blame(change);
        let errors = match self.open(bytes) {
            Ok(index) => {
                let searches = [Quality::Effort(15), Quality::Recall(0.9), Quality::Exact];
                let results = searches.map(|quality| self.check_search(&index, quality, expect));
                let others = [self.check_lookups(&index, expect), index.info().map(drop)];
                results.into_iter().chain(others).filter_map(Result::err).collect()
            }
            Err(error) => vec![error],
        };
        for error in &errors {
            let is_typed =
                matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Foreign | ErrorKind::TooNew);
            assert!(is_typed && error.to_string().contains("index.ann"), "{error:?}");
        }
        errors
    }

    fn check_search(&self, index: &Index, quality: Quality, expect: Expect) -> Result<()> {
        let answers = index.search_batch(self.queries.vectors()).quality(quality).threads(1).run()?;
        for (query, hits) in self.queries.iter().zip(answers.iter()) {
            match expect {
                Expect::True => self.case.model.assert_true(query, hits, 10),
                Expect::WellFormed => assert_well_formed(hits, index.len().min(10) as usize),
            }
        }
        if expect == Expect::True && quality == Quality::Exact {
            assert_eq!(
                answers,
                self.case.index.search_batch(self.queries.vectors()).exact().threads(1).run()?
            );
        }
        Ok(())
    }

    fn check_lookups(&self, index: &Index, expect: Expect) -> Result<()> {
        for &id in self.case.model.ids.iter().step_by(16) {
            let vector = index.get(id)?.map(|row| row.vector);
            assert!(expect == Expect::WellFormed || vector.as_deref() == Some(self.case.model.vector(id)));
        }
        Ok(())
    }

    #[track_caller]
    fn assert_intact(&self, bytes: &[u8]) {
        let errors = self.errors_of(bytes, Expect::True, "one that should do no harm".into());
        assert!(errors.is_empty(), "{errors:?}");
    }

    #[track_caller]
    fn assert_refused(&self, bytes: &[u8], kind: ErrorKind) {
        assert_eq!(self.open(bytes).map_err(|error| error.kind()).err(), Some(kind));
    }
}

/// Rule 1.
#[test]
fn other_files_are_foreign() {
    let victim = Victim::usual();
    let as_text = victim.changed(|bytes| _ = bytes.remove(8));
    for bytes in [&b""[..], b"\x93NUMPY\x01\x00", &[0; 20_000], &as_text] {
        victim.assert_refused(bytes, ErrorKind::Foreign);
    }
}

/// Rules 1, 2 and 5.
#[test]
fn a_file_cut_at_any_length_is_refused() {
    let victim = Victim::usual();
    for length in victim.offsets() {
        victim.assert_refused(
            &victim.bytes[..length],
            if length < 12 { ErrorKind::Foreign } else { ErrorKind::Damaged },
        );
    }
}

/// Rules 2, 7, 9, 13 and 16.
#[test]
fn a_changed_byte_is_found_or_harmless() {
    let (victim, mut random) = (Victim::usual(), Random::new(131));
    let verified = [kind::VECTORS, kind::IDS, kind::ID_ORDER, kind::MODEL, kind::CALIBRATION]
        .map(|kind| victim.section(kind));
    let verified = verified.iter().flat_map(|section| [section.range.clone(), section.checksums.clone()]);
    let [header, _, _, descriptor, manifest] = victim.structures();
    let guarded: Vec<_> = verified.chain([header, descriptor, manifest]).collect();
    for offset in victim.offsets() {
        let flip = 1 + random.below(255) as u8;
        let bytes = victim.changed(|bytes| bytes[offset] ^= flip);
        let errors = victim.errors_of(&bytes, Expect::True, format!("byte {offset} ^ {flip}"));
        let is_guarded = guarded.iter().any(|range| range.contains(&offset));
        assert_eq!(!errors.is_empty(), is_guarded, "byte {offset} ^ {flip}: {errors:?}");
    }
}

/// Rules 7 to 12, 14 and 16.
#[test]
fn a_changed_byte_under_fresh_checksums_is_survived() {
    let mut random = Random::new(132);
    for victim in [Victim::usual(), Victim::new(Metric::InnerProduct, 64)] {
        let steering = victim.section(kind::MODEL).range.start..victim.layout.segments[0].descriptor.start;
        let mut outcomes = [0; 2];
        for offset in victim.offsets() {
            let value =
                [0, 255, victim.bytes[offset] ^ 1 << random.below(8), random.bits() as u8][random.below(4)];
            let expect = if steering.contains(&offset) { Expect::True } else { Expect::WellFormed };
            let bytes = victim.repaired(|bytes| bytes[offset] = value);
            let errors = victim.errors_of(&bytes, expect, format!("byte {offset} = {value}"));
            let is_unrepaired = errors.iter().any(|error| error.to_string().contains("wrong checksum"));
            assert!(!(is_unrepaired && steering.contains(&offset)), "{errors:?}");
            outcomes[usize::from(errors.is_empty())] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 100), "refused and answered: {outcomes:?}");
    }
}

/// Rules 14 and 16.
#[test]
fn nonsense_in_a_whole_steering_section_only_costs_recall() {
    let floats = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, -1.0].map(f32::to_bits);
    let mut random = Random::new(133);
    for victim in [Victim::usual(), Victim::new(Metric::InnerProduct, 64), Victim::new(Metric::Cosine, 192)] {
        for kind in kind::MODEL..=kind::CALIBRATION {
            // The model keeps its list of lines, on which its length depends.
            let kept =
                victim.section(kind::MODEL).range.start + 16..victim.section(kind::MODEL).range.start + 24;
            let words = victim.section(kind).range.clone().step_by(4).filter(|offset| !kept.contains(offset));
            let fixed =
                floats.into_iter().chain([0, 1, ROWS as u32, u32::MAX]).map(|word| (word as usize, 1));
            for (base, span) in fixed.chain([(0, 8), (0, 2 * ROWS), (0, u32::MAX as usize)]) {
                for one_in in [1, 3, 40] {
                    let bytes = victim.repaired(|bytes| {
                        for offset in words.clone() {
                            if random.below(one_in) == 0 {
                                set_number(bytes, offset, 4, base + random.below(span));
                            }
                        }
                    });
                    let change = format!("section {kind}: one word in {one_in} = {base:#x} + below {span}");
                    let errors = victim.errors_of(&bytes, Expect::True, change);
                    assert!(
                        errors.is_empty() || [kind::MODEL, kind::CALIBRATION].contains(&kind),
                        "{errors:?}"
                    );
                }
            }
        }
    }
}

/// Rule 4.
#[test]
fn one_damaged_slot_loses_nothing() {
    let victim = Victim::usual();
    for slot in SLOTS {
        for fill in [0, 0xff] {
            victim.assert_intact(&victim.changed(|bytes| bytes[slot..slot + 4096].fill(fill)));
        }
    }
    victim.assert_refused(
        &victim.changed(|bytes| SLOTS.iter().for_each(|&slot| bytes[slot] ^= 2)),
        ErrorKind::Damaged,
    );
}

/// Rules 4, 5 and 6.
#[test]
fn the_greater_sequence_number_is_current() {
    let victim = Victim::usual();
    victim.assert_intact(&victim.changed(|bytes| bytes.extend([0xab; 5000])));
    let aged = Aged::usual();
    let [.., earlier, last] = &aged.commits[..] else { panic!("too few commits") };
    for slot in SLOTS {
        let mut lagging = aged.bytes.clone();
        lagging[slot..][..BLOCK].copy_from_slice(&earlier.slot);
        assert_eq!(rows_of(&victim.open(&lagging).unwrap()).unwrap(), last.rows);
        victim.assert_refused(&lagging[..earlier.end], ErrorKind::Damaged);
        lagging[last.end - 1] ^= 1;
        victim.assert_refused(&lagging, ErrorKind::Damaged);
    }
}

/// Rules 3, 8 and 11.
#[test]
fn what_a_later_release_may_write_is_too_new() {
    let victim = Victim::usual();
    let (manifest, descriptor) = (victim.layout.manifest.start, victim.layout.segments[0].descriptor.start);
    for (offset, what) in [
        (12, "format version"),
        (manifest + 36, "metric"),
        (manifest + 37, "element type"),
        (manifest + 38, "encoding"),
        (manifest + 49, "projection"),
        (manifest + 50, "quantizer"),
        (manifest + 51, "graph"),
        (manifest + 79, "schema option"),
        (descriptor + 24, "metric"),
        (descriptor + 72, "encoding"),
        (victim.section(kind::CALIBRATION).entry, "section kind"),
        (victim.section(kind::MODEL).range.start + 16, "line kind"),
    ] {
        let error = victim
            .open(&victim.repaired(|bytes| bytes[offset] = 99))
            .and_then(|index| index.info())
            .unwrap_err();
        assert!(matches!(error, Error::TooNew { feature, number: 99, .. } if feature == what), "{error}");
    }
}

/// Rules 3 and 11.
#[test]
fn what_a_later_release_marks_as_optional_is_passed_over() {
    let victim = Victim::usual();
    victim.assert_intact(&victim.repaired(|bytes| bytes[16] = 99));
    let entry = victim.section(kind::CALIBRATION).entry;
    victim.assert_intact(&victim.repaired(|bytes| bytes[entry..entry + 4].copy_from_slice(&[99, 0, 0, 0])));
}

/// Rule 13.
#[test]
fn a_block_in_another_place_fails_with_its_own_checksum() {
    let victim = Victim::usual();
    let vectors = victim.section(kind::VECTORS);
    let block_bytes = number(&victim.bytes, vectors.entry + 4, 4).unwrap();
    let moved = victim.changed(|bytes| {
        for (start, length) in [(vectors.range.start, block_bytes), (vectors.checksums.start, 4)] {
            bytes.copy_within(start..start + length, start + length);
        }
    });
    let error = victim.open(&moved).unwrap().search(victim.queries.row(0)).exact().run().unwrap_err();
    let place = (vectors.range.start + block_bytes) as u64;
    assert!(matches!(error, Error::Damaged { section: "vectors", offset, .. } if offset == place), "{error}");
}

/// Rule 15.
#[test]
fn a_stored_vector_that_is_not_finite_is_damage() {
    for metric in METRICS {
        let victim = Victim::new(metric, 64);
        let first = victim.section(kind::VECTORS).range.start;
        for value in [f32::NAN, f32::INFINITY] {
            let index = victim
                .open(&victim.repaired(|bytes| set_number(bytes, first, 4, value.to_bits() as usize)))
                .unwrap();
            for count in [1, 9] {
                let error = index
                    .search_batch(victim.queries.select(0..count).vectors())
                    .exact()
                    .threads(1)
                    .run()
                    .unwrap_err();
                assert!(matches!(error, Error::Damaged { section: "vectors", .. }), "{error}");
            }
        }
    }
}

/// Whatever a file with several commits still answers is true of its last one.
fn errors_of_aged(aged: &Aged, path: &std::path::Path) -> Vec<Error> {
    let (rows, query) = (&aged.last().rows, [0.5; Aged::DIM]);
    let index = match Index::open(path) {
        Ok(index) => index,
        Err(error) => return vec![error],
    };
    assert_eq!((index.len(), index.metadata()), (rows.len() as u64, &aged.last().metadata[..]));
    let look_up =
        |id: u64| index.get(id).map(|row| assert_eq!(row.map(|row| row.vector).as_ref(), rows.get(&id)));
    let search = |quality| {
        let hits = index.search(&query).quality(quality).run()?;
        aged.model.assert_true(&query, &hits, 10);
        Ok(())
    };
    let results = [
        rows_of(&index).map(|found| assert!(found == *rows)),
        (0..Aged::IDS).step_by(7).try_for_each(look_up),
        search(Quality::Effort(15)),
        search(Quality::Exact),
    ];
    results.into_iter().filter_map(Result::err).collect()
}

/// Rules 5 and 6.
#[test]
fn a_file_of_several_commits_cut_at_any_length_never_opens_as_an_earlier_one() {
    let (aged, copy) = (Aged::usual(), Folder::new());
    overwrite(&copy.file(), &aged.bytes);
    let file = std::fs::File::options().write(true).open(copy.file()).unwrap();
    let near_a_block_end = |length: &usize| (length + 2) % BLOCK < 5;
    for length in (12..aged.bytes.len()).rev().filter(|length| near_a_block_end(length) || length % 61 == 0) {
        file.set_len(length as u64).unwrap();
        assert_eq!(Index::open(copy.file()).unwrap_err().kind(), ErrorKind::Damaged, "{length}");
        assert!(!annfile::fsck(copy.file()).unwrap().is_ok(), "{length}");
    }
}

/// Rules 4, 7, 9, 13 and 16.
#[test]
fn a_changed_byte_among_several_commits_is_found_or_harmless() {
    let (aged, mut random) = (Aged::usual(), Random::new(134));
    let layout = Layout::read(&aged.bytes, SLOTS[0]).unwrap();
    let sections = layout.segments.iter().flat_map(|segment| &segment.sections);
    let deletes =
        sections.filter(|section| [kind::DELETED_BITMAP, kind::DELETED_LIST].contains(&section.kind));
    let guarded = deletes.flat_map(|section| [section.range.clone(), section.checksums.clone()]);
    let guarded: Vec<_> = guarded.chain([layout.manifest.clone()]).flatten().collect();
    let slots = SLOTS.into_iter().flat_map(|slot| slot..slot + SLOT_BYTES + 4);
    let offsets = guarded.iter().copied().chain(slots).chain((0..aged.bytes.len()).step_by(37));
    flip_each(&aged.bytes, offsets, &mut random, |offset, path| {
        let errors = errors_of_aged(&aged, path);
        assert!(errors.iter().all(|error| matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Foreign)));
        assert!(!errors.is_empty() || !guarded.contains(&offset));
    });
}
