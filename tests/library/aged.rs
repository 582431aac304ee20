//! A small file with a past, and what it held at each commit.

use crate::case::{Folder, always_indexed};
use crate::damage::Blame;
use crate::data::{Random, Rows};
use crate::layout::{BLOCK, Layout, SLOTS, kind};
use crate::model::Model;
use annfile::{Builder, Element, Index, Metric, Result, Thresholds, Transaction, Writer};
use std::collections::BTreeMap;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

pub type Table = BTreeMap<u64, Vec<f32>>;

pub struct Moment {
    pub rows: Table,
    pub metadata: Vec<u8>,
    pub end: usize,
    pub slot: Vec<u8>,
}

/// Indexed and scanned segments, one merged from others, one wholly deleted, and both kinds of deletes.
pub struct Aged {
    pub folder: Folder,
    pub bytes: Vec<u8>,
    pub commits: Vec<Moment>,
    /// The last commit.
    pub model: Model,
}

pub fn rows_of(index: &Index) -> Result<Table> {
    index.rows().map(|row| row.map(|row| (row.id.number().unwrap(), row.vector))).collect()
}

/// No index may have the file open. Emptying it first would make some file systems sync it.
pub fn overwrite(path: &Path, bytes: &[u8]) {
    let mut file = std::fs::File::options().write(true).create(true).truncate(false).open(path).unwrap();
    file.write_all(bytes).and_then(|()| file.set_len(bytes.len() as u64)).unwrap();
}

impl Aged {
    pub const DIM: usize = 11;
    /// All ids are below this.
    pub const IDS: u64 = 500;

    pub fn usual() -> Aged {
        Aged::new(Element::F32, |builder| builder)
    }

    /// The values are those that `values` holds. The file's element type is `f32` unless `options` say otherwise.
    pub fn new(values: Element, options: impl FnOnce(Builder) -> Builder) -> Aged {
        let (folder, mut random) = (Folder::new(), Random::new(150));
        let thresholds = Thresholds { least_indexed_rows: 200, ..always_indexed() };
        // Two distant clusters get anchors of their own.
        let mut rows = |count| {
            let apart = |row, _, value| 0.1 * value + 2.0 * (row % 2) as f32 - 1.0;
            // A tiny value keeps bf16 from fitting f16.
            let shrunk = |_, column, value| if column == 3 { 1e-9 * value } else { value };
            random.normal_rows(count, Aged::DIM).map(apart).map(shrunk).fitted_to(values)
        };
        let mut build =
            options(folder.builder(Aged::DIM).thresholds(thresholds).code_bytes(128)).start().unwrap();
        build.add(rows(300).vectors()).unwrap();
        let mut commits = vec![Moment::of(&build.finish().unwrap(), &folder)];
        let writer = Writer::new(folder.file()).thresholds(thresholds).defer_upkeep(true);
        let mut commit = |change: &mut dyn FnMut(&mut Transaction)| {
            let mut transaction = writer.begin().unwrap();
            change(&mut transaction);
            commits.push(Moment::of(&transaction.commit().unwrap().index, &folder));
        };
        let ids = |range: std::ops::Range<u64>, step| range.step_by(step).collect::<Vec<_>>();
        commit(&mut |change| assert_eq!(change.add(rows(80).vectors()).unwrap(), 300..380));
        commit(&mut |change| {
            change.delete(&ids(0..300, 9)).unwrap();
            change.upsert(rows(40).vectors(), &ids(300..420, 3)).unwrap();
            change.set_metadata(b"early").unwrap();
        });
        commit(&mut |change| change.add_with_ids(rows(5).vectors(), &ids(495..500, 1)).unwrap());
        commit(&mut |change| _ = change.delete(&ids(495..500, 1)).unwrap());
        commits.push(Moment::of(&writer.upkeep().unwrap(), &folder));
        let mut transaction = writer.begin().unwrap();
        transaction.upsert(rows(4).vectors(), &[1u64, 2, 303, 450]).unwrap();
        transaction.delete(&[4u64, 5, 306]).unwrap();
        transaction.set_metadata(b"late").unwrap();
        commits.push(Moment::of(&transaction.commit().unwrap().index, &folder));

        let last = &commits[commits.len() - 1].rows;
        let values = Rows { dim: Aged::DIM, values: last.values().flatten().copied().collect() };
        let model = Model::with_ids(last.keys().copied().collect(), values, Metric::L2);
        let aged = Aged { bytes: folder.bytes(), folder, commits, model };
        let (layout, chain) = (aged.layout(), Layout::chain(&aged.bytes, SLOTS[0]));
        assert_eq!((layout.segments.len(), chain.len(), aged.last().rows.len()), (3, 7, 357));
        (kind::VECTORS..=kind::DELETED_LIST).for_each(|kind| _ = layout.segments[0].section(kind));
        aged
    }

    pub fn last(&self) -> &Moment {
        &self.commits[self.commits.len() - 1]
    }

    pub fn layout(&self) -> Layout {
        Layout::read(&self.bytes, SLOTS[0]).unwrap()
    }
}

/// Calls `check` with each offset, and the path of a copy in which only that byte is changed.
pub fn flip_each(
    sound: &[u8],
    offsets: impl Iterator<Item = usize>,
    random: &mut Random,
    check: impl Fn(usize, &Path),
) {
    let copy = Folder::new();
    overwrite(&copy.file(), sound);
    let mut file = std::fs::File::options().write(true).open(copy.file()).unwrap();
    let mut put = |offset, byte| {
        file.seek(SeekFrom::Start(offset as u64)).and_then(|_| file.write_all(&[byte])).unwrap()
    };
    for offset in offsets {
        let flip = 1 + random.below(255) as u8;
        let _blame = Blame(format!("byte {offset} ^ {flip}"));
        put(offset, sound[offset] ^ flip);
        check(offset, &copy.file());
        put(offset, sound[offset]);
    }
}

impl Moment {
    fn of(index: &Index, folder: &Folder) -> Moment {
        let bytes = folder.bytes();
        let (rows, slot) = (rows_of(index).unwrap(), bytes[SLOTS[0]..][..BLOCK].to_vec());
        Moment { rows, metadata: index.metadata().to_vec(), end: bytes.len(), slot }
    }
}
