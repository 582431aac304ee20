//! A damaged file with text ids and fields gives a typed error or true answers, and a crafted one does no harm.

use crate::aged::{flip_each, overwrite};
use crate::case::Folder;
use crate::catalogue::{Catalogue, FIELDS, FILTERS, Records, check_filter, records_of};
use crate::column_layout::ColumnLayout;
use crate::damage::Blame;
use crate::data::Random;
use crate::fsck::edited;
use crate::hits::assert_well_formed;
use crate::layout::{BLOCK, kind};
use annfile::{Error, ErrorKind, Filter, Index, Quality, Result, fsck};
use std::ops::Range;
use std::path::Path;

const QUERY: [f32; Catalogue::DIM] = [0.5; Catalogue::DIM];

impl Catalogue {
    /// The sections of all segments that hold ids and fields, and their tables of checksums.
    fn labels(&self) -> Vec<Range<usize>> {
        let kinds = [kind::IDS, kind::ID_TEXT, kind::ID_ORDER, kind::FIELDS];
        let sections = self.layout().segments.into_iter().flat_map(|segment| segment.sections);
        sections.filter(|it| kinds.contains(&it.kind)).flat_map(|it| [it.range, it.checksums]).collect()
    }

    /// A byte in each of their blocks.
    fn label_blocks(&self) -> impl Iterator<Item = usize> {
        self.labels().into_iter().flat_map(|range| range.step_by(BLOCK))
    }
}

fn check_search(index: &Index, filter: usize, quality: Quality, records: &Records) -> Result<()> {
    let (text, test) = FILTERS[filter];
    let distance = |vector: &[f32]| vector.iter().map(|value| (value - 0.5).powi(2)).sum::<f32>().sqrt();
    let hits = index.search(&QUERY).quality(quality).filter(&Filter::parse(text)?).run()?;
    assert_well_formed(&hits, records.iter().filter(|(id, record)| test(id, &record.values)).count().min(10));
    for hit in &hits {
        let (id, record) = records.get_key_value(hit.id.text().unwrap()).unwrap();
        assert!(test(id, &record.values) && (hit.distance as f32 - distance(&record.vector)).abs() < 1e-4);
        assert_eq!(index.fields_of(hit)?.into_values(), record.values);
    }
    Ok(())
}

/// Reads a file in every way, checks that whatever it answers is true of `records`, and returns the errors.
fn errors_of(path: &Path, records: &Records) -> Vec<Error> {
    let index = match Index::open(path) {
        Ok(index) => index,
        Err(error) => return vec![error],
    };
    let mut results = vec![
        records_of(&index).map(|found| assert!(found == *records)),
        check_search(&index, 1, Quality::Effort(10), records),
        check_search(&index, 6, Quality::Recall(0.9), records),
        check_search(&index, 0, Quality::Exact, records),
    ];
    results.extend(FILTERS.map(|filter| check_filter(&index, filter, records)));
    results.extend((0..610).step_by(23).map(Catalogue::id).map(|id| {
        let found = index.get(&id)?.map(|row| (row.vector, row.fields.into_values()));
        assert_eq!(found, records.get(&id).cloned().map(|record| (record.vector, record.values)));
        Ok(())
    }));
    results.into_iter().filter_map(Result::err).collect()
}

#[track_caller]
fn assert_is_typed(error: &Error) {
    let is_typed = matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Foreign);
    assert!(is_typed && error.to_string().contains("index.ann"), "{error:?}");
}

/// Rules 13, 16 and 17.
#[test]
fn a_changed_byte_is_found_or_harmless() {
    let catalogue = Catalogue::new();
    assert!(errors_of(&catalogue.folder.file(), &catalogue.records).is_empty());
    let (layout, refusals) = (catalogue.layout(), std::cell::Cell::new(0));
    let structures = [layout.manifest, catalogue.segment(2).outline, catalogue.segment(2).descriptor];
    let offsets = structures.into_iter().flatten().step_by(5).chain(catalogue.label_blocks());
    let offsets = offsets.chain((12..catalogue.bytes.len()).step_by(499));
    flip_each(&catalogue.bytes, offsets, &mut Random::new(171), |_, path| {
        let errors = errors_of(path, &catalogue.records);
        errors.iter().for_each(assert_is_typed);
        refusals.set(refusals.get() + usize::from(!errors.is_empty()));
        assert!(!fsck(path).unwrap().is_ok());
    });
    assert!(refusals.get() > 300, "{refusals:?}");
}

/// Rule 5.
#[test]
fn a_file_cut_at_any_length_is_refused() {
    let (catalogue, copy) = (Catalogue::new(), Folder::new());
    overwrite(&copy.file(), &catalogue.bytes);
    let file = std::fs::File::options().write(true).open(copy.file()).unwrap();
    for length in (0..catalogue.bytes.len()).rev().filter(|length| length % BLOCK == 0 || length % 211 == 0) {
        file.set_len(length as u64).unwrap();
        assert_is_typed(&Index::open(copy.file()).unwrap_err());
    }
}

/// Rule 26.
#[test]
fn damage_is_never_copied_under_a_fresh_checksum() {
    let (catalogue, output, outcomes) = (Catalogue::new(), Folder::new(), std::cell::RefCell::new([0; 2]));
    let (filter, test) = FILTERS[6];
    let mut remaining = catalogue.records.clone();
    remaining.retain(|id, record| !test(id, &record.values));
    flip_each(&catalogue.bytes, catalogue.label_blocks(), &mut Random::new(172), |_, path| {
        let (writer, damaged) = (Catalogue::writer(&output.file()), std::fs::read(path).unwrap());
        let judge = |result: Result<Index>, expected: &Records| {
            match &result {
                Ok(_) => {
                    assert_eq!(fsck(output.file()).unwrap().problems, []);
                    assert!(errors_of(&output.file(), expected).is_empty());
                }
                Err(error) => assert_is_typed(error),
            }
            outcomes.borrow_mut()[usize::from(result.is_ok())] += 1;
        };
        judge(writer.merge(&[path]), &catalogue.records);
        overwrite(&output.file(), &damaged);
        let compacted = Catalogue::writer(&output.file()).compact();
        assert!(compacted.is_ok() || output.bytes() == damaged);
        judge(compacted, &catalogue.records);
        overwrite(&output.file(), &damaged);
        judge(delete_and_compact(&output.file(), filter), &remaining);
    });
    assert!(outcomes.borrow().iter().all(|&count| count > 5), "refused and mended: {outcomes:?}");
}

fn delete_and_compact(path: &Path, filter: &str) -> Result<Index> {
    let writer = Catalogue::writer(path).defer_upkeep(true);
    let mut transaction = writer.begin()?;
    transaction.delete_where(&Filter::parse(filter)?)?;
    transaction.commit()?;
    writer.compact()
}

/// Whatever a crafted file answers, it must not panic. Returns whether all of it worked.
fn read_in_every_way(path: &Path) -> bool {
    let Ok(index) = Index::open(path) else { return false };
    let search = |filter: &str| -> Result<()> {
        let selection = index.select(&Filter::parse(filter)?)?;
        selection.ids().try_for_each(|id| id.map(drop))?;
        let hits = index.search(&QUERY).filter(&selection).run()?;
        hits.iter().try_for_each(|hit| index.fields_of(hit).map(drop))
    };
    let searches = FILTERS.iter().map(|(filter, _)| search(filter).is_ok());
    let lookups = (0..610).step_by(23).map(|row| index.get(Catalogue::id(row)).is_ok());
    searches.chain(lookups).fold(records_of(&index).is_ok(), |all, is_ok| all & is_ok)
}

/// Rule 16, and that rules 41 to 43 are all that a reader relies on.
#[test]
fn nonsense_under_fresh_checksums_is_survived() {
    let (catalogue, mut random) = (Catalogue::new(), Random::new(173));
    let (copy, saved, layout) = (Folder::new(), Folder::new(), catalogue.layout());
    let columns =
        layout.segments[..3].iter().flat_map(|segment| ColumnLayout::all(&catalogue.bytes, segment));
    let of_columns = columns
        .flat_map(|it| it.arrays().into_iter().chain([it.sizes..it.sizes + 16, it.field_type..it.name.end]));
    let mut parts: Vec<_> = of_columns.chain(catalogue.labels().into_iter().step_by(2)).collect();
    parts.extend(std::iter::repeat_n(layout.manifest.start + 48..layout.manifest.end - 8, 20));
    parts.retain(|part| !part.is_empty());
    let mut passed = [0; 2];
    for (round, part) in parts.iter().cycle().take(3 * parts.len()).enumerate() {
        let edit = |random: &mut Random| {
            let (offset, width) = (part.start + random.below(part.len()), 1 << random.below(4));
            let near = usize::from(catalogue.bytes[offset]) ^ 1;
            (offset / width * width, width, [0, usize::MAX, near, random.below(400)][random.below(4)])
        };
        let edits: Vec<_> = (0..[1, 1, 30][round / parts.len()]).map(|_| edit(&mut random)).collect();
        let _blame = Blame(format!("{edits:?}"));
        overwrite(&copy.file(), &edited(&catalogue.bytes, &edits));
        let is_sound = fsck(copy.file()).is_ok_and(|report| report.is_ok());
        let has_worked = read_in_every_way(&copy.file());
        let index = Index::open(copy.file()).ok().filter(|_| is_sound);
        let has_same_fields =
            |index: &Index| index.fields().iter().map(|it| (it.name(), it.field_type())).eq(FIELDS);
        if let Some(index) = index.filter(has_same_fields) {
            let records = records_of(&index).unwrap();
            assert!(has_worked && errors_of(&copy.file(), &records).is_empty());
        }
        passed[usize::from(is_sound)] += 1;
        if round % 2 == 0 {
            match Catalogue::writer(&saved.file()).salvage(copy.file()) {
                Ok(_) => assert_eq!(fsck(saved.file()).unwrap().problems, []),
                Err(error) => assert_eq!(error.kind(), ErrorKind::TooNew, "{error}"),
            }
        } else if let Err(error) = delete_and_compact(&copy.file(), FILTERS[random.below(FILTERS.len())].0) {
            assert!(!is_sound || error.kind() == ErrorKind::Input, "{error}");
        }
    }
    assert!(passed.iter().all(|&count| count > 20), "refused and passed: {passed:?}");
}
