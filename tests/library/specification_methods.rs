//! Bits, sparse rows, codes, tables, postings and kNN graphs are what `format-spec/` says, read by it alone.

use crate::layout::{DESCRIPTOR_HEAD, kind, number, repair_checksums};
use crate::recipes::{AKNN, BOOLS, GIVEN, INDEX_STEP, PACKED, RECIPES, Recipe, SETS, SPARSE, VBQ};
use crate::specimen::{ROWS, Specimen, distance, is_near};
use annfile::{Element, Metric};
use zerocopy::FromBytes;

impl Specimen {
    fn array<T: FromBytes>(&self, kind: usize) -> Vec<T> {
        array(&self.bytes[self.section(kind).range])
    }
}

fn array<T: FromBytes>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).map(|bytes| T::read_from_bytes(bytes).unwrap()).collect()
}

fn bit(code: &[u8], place: usize) -> u8 {
    code[place / 8] >> (7 - place % 8) & 1
}

/// Rules 44 and 48. The fields that are not named are zero.
#[test]
fn the_schema_has_the_metric_the_element_type_and_the_method() {
    let (sparse_dim, [one, three]) = (45 * INDEX_STEP, [1f32, 3.0].map(f32::to_bits));
    let pcah = [(17, 2), (18, 1), (19, 5), (24, 6), (28, 2), (29, 5), (30, 3), (40, 2)];
    for (recipe, dim, [metric, element, encoding], method) in [
        (AKNN, 16, [1, 1, 1], &pcah[..]),
        (VBQ, 16, [4, 1, 1], &[(17, 1), (18, 5), (19, 2), (24, 16), (28, 1), (36, one)]),
        (GIVEN, 16, [5, 1, 1], &[(19, 4), (20, three), (26, 2), (28, 2), (29, 5)]),
        (PACKED, 32, [6, 4, 7], &[(19, 2)]),
        (BOOLS, 45, [7, 6, 7], &[(19, 1)]),
        (SPARSE, sparse_dim, [2, 7, 8], &[(19, 2)]),
        (SETS, sparse_dim, [7, 7, 8], &[(17, 8), (18, 1), (19, 2), (24, 8), (28, 2)]),
    ] {
        let (specimen, mut expected) = (Specimen::new(recipe), [0; 48]);
        let (file, segment, manifest) =
            (&specimen.bytes, specimen.segment(), specimen.layout().manifest.start);
        for &(offset, value) in [(0, dim), (4, metric), (5, element), (16, 1)].iter().chain(method) {
            expected[offset..][..4].copy_from_slice(&value.to_le_bytes());
        }
        expected[8..16].copy_from_slice(&file[manifest + 40..][..8]);
        assert_eq!(
            [&file[manifest + 32..][..48], &file[segment.descriptor.start + 20..][..48]],
            [expected; 2]
        );
        assert_eq!(u32::from(file[segment.descriptor.start + 72]), encoding);
    }
}

/// Rules 17, 49 and 55.
#[test]
fn each_method_has_its_sections_with_the_specified_checksums() {
    let expected: [(&[usize], usize); 7] = [
        (&[1, 2, 3, 19, 20, 10, 11, 12, 21, 23], 3),
        (&[1, 2, 3, 19, 20, 12, 21, 23], 3),
        (&[1, 2, 3, 18, 20, 10, 11, 12, 21], 4),
        (&[1, 2, 3, 20, 12], 3),
        (&[1, 2, 3, 10, 11, 4, 5, 6, 7, 9, 8, 12], 3),
        (&[1, 2, 3, 17, 22, 12], 4),
        (&[1, 2, 3, 17, 19, 20, 22, 12, 21, 23], 4),
    ];
    for (specimen, (kinds, outlined)) in RECIPES.map(Specimen::new).iter().zip(expected) {
        let (layout, outline, mut blanked) =
            (specimen.layout(), specimen.segment().outline, specimen.bytes.clone());
        assert_eq!(Vec::from_iter(layout.sections().map(|section| section.kind)), kinds);
        let entries = (outline.start + DESCRIPTOR_HEAD..outline.end - 4).step_by(24);
        assert_eq!(
            Vec::from_iter(entries.map(|entry| number(&blanked, entry, 2).unwrap())),
            kinds[..outlined]
        );
        layout.sections().for_each(|section| blanked[section.checksums.clone()].fill(0));
        repair_checksums(&mut blanked);
        assert!(blanked == specimen.bytes, "the checksums differ from the specified ones");
    }
}

/// Rules 51 and 56. The Python reader's test covers the rows and the codes.
#[test]
fn tables_list_the_rows_by_stretches_of_their_codes() {
    for (recipe, codes) in [
        (AKNN, kind::HASH_CODES),
        (VBQ, kind::HASH_CODES),
        (GIVEN, kind::GIVEN_CODES),
        (PACKED, kind::VECTORS),
    ] {
        let specimen = Specimen::new(recipe);
        let (codes, words) = (specimen.array::<u8>(codes), specimen.array::<u32>(kind::HASH_TABLES));
        let (count, parts, code_bytes) =
            (words[0] as usize, recipe.method.tables.unwrap_or(1), codes.len() / ROWS);
        let (heads, mut rest) = words[1..].split_at(2 * count);
        assert!(count > 0 && count.is_multiple_of(parts));
        for (table, head) in heads.chunks(2).enumerate() {
            let bits = head[0] as usize..(head[0] + head[1]) as usize;
            assert_eq!(
                [bits.start, bits.end - 1].map(|bit| bit / (8 * code_bytes / parts)),
                [table / (count / parts); 2]
            );
            let key_of =
                |code: &[u8]| bits.clone().fold(0, |key, place| key << 1 | u32::from(bit(code, place)));
            let mut pairs = Vec::from_iter(codes.chunks(code_bytes).map(key_of).zip(0..));
            pairs.sort_unstable();
            let starts = (0..=1 << bits.len()).map(|key| pairs.partition_point(|pair| pair.0 < key) as u32);
            let expected = Vec::from_iter(starts.chain(pairs.iter().map(|pair| pair.1)));
            assert_eq!(rest.split_off(..expected.len()), Some(&expected[..]));
        }
        assert!(rest.is_empty());
    }
}

/// Rules 53 and 57.
#[test]
fn postings_give_the_distance_under_each_metric() {
    use Metric::*;
    for metric in [L2, Cosine, InnerProduct, L1, Lp(3.0), Hamming, Jaccard] {
        let specimen = Specimen::new(Recipe::new("sparse", Element::Sparse, metric));
        let (section, ids) = (specimen.array::<u8>(kind::POSTINGS), specimen.ids());
        let mut rest = &section[..];
        let mut take = |bytes: usize| rest.split_off(..bytes).unwrap();
        let [count, entries] = [(); 2].map(|()| array::<u64>(take(8))[0] as usize);
        let (starts, lists) = (array::<u64>(take(8 * count + 8)), array::<[u32; 2]>(take(8 * entries)));
        let (sizes, indices) = (array::<f32>(take(4 * ROWS)), array::<u32>(take(4 * count)));
        assert!(rest.is_empty() && indices.iter().copied().eq((0..45).map(|column| column * INDEX_STEP)));

        // The query is row 0.
        let (p, mut sums) = (if metric == L1 { 1 } else { 3 }, [0.0; ROWS]);
        for list in
            starts.windows(2).map(|at| &lists[at[0] as usize..at[1] as usize]).filter(|list| list[0][0] == 0)
        {
            for &[row, weight] in list {
                let [a, b] = [list[0][1], weight].map(|bits| f64::from(f32::from_bits(bits)));
                sums[row as usize] += match metric {
                    L2 => 2.0 * a * b,
                    Cosine | InnerProduct => a * b,
                    Hamming | Jaccard => 2.0,
                    _ => a.abs().powi(p) + b.abs().powi(p) - (a - b).abs().powi(p),
                };
            }
        }
        for ((id, sum), size) in ids.iter().zip(sums).zip(&sizes).skip(1) {
            let both = f64::from(sizes[0] + size);
            let found = match metric {
                L2 => (both - sum).sqrt(),
                Cosine => 1.0 - sum,
                InnerProduct => -sum,
                Hamming => both - sum,
                Jaccard => 1.0 - sum / (2.0 * both - sum),
                _ => (both - sum).powf(f64::from(p).recip()),
            };
            let expected = distance(metric, &specimen.rows[&ids[0]], &specimen.rows[id]);
            assert!(is_near(found, expected), "{metric}: row {id} is at {expected}, not {found}");
        }
    }
}

/// Rules 54 and 58.
#[test]
fn a_knn_graph_lists_the_nearest_rows_first() {
    for (specimen, is_exact) in [(Specimen::new(GIVEN), true), (Specimen::new(AKNN), false)] {
        let (ids, [offsets, edges]) =
            (specimen.ids(), [kind::EDGE_OFFSETS, kind::EDGES].map(|kind| specimen.array::<u32>(kind)));
        assert!(offsets.len() == ROWS + 1 && edges.len() > 4 * ROWS);
        for (id, bounds) in ids.iter().zip(offsets.windows(2)) {
            let (own, edges) = (&specimen.rows[id], &edges[bounds[0] as usize..bounds[1] as usize]);
            let to = |&row: &u32| distance(specimen.recipe.metric, own, &specimen.rows[&ids[row as usize]]);
            let found = Vec::from_iter(edges.iter().map(to));
            assert!(found.len() <= 5 && found.is_sorted_by(|&a, &b| a < b || is_near(a, b)), "{found:?}");
            assert!(!is_exact || found.len() == 5 && is_near(found[4], specimen.truth(own)[5]));
        }
    }
}
