//! fsck names each broken rule of text ids, fields and the tuning.

use crate::aged::{Aged, overwrite};
use crate::case::{Folder, always_indexed};
use crate::catalogue::Catalogue;
use crate::column_layout::ColumnLayout;
use crate::fsck::{Edit, edited, only_problem, report_on};
use crate::layout::{Layout, MANIFEST_HEAD, SLOTS, Segment, kind, number};
use annfile::{Column, ErrorKind, FieldType, MAX_LIST_ITEMS, MAX_TEXT_BYTES, Thresholds, Vectors, fsck};

/// With all checksums right, the edits make one problem. Returns its offset.
#[track_caller]
fn assert_breaks(sound: &[u8], edits: &[Edit], section: &str, words: &str) -> usize {
    only_problem(&edited(sound, edits), section, words).offset as usize
}

/// The same, where the edits break other rules too.
#[track_caller]
fn assert_breaks_too(sound: &[u8], edits: &[Edit], words: &str) {
    let problems = report_on(&edited(sound, edits)).problems;
    assert!(problems.iter().any(|found| found.problem.contains(words)), "no {words:?} in {problems:#?}");
}

fn text_at(offset: usize, text: &str) -> Vec<Edit> {
    (offset..).zip(text.bytes()).map(|(offset, byte)| (offset, 1, byte.into())).collect()
}

/// A sound file of unindexed segments.
fn built(ids: &[String], columns: &[Column], most_segment_rows: usize) -> (Vec<u8>, Vec<Segment>) {
    let (folder, values) = (Folder::new(), vec![0.5f32; ids.len()]);
    let thresholds = Thresholds { least_indexed_rows: usize::MAX, most_segment_rows, ..always_indexed() };
    let mut build = folder.builder(1).thresholds(thresholds).start().unwrap();
    build.add_with_ids(Vectors::new(&values, 1).unwrap().with_fields(columns), ids).unwrap();
    build.finish().unwrap();
    assert_eq!(fsck(folder.file()).unwrap().problems, []);
    let bytes = folder.bytes();
    let segments = Layout::read(&bytes, SLOTS[0]).unwrap().segments;
    (bytes, segments)
}

#[test]
fn a_sound_file_passes_with_all_its_bytes_named() {
    let catalogue = Catalogue::new();
    let report = report_on(&catalogue.bytes);
    assert!(report.is_ok() && report.notes.is_empty() && report.rows == Some(585), "{report:#?}");
    for (name, kind) in [("id text", kind::ID_TEXT), ("fields", kind::FIELDS)] {
        let sections = catalogue.layout().segments.into_iter().flat_map(|segment| segment.sections);
        let bytes = sections.filter(|section| section.kind == kind).map(|section| section.range.len() as u64);
        assert!(report.bytes.contains(&(name, bytes.sum())), "{name}");
    }
}

/// Rule 10.
#[test]
fn sections_must_leave_room_for_a_longer_outline() {
    let aged = Aged::usual();
    let entry = |kind| aged.layout().segments[0].section(kind).entry;
    // The padding after the outline has room for one more entry.
    let edits = [(entry(kind::BUCKET_TREE), 2, kind::ID_TEXT), (entry(kind::CALIBRATION), 2, kind::FIELDS)];
    assert_breaks_too(&aged.bytes, &edits, "a section is misplaced");
}

/// Rules 30, 36 and 41.
#[test]
fn text_ids_must_be_whole_ordered_and_live_once() {
    let catalogue = Catalogue::new();
    // This segment has the ids that end in 601 to 605, in that order.
    let (bytes, segment) = (&catalogue.bytes, catalogue.segment(3));
    let [ends, text, order] =
        [kind::IDS, kind::ID_TEXT, kind::ID_ORDER].map(|kind| segment.section(kind).range.clone());
    let length = text.len() / 5;
    assert_eq!(
        assert_breaks(bytes, &[(ends.start + 8, 8, length)], "ids", "impossible length"),
        ends.start + 8
    );
    assert_eq!(assert_breaks(bytes, &[(ends.start, 8, 1025)], "ids", "impossible length"), ends.start);
    assert_breaks(bytes, &[(ends.end - 8, 8, text.len() - 1)], "ids", "does not end with the id text");
    assert_breaks(bytes, &[(ends.end - 8, 8, text.len() + 1)], "ids", "does not end with the id text");
    assert_eq!(assert_breaks(bytes, &[(text.end - 1, 1, 0xff)], "id text", "not UTF-8"), text.end - length);
    // The text as a whole stays UTF-8.
    assert_breaks(bytes, &[(ends.start, 8, "https://".len() + 1)], "id text", "not UTF-8");
    assert_eq!(assert_breaks(bytes, &text_at(text.end - 1, "4"), "id order", "ascending"), order.end - 4);
    assert_breaks(bytes, &[(order.start, 4, 5)], "id order", "ascending");
    assert_breaks(bytes, &[(segment.entry + 24, 8, 0)], "ids", "range of ids");
    assert_breaks_too(bytes, &[(catalogue.layout().manifest.start + 80, 8, 1)], "above the highest");
    let first = text.start + length - 3;
    assert_breaks(bytes, &text_at(first, "301"), "ids", "id \"https://é.example/301\" is live");
    assert!(report_on(&edited(bytes, &text_at(first, "101"))).is_ok(), "that id is deleted");
}

/// Rules 12, 28 and 41.
#[test]
fn only_text_ids_have_an_id_text() {
    let catalogue = Catalogue::new();
    let (bytes, chain) = (&catalogue.bytes, Layout::chain(&catalogue.bytes, SLOTS[0]));
    let of_segments =
        chain[0].segments.iter().flat_map(|it| [it.outline.start + 36, it.descriptor.start + 36]);
    let kinds = of_segments.chain([chain[0].manifest.start + 48]);
    let to_numbers: Vec<_> = kinds.map(|offset| (offset, 1, 1)).collect();
    assert_breaks_too(bytes, &to_numbers, "the ids are numbers, and have no text");
    assert_breaks_too(bytes, &[(chain[0].segments[3].section(kind::ID_TEXT).entry, 4, 999)], "is missing");
    assert_breaks(bytes, &[(chain[4].manifest.start + 48, 1, 1)], "manifest", "another schema");
}

/// Rules 30 and 43, across several batches of ids and with numbers of 4 bytes.
#[test]
fn one_fault_is_found_among_many_rows() {
    let ids: Vec<_> =
        (0..140_000).map(|row| format!("document-{:05}-{}", row % 70_000, row / 70_000)).collect();
    let (bytes, segments) = built(&ids, &[Column::new("row", FieldType::Integer, 0..140_000)], 70_000);
    for row in [1, 16_383, 16_384, 16_385, 69_998] {
        let last_byte = segments[1].section(kind::ID_TEXT).range.start + 16 * row + 15;
        assert_breaks(&bytes, &text_at(last_byte, "0"), "ids", &format!("{:?} is live", ids[row]));
    }
    let ColumnLayout { number_bytes, numbers, .. } = ColumnLayout::all(&bytes, &segments[0]).remove(0);
    assert_eq!(number_bytes, 4);
    assert_breaks(&bytes, &[(numbers.end - 8, 4, 70_000), (numbers.end - 4, 4, 69_999)], "fields", "differ");
}

/// Rules 8, 28, 35, 37 and 40.
#[test]
fn the_manifest_must_have_sound_fields_and_a_sound_tuning() {
    let catalogue = Catalogue::new();
    let (bytes, chain) = (&catalogue.bytes, Layout::chain(&catalogue.bytes, SLOTS[0]));
    let (manifest, list) = (chain[0].manifest.start, chain[0].manifest.start + MANIFEST_HEAD + 4 * 80);
    let tuning = list + number(bytes, manifest + 96, 4).unwrap();
    assert_breaks(bytes, &text_at(tuning - 4, "YEAR"), "manifest", "impossible or repeated");
    assert_breaks(bytes, &[(tuning - 1, 1, 0xff)], "manifest", "impossible or repeated");
    assert_breaks(bytes, &[(list + 1, 1, 0)], "manifest", "impossible or repeated");
    assert_breaks(
        bytes,
        &text_at(chain[3].manifest.start + MANIFEST_HEAD + 2 * 80 + 2, "Y"),
        "manifest",
        "same fields",
    );
    assert_breaks(bytes, &[(tuning, 4, 2000)], "manifest", "does not match its parts");
    let last_point = tuning + number(bytes, manifest + 100, 4).unwrap() - 12;
    for point in [tuning + 4, last_point] {
        assert_breaks(bytes, &[(point + 8, 4, 2f32.to_bits() as usize)], "manifest", "tuning, a recall");
        assert_breaks(bytes, &[(point + 4, 4, 0)], "manifest", "tuning, an effort");
    }
    assert_breaks(bytes, &[(last_point, 4, 0)], "manifest", "tuning, the points are out of order");
    let copy = Folder::new();
    for offset in [list, manifest + 48, manifest + 49, manifest + 74, catalogue.column(0, "year").field_type]
    {
        overwrite(&copy.file(), &edited(bytes, &[(offset, 1, 99)]));
        assert_eq!(fsck(copy.file()).unwrap_err().kind(), ErrorKind::TooNew);
    }
}

/// Rules 38 and 42.
#[test]
fn the_directory_must_fit_the_section_and_the_manifest() {
    let catalogue = Catalogue::new();
    let (bytes, segment) = (&catalogue.bytes, catalogue.segment(1));
    let (section, year) = (segment.section(kind::FIELDS), catalogue.column(1, "year"));
    let start = section.range.start;
    for edit in [(start, 4, 1025), (start + 4, 4, 1 << 30), (year.sizes + 4, 4, 301), (year.sizes + 8, 8, 0)]
    {
        assert_breaks(bytes, &[edit], "fields", "does not fit");
    }
    assert_breaks(bytes, &text_at(year.name.start, "SOLD"), "fields", "repeated");
    assert_breaks(bytes, &text_at(year.name.start, "n"), "fields", "\"near\", the name is that of no field");
    assert!(report_on(&edited(bytes, &text_at(year.name.start, "YEAR"))).is_ok());
    assert_breaks(bytes, &[(year.field_type, 1, 2)], "fields", "the type is not that of the field");
    for padding in [catalogue.column(2, "year").numbers.start - 1, year.numbers.end] {
        assert_eq!(assert_breaks(bytes, &[(padding, 1, 1)], "fields", "padding"), padding);
    }
    assert_breaks_too(bytes, &[(start, 8, 0), (section.entry + 16, 8, 8)], "it has no column");
}

/// Rule 42.
#[test]
fn keys_must_be_valid_and_ascending() {
    let catalogue = Catalogue::new();
    let bytes = &catalogue.bytes;
    let [year, price, sold, title, seen, tags] =
        ["year", "price", "sold", "Título", "seen", "tags"].map(|name| catalogue.column(1, name));
    for edit in [
        (sold.keys.end - 1, 1, 2),
        (catalogue.column(2, "price").keys.end - 8, 2, 0xffff),
        (seen.keys.end - 12, 1, 0xff),
        (title.keys.end - 1, 1, 0xff),
        (tags.keys.end - 1, 1, 0xff),
    ] {
        assert_breaks(bytes, &[edit], "fields", "no value of its type");
    }
    let repeated = (year.keys.start + 8, 8, number(bytes, year.keys.start, 8).unwrap());
    assert_eq!(assert_breaks(bytes, &[repeated], "fields", "distinct and ascending"), year.keys.start + 8);
    assert_breaks(bytes, &text_at(title.keys.start, "z"), "fields", "distinct and ascending");
    let [exact, inexact] =
        [0, 1].map(|low| (price.keys.end - 8, 8, (0xc000_0000_0000_0000usize + low).swap_bytes()));
    assert!(report_on(&edited(bytes, &[exact])).is_ok());
    assert_breaks(bytes, &[inexact], "fields", "no float holds");
    let (second, last) = (title.key_ends.start + 8, title.key_ends.end - 8);
    for edit in [(second, 8, 0), (last, 8, title.keys.len() + 1), (last, 8, title.keys.len() - 1)] {
        assert_breaks(bytes, &[edit], "fields", "key ends");
    }
}

/// Rule 43.
#[test]
fn postings_must_be_the_inverse_of_the_numbers() {
    let catalogue = Catalogue::new();
    let (bytes, word) = (&catalogue.bytes, |offset| number(&catalogue.bytes, offset, 4).unwrap());
    for column in ["year", "Título", "tags"].map(|name| catalogue.column(1, name)) {
        let ColumnLayout { sizes, number_bytes, numbers, posting_starts: starts, postings, .. } = column;
        let number_at = |entry| number(bytes, numbers.start + entry * number_bytes, number_bytes).unwrap();
        let renumbered = |entry, number| (numbers.start + entry * number_bytes, number_bytes, number);
        assert_breaks(bytes, &[renumbered(0, word(sizes) + 1)], "fields", "that of no value");
        assert_breaks(bytes, &[renumbered(0, number_at(0) % word(sizes) + 1)], "fields", "differ");
        for edit in [(starts.start, 4, 1), (starts.start + 8, 4, 0), (starts.end - 4, 4, word(sizes + 4) + 1)]
        {
            assert_breaks(bytes, &[edit], "fields", "posting starts");
        }
        assert_breaks(bytes, &[(starts.start + 8, 4, word(starts.start + 4))], "fields", "in no row");
        assert_breaks(bytes, &[(postings.start, 4, 299)], "fields", "not ascending rows");
        assert_breaks(bytes, &[(postings.end - 4, 4, 300)], "fields", "not ascending rows");
        assert_breaks(bytes, &[(postings.start, 4, word(postings.start + 4))], "fields", "differ");
    }
    let starts = catalogue.column(1, "sold").posting_starts;
    assert_breaks(
        bytes,
        &[(starts.start + 4, 4, 300), (starts.start + 8, 4, 300)],
        "fields",
        "every row is null",
    );
    let ColumnLayout { row_starts: starts, numbers, .. } = catalogue.column(1, "tags");
    for edit in [(starts.start, 4, 1), (starts.end - 8, 4, 0), (starts.end - 4, 4, numbers.len() + 1)] {
        assert_breaks(bytes, &[edit], "fields", "row starts");
    }
    let long = starts.step_by(4).find(|&start| word(start + 4) > word(start) + 1).unwrap();
    assert_breaks(bytes, &[(numbers.start + word(long), 1, 0)], "fields", "a null among its items");
}

/// Rules 39, 42 and 43.
#[test]
fn texts_and_lists_must_keep_to_their_limits() {
    let (ids, half) = (["a", "b"].map(String::from), "x".repeat(MAX_TEXT_BYTES / 2));
    let columns = [
        Column::new("many", FieldType::List, [vec![""; MAX_LIST_ITEMS], vec![""]]),
        Column::new("large", FieldType::List, [vec![&half[..]; 2], vec!["y"]]),
        Column::new("long", FieldType::Text, [half.repeat(2), "y".into()]),
    ];
    let (bytes, segments) = built(&ids, &columns, 2);
    let (layouts, copy) = (ColumnLayout::all(&bytes, &segments[0]), Folder::new());
    for (edit, words) in [
        ((layouts[0].row_starts.start + 4, 4, MAX_LIST_ITEMS + 1), "too many items"),
        ((layouts[1].row_starts.start + 4, 4, 3), "too many bytes"),
        ((layouts[2].key_ends.start, 8, MAX_TEXT_BYTES + 1), "no value of its type"),
    ] {
        let bytes = edited(&bytes, &[edit]);
        overwrite(&copy.file(), &bytes);
        assert!(fsck(copy.file()).unwrap().problems[0].problem.contains(words), "{words}");
        assert_eq!(
            annfile::Index::open(copy.file()).unwrap().get("a").unwrap_err().kind(),
            ErrorKind::Damaged
        );
    }
}
