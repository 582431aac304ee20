//! Files are what `format-spec/` says: these tests read them by the specification alone.

use crate::aged::{Aged, overwrite};
use crate::case::{Case, Folder, always_indexed};
use crate::catalogue::{Catalogue, FIELDS};
use crate::column_layout::ColumnLayout;
use crate::data::Random;
use crate::fsck::edited;
use crate::layout::{
    DESCRIPTOR_HEAD, HEADER_BYTES, Layout, SLOT_BYTES, SLOTS, Segment, kind, number, repair_checksums,
};
use crate::model::{METRICS, Model, length};
use annfile::{Builder, Element, Index, Metric, Thresholds};
use zerocopy::FromBytes;

const DIM: usize = 151;
/// The bits of each plane, for each kind of line from 1 on.
const LINE_KINDS: [&[u32]; 8] = [&[7], &[6, 2], &[5, 3], &[4, 4], &[4, 2, 2], &[3, 3, 2], &[2; 4], &[1; 8]];

/// Two indexed segments and a scanned one.
fn sample(metric: Metric) -> (Case, Vec<u8>, Layout) {
    let mut random = Random::new(140);
    let rows = random.embeddings(2030, DIM, 30).map(|row, _, value| value + 3.0 * (row % 2) as f32);
    let thresholds = Thresholds { most_segment_rows: 1000, ..always_indexed() };
    let options = |builder: Builder| builder.thresholds(thresholds).code_bytes(128).seed(77);
    let case = Case::build(Model::with_ids(random.ids(2030), rows, metric), Element::F32, options);
    let file = case.folder.bytes();
    let layout = Layout::read(&file, SLOTS[0]).unwrap();
    assert_eq!(layout.segments.len(), 3);
    (case, file, layout)
}

fn array<T: FromBytes>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks(size_of::<T>()).map(|bytes| T::read_from_bytes(bytes).unwrap()).collect()
}

fn section<T: FromBytes>(file: &[u8], segment: &Segment, kind: usize) -> Vec<T> {
    array(&file[segment.section(kind).range.clone()])
}

/// Rule 17.
#[test]
fn every_byte_is_accounted_for() {
    let (_, file, layout) = sample(Metric::L2);
    assert_eq!(file[..HEADER_BYTES], *b"\x89annfile\r\n\x1a\n\x01\0\0\0\x01\0\0\0");
    assert_eq!(file[SLOTS[0]..][..4096], file[SLOTS[1]..][..4096]);
    assert_eq!(layout.manifest.end, file.len());

    let (mut blanked, mut padding) = (file.clone(), file.clone());
    for segment in &layout.segments {
        assert!(number(&file, segment.entry, 8).unwrap().is_multiple_of(64));
        for section in &segment.sections {
            blanked[section.checksums.clone()].fill(0);
            padding[section.checksums.clone()].fill(0);
            padding[section.range.clone()].fill(0);
            assert!(section.range.start.is_multiple_of(if section.range.len() < 65_536 { 64 } else { 4096 }));
        }
        blanked[segment.descriptor.end - 4..][..4].fill(0);
        blanked[segment.entry + 20..][..4].fill(0);
        padding[segment.descriptor.clone()].fill(0);
        let (outline, descriptor) = (&file[segment.outline.clone()], &file[segment.descriptor.clone()]);
        let rows_end = segment.section(kind::ID_ORDER).checksums.end - segment.outline.start;
        assert_eq!(
            (&outline[..8], number(outline, 8, 8), number(outline, 74, 2)),
            (&b"ANNOUTLN"[..], Some(rows_end), Some(3))
        );
        assert_eq!([&outline[16..74], &outline[76..148]], [&descriptor[16..74], &descriptor[76..148]]);
        blanked[segment.outline.end - 4..][..4].fill(0);
        padding[segment.outline.clone()].fill(0);
    }
    for slot in SLOTS {
        blanked[slot + 20..][..8].fill(0);
        padding[slot..][..SLOT_BYTES + 4].fill(0);
    }
    blanked[HEADER_BYTES..][..4].fill(0);
    repair_checksums(&mut blanked);
    assert!(blanked == file, "the checksums differ from the specified ones");
    assert!(padding[HEADER_BYTES + 4..layout.manifest.start].iter().all(|&byte| byte == 0));
}

/// Rules 17 and 28.
#[test]
fn each_commit_starts_where_the_one_before_ends() {
    let aged = Aged::usual();
    let (chain, mut blanked) = (Layout::chain(&aged.bytes, SLOTS[0]), aged.bytes.clone());
    let ends: Vec<_> = chain.iter().rev().map(|layout| layout.manifest.end).collect();
    assert_eq!(ends, aged.commits.iter().map(|commit| commit.end).collect::<Vec<_>>());
    assert!(ends.iter().all(|end| end.is_multiple_of(4096)));
    for layout in &chain {
        blanked[layout.manifest.end - 4..][..4].fill(0);
        let sections = layout.segments.iter().flat_map(|segment| &segment.sections);
        sections.for_each(|section| blanked[section.checksums.clone()].fill(0));
    }
    repair_checksums(&mut blanked);
    assert!(blanked == aged.bytes, "the checksums differ from the specified ones");
}

#[test]
fn the_manifest_leads_to_every_vector() {
    let (case, file, layout) = sample(Metric::Cosine);
    let field = |offset, width| number(&file, layout.manifest.start + offset, width).unwrap() as u64;
    let (end, highest_id) = (file.len() as u64, *case.model.ids.iter().max().unwrap());
    let place = [(8, 8, 1), (16, 8, 12_288), (24, 8, end)];
    let schema = [(32, 4, DIM as u64), (36, 1, 2), (37, 1, 1), (38, 1, 0), (39, 1, 2), (40, 8, 77)];
    let method = [(48, 1, 1), (49, 2, 0), (51, 1, 1), (52, 4, 0), (56, 8, 0), (64, 8, 0), (72, 8, 0)];
    let rest =
        [(80, 8, highest_id), (88, 4, 1), (92, 4, 3), (96, 8, 0), (104, 8, 0), (112, 8, 0), (360, 4, 368)];
    for (offset, width, expected) in [&place[..], &schema, &method, &rest].concat() {
        assert_eq!(field(offset, width), expected, "at {offset}");
    }
    for (segment, expected_ids) in layout.segments.iter().zip(case.model.ids.chunks(1000)) {
        assert_eq!(file[segment.descriptor.start + 20..][..48], file[layout.manifest.start + 32..][..48]);
        assert_eq!(array::<u32>(&file[segment.entry + 40..][..8]), [expected_ids.len() as u32, 0]);
        let (ids, vectors) =
            (section::<u64>(&file, segment, kind::IDS), section::<f32>(&file, segment, kind::VECTORS));
        ids.iter()
            .zip(vectors.chunks(DIM))
            .for_each(|(&id, vector)| assert_eq!(vector, case.model.vector(id)));
        let ascending: Vec<u64> =
            section::<u32>(&file, segment, kind::ID_ORDER).iter().map(|&row| ids[row as usize]).collect();
        let mut expected = expected_ids.to_vec();
        expected.sort_unstable();
        assert_eq!(ascending, expected);
        assert_eq!(
            array::<u64>(&file[segment.entry + 24..][..16]),
            [expected[0], expected[expected.len() - 1]]
        );
    }
}

/// Rules 36 and 37.
#[test]
fn the_manifest_has_the_fields_and_the_ordinals_of_text_ids() {
    let catalogue = Catalogue::new();
    let (file, layout) = (&catalogue.bytes, catalogue.layout());
    let ordinal = |id: &[u8]| u64::from_be_bytes(*[id, &[0; 8]].concat().first_chunk().unwrap());
    for (segment, rows) in layout.segments.iter().zip([0..300, 300..600, 40..70, 601..606]) {
        let (ends, text) =
            (section::<u64>(file, segment, kind::IDS), section::<u8>(file, segment, kind::ID_TEXT));
        let id_of = |row: usize| &text[if row == 0 { 0 } else { ends[row - 1] as usize }..ends[row] as usize];
        let ids: Vec<_> =
            section::<u32>(file, segment, kind::ID_ORDER).iter().map(|&row| id_of(row as usize)).collect();
        let mut expected: Vec<_> = rows.map(|row| Catalogue::id(row).into_bytes()).collect();
        expected.sort();
        assert_eq!(ids, expected);
        assert_eq!(
            array::<u64>(&file[segment.entry + 24..][..16]),
            [ids[0], ids[ids.len() - 1]].map(ordinal)
        );
        let kinds = (segment.outline.start + DESCRIPTOR_HEAD..segment.outline.end - 4)
            .step_by(24)
            .map(|entry| file[entry]);
        assert_eq!(
            kinds.collect::<Vec<_>>(),
            if ids.len() == 5 { &[1, 2, 15, 3][..] } else { &[1, 16, 2, 15, 3] }
        );
    }
    let manifest = &file[layout.manifest];
    assert_eq!((manifest[48], array::<u64>(&manifest[80..88])[0]), (2, ordinal(b"https://")));
    let field =
        |(&(name, _), number): (&(&str, _), u8)| [&[number, name.len() as u8], name.as_bytes()].concat();
    let list: Vec<u8> = FIELDS.iter().zip([1, 2, 3, 4, 5, 6, 4]).flat_map(field).collect();
    assert_eq!(manifest[440..][..number(manifest, 96, 4).unwrap()], list);
}

/// Rule 43. The Python reader's test covers the numbers and the keys.
#[test]
fn postings_list_the_rows_of_each_number() {
    let catalogue = Catalogue::new();
    let (file, columns) = (&catalogue.bytes, ColumnLayout::all(&catalogue.bytes, &catalogue.segment(0)));
    assert_eq!(columns.iter().map(|column| column.number_bytes).collect::<Vec<_>>(), [1, 1, 1, 2, 1, 1]);
    for ColumnLayout { number_bytes, row_starts, numbers, posting_starts, postings, .. } in columns {
        let owners = |starts: Vec<u32>| -> Vec<u32> {
            (0..).zip(starts.windows(2)).flat_map(|(owner, at)| (at[0]..at[1]).map(move |_| owner)).collect()
        };
        let rows = if row_starts.is_empty() { (0..300).collect() } else { owners(array(&file[row_starts])) };
        let numbers = numbers.step_by(number_bytes).map(|at| number(file, at, number_bytes).unwrap() as u32);
        let mut pairs: Vec<_> = numbers.zip(rows).collect();
        pairs.sort_unstable();
        assert!(
            owners(array(&file[posting_starts])).into_iter().zip(array::<u32>(&file[postings])).eq(pairs)
        );
    }
}

/// Rule 40.
#[test]
fn the_tuning_is_two_calibrations_whose_efforts_give_a_ratio() {
    let (catalogue, copy) = (Catalogue::new(), Folder::new());
    let (file, manifest) = (&catalogue.bytes, catalogue.layout().manifest);
    let start = manifest.start + 440 + number(file, manifest.start + 96, 4).unwrap();
    assert_eq!(start + number(file, manifest.start + 100, 4).unwrap(), manifest.end - 8);
    let by_rows = start + 4 + 12 * number(file, start, 4).unwrap();
    let own = |place| section::<u8>(file, &catalogue.segment(place), kind::CALIBRATION);
    assert!([0, 1].iter().any(|&place| file[by_rows..manifest.end - 8] == own(place)));
    // Each starts with the curve for one hit, whose first point reaches any small recall.
    let point = |offset, effort| [(offset + 4, 4, effort), (offset + 8, 4, 0.5f32.to_bits() as usize)];
    for (needed, own, ratio) in [(10, 4, 2.5), (2, 8, 0.25)] {
        let edits = [point(start + 4, needed), point(by_rows, own)].concat();
        overwrite(&copy.file(), &edited(file, &edits));
        let index = Index::open(copy.file()).unwrap();
        assert_eq!([0.4, 1.0].map(|recall| index.tuned_effort_ratio(1, recall)), [Some(ratio), None]);
    }
}

#[test]
fn the_tree_and_the_graph_reach_every_row() {
    let (_, file, layout) = sample(Metric::InnerProduct);
    let segment = &layout.segments[1];
    let children = section::<u32>(&file, segment, kind::BUCKET_TREE);
    let nodes = children.len() as u32 - 1;
    assert_eq!(segment.section(kind::BUCKET_CODES).range.len(), 64 * nodes as usize);
    let below = |level: std::ops::Range<u32>| children[level.start as usize]..children[level.end as usize];
    let leaves = below(below(0..children[0]));
    assert!(children.is_sorted() && leaves.end == nodes && below(leaves.clone()) == (nodes..nodes + 1000));
    assert!(leaves.into_iter().all(|leaf| below(leaf..leaf + 1).len() <= 64));

    let (offsets, edges) =
        (section::<u32>(&file, segment, kind::EDGE_OFFSETS), section::<u32>(&file, segment, kind::EDGES));
    assert_eq!((offsets.len(), offsets[0], offsets[1000] as usize), (1001, 0, edges.len()));
    let mut reached = [false; 1000];
    for (row, bounds) in offsets.windows(2).enumerate() {
        assert!(row == 0 || reached[row], "no earlier row leads to row {row}");
        let edges = &edges[bounds[0] as usize..bounds[1] as usize];
        assert!(edges.len() <= 64 && edges.is_sorted_by(|a, b| a < b), "{edges:?}");
        edges.iter().for_each(|&target| reached[target as usize] = true);
    }
}

/// A segment's model, and what it takes to estimate distances with it.
struct Estimator {
    query_length: f64,
    scale: f64,
    lines: Vec<&'static [u32]>,
    steps: Vec<f32>,
    mean: Vec<f32>,
    scales: Vec<f32>,
    weights: Vec<i8>,
    anchors: Vec<f32>,
}

impl Estimator {
    fn read(file: &[u8], segment: &Segment) -> Estimator {
        let model = &file[segment.section(kind::MODEL).range.clone()];
        let kinds = model[16..24].iter().take_while(|&&kind| kind != 0);
        let lines: Vec<_> = kinds.map(|&kind| LINE_KINDS[usize::from(kind) - 1]).collect();
        let planes = lines.iter().map(|bits| bits.len()).sum::<usize>();
        let (mean, rest) = model[320..].split_at(256 * DIM.div_ceil(64));
        let (scales, weights) = rest.split_at(256 * planes);
        assert_eq!(weights.len(), 128 * planes * DIM.div_ceil(2));
        Estimator {
            query_length: array(&model[..8])[0],
            scale: array::<f32>(&model[8..12])[0].into(),
            lines,
            steps: array(&model[64..][..4 * planes]),
            mean: array(mean),
            scales: array(scales),
            weights: array(weights),
            anchors: section(file, segment, kind::ANCHORS),
        }
    }

    fn project(&self, query: &[f32], factor: f64) -> Vec<f64> {
        let output = |output: usize| {
            let term = |input: usize| {
                let at = 32 * (output / 16 * DIM.div_ceil(2) + input / 2) + 2 * (output % 16) + input % 2;
                f64::from(self.weights[at]) * (f64::from(query[input]) * factor - f64::from(self.mean[input]))
            };
            f64::from(self.scales[output]) * self.scale * (0..DIM).map(term).sum::<f64>()
        };
        (0..self.scales.len()).map(output).collect()
    }

    fn estimate(&self, projected: &[f64], code: [&[u8; 64]; 2]) -> f64 {
        let (mut estimate, mut plane) = (0.0, 0);
        for (line, plane_bits) in code.into_iter().zip(&self.lines) {
            let [norm, factor] = [56, 60].map(|at| f64::from(array::<f32>(&line[at..at + 4])[0]));
            let (anchor, mut shift) = (&self.anchors[number(line, 60, 2).unwrap() * projected.len()..], 0);
            for bits in *plane_bits {
                let top = (1u8 << bits) - 1;
                for (output, byte) in (64 * plane..).zip(&line[..56]) {
                    let value = (f64::from(byte >> shift & top) - f64::from(top) / 2.0)
                        * f64::from(self.steps[plane]);
                    let centred = projected[output] - f64::from(anchor[output]);
                    estimate += centred * centred - 2.0 * factor * centred * value;
                }
                (shift, plane) = (shift + bits, plane + 1);
            }
            estimate += norm;
        }
        estimate
    }
}

#[test]
fn codes_estimate_distances() {
    for metric in METRICS {
        let (case, file, layout) = sample(metric);
        let (segment, query) = (&layout.segments[0], case.model.rows.row(2029));
        let estimator = Estimator::read(&file, segment);
        let Estimator { query_length, scale, .. } = estimator;
        let factor = if metric == Metric::L2 { 1.0 } else { query_length / length(query) };
        let projected = estimator.project(query, factor);
        let [codes, refinements] =
            [kind::CODES, kind::REFINEMENTS].map(|kind| section::<[u8; 64]>(&file, segment, kind));
        let (mut errors, mut sizes) = (0.0, 0.0);
        for (row, id) in section::<u64>(&file, segment, kind::IDS).into_iter().enumerate() {
            let distance = case.model.distance(query, case.model.vector(id));
            let exact = match metric {
                Metric::L2 => (distance * scale).powi(2),
                Metric::Cosine => 2.0 * distance,
                _ => 2.0 * (distance * factor + query_length.powi(2)) * scale.powi(2),
            };
            errors += (estimator.estimate(&projected, [&codes[row], &refinements[row]]) - exact).abs();
            sizes += exact.abs();
        }
        assert!(errors < 0.02 * sizes, "{metric}: estimates are off by {}", errors / sizes);
    }
}
