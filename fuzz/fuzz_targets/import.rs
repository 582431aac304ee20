//! Reads any bytes as a file to import. The first byte picks the format, and the second the options.

#![no_main]

use annfile::{Element, FieldType, Metric};
use annfile_import::{Format, Options, Purpose, Reader, Rows, Source};
use std::io::Cursor;

const MOST_ROWS: usize = 7;
/// A few bytes of gzip can hold more than a run has time for.
const MOST_BATCHES: usize = 2000;

/// 0 leaves the format to be recognised.
fn options(format: u8, choices: u8) -> Options {
    let formats: Vec<Format> = Format::names().map(|name| name.parse().unwrap()).collect();
    let types = [FieldType::Integer, FieldType::Float, FieldType::Timestamp, FieldType::List];
    let purposes = [Purpose::Vectors, Purpose::Queries, Purpose::Fields, Purpose::Ids];
    let choice = |shift: u8| usize::from(choices >> shift & 3);
    Options {
        format: formats.get(usize::from(format).wrapping_sub(1)).copied(),
        purpose: if choice(2) == 1 && choice(0) == 3 { Purpose::Codes } else { purposes[choice(0)] },
        header: [None, None, Some(true), Some(false)][choice(2)],
        types: (choice(4) == 1).then(|| ("x".to_owned(), types[choice(6)])).into_iter().collect(),
        vector_column: (choice(4) == 2).then(|| ["@0", "@1..@2", "d*", "x,y"][choice(6)].to_owned()),
        companion_rows: (choice(4) == 3).then_some(choice(6) as u64),
        metric: (choice(2) == 1).then_some(Metric::Hamming),
        ..Options::default()
    }
}

fn read_all(reader: &mut dyn Reader) {
    let (found, mut count, mut line) = (reader.found().clone(), 0, 0);
    for _ in 0..MOST_BATCHES {
        let mut rows = Rows::default();
        if reader.read(MOST_ROWS, &mut rows).is_err() {
            return;
        }
        if rows.count == 0 {
            return assert!(found.expected_rows.is_none_or(|expected| expected == count));
        }
        count += rows.count as u64;
        assert!(rows.count <= MOST_ROWS);
        if found.element == Element::Sparse {
            assert_eq!(rows.sparse.iter().len(), rows.count);
            for (indices, values) in rows.sparse.iter() {
                assert!(indices.is_sorted_by(|first, second| first < second) && !indices.contains(&u32::MAX));
                assert!(values.iter().all(|value| value.is_finite()));
            }
        } else {
            assert_eq!(rows.vectors.len(), rows.count * found.dim * found.element.bytes());
        }
        assert_eq!(rows.ids.len(), if found.ids.is_some() { rows.count } else { 0 });
        assert!(rows.columns.iter().all(|column| column.values.len() == rows.count));
        assert!(rows.lines.is_empty() || rows.lines.len() == rows.count);
        assert!(rows.lines.iter().all(|&next| std::mem::replace(&mut line, next) <= next));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [format, choices, bytes @ ..] = input else { return };
    let Ok(source) = Source::from_stream(Cursor::new(bytes.to_vec()), None) else { return };
    let options = options(*format, *choices);
    // Other projects' parsers read these. The importers catch their panics, but the fuzzer would stop at each.
    if matches!(Format::of(&source, &options), Ok(Format::Parquet | Format::Arrow | Format::Hdf5)) {
        return;
    }
    if let Ok(mut reader) = annfile_import::open(source, &options) {
        read_all(reader.as_mut());
    }
});
