//! Salvage keeps bits, sparse rows, given codes and the hash function, and says what it has lost of them.

use crate::aged::overwrite;
use crate::case::Folder;
use crate::damage::Blame;
use crate::layout::{FIRST_COMMIT, kind};
use crate::recipes::{AKNN, GIVEN, PACKED, RECIPES, SETS, SPARSE};
use crate::specimen::{ROWS, Specimen, codes_of, writer};
use annfile::Salvaged;
use std::collections::BTreeSet;

fn salvage(specimen: &Specimen, damage: impl FnOnce(&mut Vec<u8>)) -> (Salvaged, Folder) {
    let (folder, mut bytes) = (Folder::new(), specimen.bytes.clone());
    damage(&mut bytes);
    let damaged = folder.path().join("damaged.ann");
    overwrite(&damaged, &bytes);
    (writer(&folder.file()).salvage(&damaged).unwrap(), folder)
}

fn tells_of_the_hasher(salvaged: &Salvaged) -> bool {
    salvaged.notes.iter().any(|note| note.contains("the hash function is lost"))
}

/// The rows are others than those that the hasher was trained on, so a new one would give other codes.
#[test]
fn rows_and_codes_outlast_the_loss_of_all_that_is_derived() {
    let kept = [
        kind::VECTORS,
        kind::IDS,
        kind::ROW_ENDS,
        kind::GIVEN_CODES,
        kind::DELETED_LIST,
        kind::DELETED_BITMAP,
    ];
    for specimen in RECIPES.map(Specimen::changed) {
        let (salvaged, folder) = salvage(&specimen, |bytes| {
            bytes[..FIRST_COMMIT].fill(0xee);
            for segment in specimen.layout().segments {
                let derived = segment.sections.iter().filter(|section| !kept.contains(&section.kind));
                derived.for_each(|section| bytes[section.range.clone()].fill(0xee));
                bytes[segment.descriptor].fill(0xee);
            }
        });
        assert!(salvaged.lost_ids.is_empty() && !tells_of_the_hasher(&salvaged), "{salvaged:?}");
        assert_eq!(salvaged.index.method(), annfile::Index::open(specimen.folder.file()).unwrap().method());
        specimen.assert_sound(&folder.file());
    }
}

#[test]
fn a_lost_hasher_is_trained_anew_with_a_note() {
    for recipe in [AKNN, SETS] {
        let mut specimen = Specimen::new(recipe);
        let (hasher, rows_end) =
            (specimen.section(kind::HASHER).range, specimen.section(kind::HASH_CODES).range.start);
        let flipped = salvage(&specimen, |bytes| bytes[hasher.end - 1] ^= 1);
        for (salvaged, folder) in [flipped, salvage(&specimen, |bytes| bytes.truncate(rows_end))] {
            assert!(tells_of_the_hasher(&salvaged), "{salvaged:?}");
            specimen.codes = codes_of(&salvaged.index).unwrap();
            specimen.assert_sound(&folder.file());
        }
    }
}

#[test]
fn a_damaged_block_loses_only_the_rows_that_need_it() {
    for (recipe, kind) in [
        (SPARSE, kind::VECTORS),
        (SETS, kind::VECTORS),
        (SPARSE, kind::ROW_ENDS),
        (PACKED, kind::VECTORS),
        (GIVEN, kind::GIVEN_CODES),
    ] {
        let _blame = Blame(format!("{}, section {kind}", recipe.name));
        // The ends and the codes of so many rows take two blocks.
        let rows = if kind == kind::VECTORS {
            ROWS
        } else if kind == kind::ROW_ENDS {
            600
        } else {
            2100
        };
        let mut specimen = Specimen::of_ids(recipe, 0..rows as u64);
        let section = specimen.section(kind);
        let end_of = |row: usize| match (recipe.element, kind) {
            (annfile::Element::Sparse, kind::VECTORS) => {
                specimen.word(specimen.section(kind::ROW_ENDS).range.start + 8 * row)
            }
            _ => (row + 1) * section.range.len() / rows,
        };
        // A row needs the first block if it starts there, or if its start is told there.
        let reach = section.block_bytes + if kind == kind::ROW_ENDS { 8 } else { 0 };
        let count = 1 + (0..rows).take_while(|&row| end_of(row) < reach).count();
        let expected = BTreeSet::from_iter(specimen.ids().into_iter().take(count));

        let (salvaged, folder) = salvage(&specimen, |bytes| bytes[section.range.start + 9] ^= 1);
        assert_eq!(BTreeSet::from_iter(salvaged.lost_ids.iter().map(|id| id.number().unwrap())), expected);
        specimen.rows.retain(|id, _| !expected.contains(id));
        specimen.codes.retain(|id, _| !expected.contains(id));
        specimen.assert_sound(&folder.file());
    }
}
