//! fsck passes what writers leave with every method and kind of row, and names each broken rule about them.

use crate::fsck::{Edit, edited, only_problem, report_on};
use crate::layout::{Layout, SLOTS, kind};
use crate::recipes::{AKNN, BOOLS, GIVEN, INDEX_STEP, PACKED, RECIPES, SETS, SPARSE, VBQ};
use crate::specimen::{ROWS, Specimen};

impl Specimen {
    /// With all checksums right, the edits make one problem. Returns its offset.
    #[track_caller]
    fn assert_breaks(&self, edits: &[Edit], section: &str, words: &str) -> usize {
        only_problem(&edited(&self.bytes, edits), section, words).offset as usize
    }

    /// They make this problem among others.
    #[track_caller]
    fn assert_breaks_too(&self, edits: &[Edit], words: &str) {
        let problems = report_on(&edited(&self.bytes, edits)).problems;
        assert!(problems.iter().any(|found| found.problem.contains(words)), "no {words:?} in {problems:#?}");
    }

    /// The same edit of the schema in the outline and the descriptor.
    fn in_segment(&self, (offset, width, value): Edit) -> [Edit; 2] {
        let segment = self.segment();
        [segment.outline, segment.descriptor].map(|part| (part.start + 20 + offset, width, value))
    }
}

fn float(value: f32) -> usize {
    value.to_bits() as usize
}

#[test]
fn every_write_leaves_a_sound_file() {
    for recipe in RECIPES {
        let mut specimen = Specimen::new(recipe);
        let path = specimen.folder.file();
        specimen.assert_sound(&path);
        // The last wears the first segment out.
        for (added, deleted) in [(300..301, 0..0), (301..340, 295..301), (340..340, 90..200)] {
            specimen.commit(added, &Vec::from_iter(deleted));
            specimen.assert_sound(&path);
        }
        let index = specimen.writer().upkeep().unwrap();
        assert!(index.info().unwrap().segments.iter().all(|segment| segment.deleted_rows == 0));
        specimen.take_in(&index, &[]);
        specimen.assert_sound(&path);
        specimen.take_in(&specimen.writer().compact().unwrap(), &[]);
        specimen.assert_sound(&path);

        // The other file has trained its own hasher.
        let other = Specimen::of_ids(recipe, 500..720);
        let merged = specimen.writer().overwrite(true).merge(&[&path, &other.folder.file()]).unwrap();
        specimen.take_in(&merged, &Vec::from_iter(500..720));
        specimen.assert_sound(&path);
    }
}

/// Rules 44 and 48.
#[test]
fn the_parts_of_a_schema_must_fit_together() {
    for (recipe, edits) in [
        (
            AKNN,
            &[(4, 1, 6), (5, 1, 6), (7, 1, 1), (17, 1, 8), (18, 1, 0), (19, 1, 0), (20, 4, float(3.0))][..],
        ),
        (AKNN, &[(24, 2, 17), (26, 2, 2), (28, 1, 129), (29, 1, 0), (30, 1, 0), (31, 1, 2), (40, 2, 8193)]),
        (VBQ, &[(29, 1, 5), (32, 4, float(0.5)), (36, 4, float(101.0)), (40, 2, 1)]),
        (GIVEN, &[(20, 4, float(2.0)), (20, 4, float(f32::NAN)), (26, 2, 3), (18, 1, 1)]),
        (PACKED, &[(0, 4, 31), (6, 1, 2)]),
        (SPARSE, &[(19, 1, 1), (28, 1, 1)]),
    ] {
        let specimen = Specimen::new(recipe);
        for &(offset, width, value) in edits {
            println!("byte {offset} = {value}");
            specimen.assert_breaks_too(
                &[(specimen.layout().manifest.start + 32 + offset, width, value)],
                "fit together",
            );
        }
    }
    let specimen = Specimen::new(SPARSE);
    specimen.assert_breaks(&specimen.in_segment((52, 1, 1)), "segment descriptor", "encoding");
    specimen.assert_breaks(&specimen.in_segment((0, 4, 1 << 30)), "segment descriptor", "does not match");
}

/// Rule 45.
#[test]
fn bits_beyond_the_dimension_must_be_zero() {
    let specimen = Specimen::new(BOOLS);
    let vectors = specimen.section(kind::VECTORS).range;
    for row in [0, 100, ROWS - 1].map(|row| vectors.start + 6 * row) {
        assert_eq!(specimen.assert_breaks(&[(row + 5, 1, 4)], "vectors", "beyond the dimension"), row);
        assert!(report_on(&edited(&specimen.bytes, &[(row + 5, 1, 8)])).is_ok());
    }
}

/// Rules 46 and 47.
#[test]
fn sparse_rows_must_be_well_formed() {
    let specimen = Specimen::new(SPARSE);
    let [vectors, ends] = [kind::VECTORS, kind::ROW_ENDS].map(|kind| specimen.section(kind).range);
    let (row, count) = (vectors.start, specimen.word(vectors.start));
    assert!(count >= 2);
    for edit in [
        (row + 4, 4, 1),
        (row + 16, 4, specimen.word(row + 8)),
        (row + 8 * count, 4, 45 * INDEX_STEP as usize),
        (row + 12, 4, float(-0.0)),
        (row + 12, 4, float(f32::INFINITY)),
    ] {
        assert_eq!(specimen.assert_breaks(&[edit], "vectors", "a row's indices"), row);
    }
    for edit in
        [(row, 4, count + 1), (row, 4, u32::MAX as usize), (ends.start, 8, 0), (ends.start, 8, usize::MAX)]
    {
        assert_eq!(specimen.assert_breaks(&[edit], "row ends", "where its count says"), ends.start);
    }
    let last = vectors.start + specimen.word(ends.end - 16);
    let shortened = [(last, 4, specimen.word(last) - 1), (ends.end - 8, 8, vectors.len() - 8)];
    specimen.assert_breaks(&shortened, "vectors", "follow the last row");
}

/// Rules 28, 49 and 50.
#[test]
fn the_hasher_must_be_there_and_fit_the_method() {
    let specimen = Specimen::new(AKNN);
    let (hasher, manifest) = (specimen.section(kind::HASHER), specimen.layout().manifest.start);
    for offset in [0, 64, hasher.range.start + 4, manifest.next_multiple_of(64)] {
        specimen.assert_breaks_too(&[(hasher.entry, 8, offset)], "the hasher is misplaced");
    }
    let needless = Specimen::new(GIVEN);
    needless
        .assert_breaks_too(&[(needless.layout().manifest.start + 104, 8, 16_384)], "the hasher is misplaced");
    specimen.assert_breaks(&[(hasher.range.start + 8, 4, 15)], "hasher", "");
    let more_rounds = [&specimen.in_segment((30, 1, 4))[..], &[(manifest + 62, 1, 4)]].concat();
    specimen.assert_breaks(&more_rounds, "hasher", "does not fit the file's method");
    let codes = specimen.section(kind::HASH_CODES);
    specimen.assert_breaks_too(&[(codes.entry + 16, 8, codes.range.len() - 2)], "wrong length");

    let specimen = Specimen::changed(SETS);
    let earlier = Layout::chain(&specimen.bytes, SLOTS[0]).remove(1);
    specimen.assert_breaks_too(&[(earlier.hasher.unwrap().entry + 12, 4, 1)], "another hasher");
    specimen.assert_breaks_too(&[(earlier.manifest.start + 32, 4, 1 << 30)], "another schema");
}

/// Rule 55.
#[test]
fn a_segment_must_have_the_sections_of_the_files_method() {
    let specimen = Specimen::new(AKNN);
    specimen.assert_breaks(&specimen.in_segment((29, 1, 6)), "segment descriptor", "its method");
    for (recipe, kinds) in [
        (
            AKNN,
            &[kind::HASH_CODES, kind::HASH_TABLES, kind::CODE_CALIBRATION, kind::EDGE_OFFSETS, kind::EDGES][..],
        ),
        (PACKED, &[kind::HASH_TABLES]),
        (SPARSE, &[kind::POSTINGS]),
    ] {
        let specimen = Specimen::new(recipe);
        for &kind in kinds {
            // This makes it an optional section of an unknown kind.
            specimen.assert_breaks(
                &[(specimen.section(kind).entry, 4, 999)],
                "segment descriptor",
                "is missing",
            );
        }
    }
    let specimen = Specimen::new(SPARSE);
    let empty = specimen.section(kind::CALIBRATION).entry;
    specimen.assert_breaks(
        &[(empty, 2, kind::CODE_CALIBRATION)],
        "segment descriptor",
        "not part of the file's method",
    );
}

/// Rules 51 and 56.
#[test]
fn tables_must_list_each_row_under_its_key() {
    for specimen in [AKNN, GIVEN, PACKED].map(Specimen::new) {
        let tables = specimen.section(kind::HASH_TABLES).range;
        let (count, length) = (specimen.word(tables.start), specimen.word(tables.start + 8));
        let starts = tables.start + 4 + 8 * count;
        let listed = starts + 4 * ((1 << length) + 1);
        // The third moves the second key onto the first.
        for edit in [(tables.start, 4, count + 1), (tables.start + 8, 4, 26), (tables.start + 12, 4, 0)] {
            specimen.assert_breaks(&[edit], "hash tables", "do not fit");
        }
        let swapped =
            [(listed, 4, specimen.word(listed + 4 * 299)), (listed + 4 * 299, 4, specimen.word(listed))];
        for edits in [
            &[(starts, 4, 1)][..],
            &[(starts + 4, 4, ROWS)],
            &[(listed - 4, 4, ROWS + 1)],
            &[(listed + 4, 4, specimen.word(listed))],
            &[(tables.end - 4, 4, ROWS)],
            &swapped,
        ] {
            specimen.assert_breaks(edits, "hash tables", "each row once");
        }
    }
}

/// Rules 53 and 57.
#[test]
fn postings_must_agree_with_the_rows() {
    let specimen = Specimen::new(SPARSE);
    let section = specimen.section(kind::POSTINGS).range;
    let (count, entries) = (specimen.word(section.start), specimen.word(section.start + 8));
    let (starts, indices) = (section.start + 16, section.end - 4 * count);
    let (lists, sizes) = (starts + 8 * (count + 1), indices - 4 * ROWS);
    for (edit, words) in [
        ((section.start, 8, usize::MAX), "wrong length"),
        ((section.start + 8, 8, entries - 1), "wrong length"),
        ((starts, 8, 1), "the starts"),
        ((starts + 8, 8, 0), "the starts"),
        ((lists - 8, 8, entries + 1), "the starts"),
        ((indices + 4, 4, 0), "the indices"),
        ((indices, 4, 1), "differ from its vector"),
        ((lists, 4, ROWS), "differ from its vector"),
        ((lists + 4, 4, float(7.0)), "differ from its vector"),
        ((sizes, 4, float(f32::NAN)), "differ from its vector"),
    ] {
        specimen.assert_breaks(&[edit], "postings", words);
    }

    // The last row loses its last entry, which stays in its list.
    let specimen = Specimen::new(SETS);
    let [vectors, ends, postings] =
        [kind::VECTORS, kind::ROW_ENDS, kind::POSTINGS].map(|kind| specimen.section(kind));
    let (last, bytes) = (vectors.range.start + specimen.word(ends.range.end - 16), vectors.range.len() - 8);
    let (size, left) = (postings.range.end - 4 * count - 4, specimen.word(last) - 1);
    let edits = [
        (last, 4, left),
        (ends.range.end - 8, 8, bytes),
        (vectors.entry + 16, 8, bytes),
        (size, 4, float(left as f32)),
    ];
    specimen.assert_breaks_too(&edits, "entries that no row has");
}

/// Rules 54 and 58.
#[test]
fn a_knn_graph_must_list_distinct_other_rows() {
    let specimen = Specimen::new(GIVEN);
    let [offsets, edges] = [kind::EDGE_OFFSETS, kind::EDGES].map(|kind| specimen.section(kind).range);
    specimen.assert_breaks(&[(offsets.start + 4, 4, 6)], "edge offsets", "too many edges");
    for target in [ROWS - 1, ROWS, specimen.word(edges.end - 20)] {
        let offset = specimen.assert_breaks(&[(edges.end - 4, 4, target)], "edges", "distinct other rows");
        assert_eq!(offset, edges.end - 20);
    }
    let entry = specimen.section(kind::EDGE_OFFSETS).entry;
    specimen.assert_breaks_too(&[(entry + 16, 8, offsets.len() - 4)], "wrong length");
}

/// Rule 35.
#[test]
fn the_calibration_of_codes_must_be_in_order() {
    let specimen = Specimen::new(VBQ);
    let points = specimen.section(kind::CODE_CALIBRATION).range.start;
    specimen.assert_breaks(&[(points + 8, 4, float(2.0))], "code calibration", "between 0 and 1");
}
