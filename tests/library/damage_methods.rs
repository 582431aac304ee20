//! With every method and kind of row, a damaged file gives a typed error or true answers, and never a panic.

use crate::aged::{flip_each, overwrite};
use crate::case::Folder;
use crate::damage::Blame;
use crate::data::Random;
use crate::fsck::edited;
use crate::layout::{FIRST_COMMIT, kind};
use crate::recipes::{AKNN, GIVEN, PACKED, RECIPES, SPARSE, VBQ};
use crate::specimen::{ROWS, Specimen};
use annfile::{Error, ErrorKind, Index, Result, fsck};

/// A wrong byte in these fails the reading of all rows and codes.
const VERIFIED: [usize; 7] = [
    kind::VECTORS,
    kind::IDS,
    kind::ID_ORDER,
    kind::ROW_ENDS,
    kind::GIVEN_CODES,
    kind::HASH_CODES,
    kind::HASHER,
];

fn assert_typed(errors: &[Error]) {
    let is_typed = |error: &Error| {
        matches!(error.kind(), ErrorKind::Damaged | ErrorKind::TooNew)
            && error.to_string().contains("index.ann")
    };
    assert!(errors.iter().all(is_typed), "{errors:?}");
}

/// The head, the end and some of the rest of each section, and the end of its checksums.
fn offsets_in_sections(specimen: &Specimen, random: &mut Random) -> Vec<usize> {
    let layout = specimen.layout();
    let sections = layout.sections().filter(|section| !section.range.is_empty());
    let offsets = sections.flat_map(|section| {
        let (range, mut offsets) = (&section.range, vec![section.range.end - 1, section.checksums.end - 1]);
        offsets.extend(range.clone().step_by(4).take(4));
        offsets.extend((0..5).map(|_| range.start + random.below(range.len())));
        offsets
    });
    offsets.collect()
}

/// Rules 13, 16, 17, 46, 50 and 54.
#[test]
fn a_changed_byte_is_found_by_fsck_and_never_makes_an_answer_false() {
    let mut random = Random::new(230);
    for specimen in RECIPES.map(Specimen::new) {
        let (layout, has_knn_graph) = (specimen.layout(), specimen.recipe.method.has_knn_graph());
        let is_reported = |own| {
            VERIFIED.contains(&own) || has_knn_graph && [kind::EDGE_OFFSETS, kind::EDGES].contains(&own)
        };
        let guarded = Vec::from_iter(layout.sections().filter(|section| is_reported(section.kind)));
        let offsets = offsets_in_sections(&specimen, &mut random);
        flip_each(&specimen.bytes, offsets.into_iter(), &mut random, |offset, path| {
            assert!(!fsck(path).unwrap().is_ok());
            let errors = specimen.errors_of(path);
            assert_typed(&errors);
            let is_guarded =
                guarded.iter().any(|section| (section.range.start..section.checksums.end).contains(&offset));
            assert!(!(is_guarded && errors.is_empty()), "no use of the file noticed");
        });
        let everywhere = (FIRST_COMMIT..specimen.bytes.len()).step_by(61);
        flip_each(&specimen.bytes, everywhere, &mut random, |_, path| assert!(!fsck(path).unwrap().is_ok()));
    }
}

/// Rules 14, 16, 51, 53 and 54.
#[test]
fn nonsense_in_what_steers_a_search_only_costs_recall() {
    let words =
        [0, 1, ROWS as u32, u32::MAX, f32::INFINITY.to_bits(), f32::MIN.to_bits(), 1e-40f32.to_bits()];
    let steering = [kind::HASH_TABLES, kind::POSTINGS, kind::HASH_CODES, kind::EDGE_OFFSETS, kind::EDGES];
    let (mut random, copy) = (Random::new(231), Folder::new());
    for specimen in RECIPES.map(Specimen::changed) {
        for section in specimen.segment().sections.iter().filter(|section| steering.contains(&section.kind)) {
            for word in words {
                let _blame = Blame(format!("{}, section {}: {word:#x}", specimen.recipe.name, section.kind));
                let (mut bytes, one_in) = (specimen.bytes.clone(), random.pick(&[1, 2, 20]));
                // The heads of tables and postings stay, as their sizes depend on them.
                for place in bytes[section.range.clone()].as_chunks_mut::<4>().0.iter_mut().skip(9) {
                    if random.below(one_in) == 0 {
                        place.copy_from_slice(&word.to_le_bytes());
                    }
                }
                overwrite(&copy.file(), &bytes);
                let errors = specimen.errors_of(&copy.file());
                // Tables over the rows are verified. So are the codes, for their export.
                let is_verified = specimen.recipe.name == PACKED.name;
                assert!(
                    is_verified || errors.len() <= usize::from(section.kind == kind::HASH_CODES),
                    "{errors:?}"
                );
                assert_typed(&errors);
            }
        }
    }
}

/// Rules 16, 44 and 48 to 54.
#[test]
fn a_changed_byte_under_fresh_checksums_is_survived() {
    let (mut random, copy, mut outcomes) = (Random::new(232), Folder::new(), [0; 2]);
    for specimen in RECIPES.map(Specimen::new) {
        let (layout, recipe) = (specimen.layout(), specimen.recipe);
        let schemas = [layout.manifest.start + 32, layout.segments[0].descriptor.start + 20];
        let in_sections = offsets_in_sections(&specimen, &mut random).into_iter().map(|offset| vec![offset]);
        let in_schemas = (0..8)
            .chain(17..42)
            .flat_map(|at| [vec![schemas[1] + at], schemas.map(|start| start + at).into()]);
        for offsets in in_sections.chain(in_schemas) {
            let value =
                usize::from([0, 1, 255, specimen.bytes[offsets[0]] ^ 1 << random.below(8)][random.below(4)]);
            let _blame = Blame(format!("{}: bytes {offsets:?} = {value}", recipe.name));
            overwrite(
                &copy.file(),
                &edited(&specimen.bytes, &Vec::from_iter(offsets.iter().map(|&at| (at, 1, value)))),
            );
            let errors = specimen.errors_of_another(&copy.file());
            let is_sound = fsck(copy.file()).is_ok_and(|report| report.is_ok());
            // Only a changed schema can make the queries unfit.
            let mut faults =
                errors.iter().filter(|error| error.kind() != ErrorKind::Input || offsets.len() == 1);
            assert!(!is_sound || faults.next().is_none(), "fsck passes it, but: {errors:?}");
            outcomes[usize::from(errors.is_empty())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "refused and answered: {outcomes:?}");
}

/// So many rows make probing the tables faster than a scan, and give each table blocks of its own.
const PROBED_ROWS: u64 = 3000;

fn probing_ids() -> impl Iterator<Item = u64> {
    (0..PROBED_ROWS).step_by(29)
}

/// The number of hits within distance 1 of some rows, one query at a time, and the distances that took.
fn near_twins(index: &Index) -> Result<(usize, u64)> {
    probing_ids().try_fold((0, 0), |(hits, work), id| {
        let answers = PACKED
            .with_vectors(&[id], |query, _| index.search_batch(query).top(100).radius(1.0).exact().run())?;
        Ok((hits + answers[0].len(), work + answers.work().exact_distances))
    })
}

/// Rule 52.
#[test]
fn an_exact_search_of_bits_never_misses_a_hit_in_silence() {
    let specimen = Specimen::of_ids(PACKED, 0..PROBED_ROWS);
    let distances = probing_ids().flat_map(|id| specimen.truth(&specimen.rows[&id]));
    let expected = distances.filter(|&distance| distance <= 1.0).count();
    let (hits, work) = near_twins(&Index::open(specimen.folder.file()).unwrap()).unwrap();
    assert!(hits == expected && work < 10 * PROBED_ROWS, "the tables give {hits} hits by {work} distances");

    // These are the bytes that hide a query's own row: the row, and its entry in each table.
    let [tables, vectors] = [kind::HASH_TABLES, kind::VECTORS].map(|kind| specimen.section(kind).range);
    let ids = specimen.ids();
    let rows =
        Vec::from_iter(probing_ids().step_by(9).map(|id| ids.iter().position(|&own| own == id).unwrap()));
    let entries = tables.clone().step_by(4).filter(|&at| rows.contains(&specimen.word(at)));
    let offsets = entries.chain(rows.iter().map(|row| vectors.start + 4 * row));
    flip_each(&specimen.bytes, offsets, &mut Random::new(233), |offset, path| {
        match near_twins(&Index::open(path).unwrap()) {
            Ok((hits, _)) => assert_eq!(hits, expected),
            Err(error) => {
                let name = if tables.contains(&offset) { "hash tables" } else { "vectors" };
                assert!(matches!(error, Error::Damaged { section, .. } if section == name), "{error}")
            }
        }
    });
}

/// Rule 26.
#[test]
fn compaction_mends_all_that_follows_from_the_rows() {
    let derived = [
        kind::HASH_CODES,
        kind::HASH_TABLES,
        kind::CODE_CALIBRATION,
        kind::POSTINGS,
        kind::EDGE_OFFSETS,
        kind::EDGES,
        kind::HASHER,
    ];
    for mut specimen in [AKNN, VBQ, GIVEN, PACKED, SPARSE].map(Specimen::new) {
        let (layout, codes) = (specimen.layout(), specimen.codes.clone());
        for section in layout.sections().filter(|section| derived.contains(&section.kind)) {
            let _blame = Blame(format!("{}, section {}", specimen.recipe.name, section.kind));
            let copy = specimen.flipped(section.range.end - 1);
            assert!(!fsck(copy.file()).unwrap().is_ok());
            let index = crate::specimen::writer(&copy.file()).compact().unwrap();
            specimen.codes = match section.kind {
                kind::HASHER => crate::specimen::codes_of(&index).unwrap(),
                _ => codes.clone(),
            };
            specimen.assert_sound(&copy.file());
        }
    }
}

/// Rule 26.
#[test]
fn compaction_gives_no_new_checksum_to_damaged_rows() {
    for (recipe, kind, name) in [
        (GIVEN, kind::GIVEN_CODES, "given codes"),
        (SPARSE, kind::ROW_ENDS, "row ends"),
        (SPARSE, kind::VECTORS, "vectors"),
        (PACKED, kind::VECTORS, "vectors"),
    ] {
        let specimen = Specimen::new(recipe);
        let copy = specimen.flipped(specimen.section(kind).range.start + 16);
        let (before, error) = (copy.bytes(), crate::specimen::writer(&copy.file()).compact().unwrap_err());
        assert!(matches!(error, Error::Damaged { section, .. } if section == name), "{error}");
        assert!(copy.bytes() == before);
    }
}
