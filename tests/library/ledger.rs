//! An index that changes, beside a plain map of the rows that it should hold.

use crate::case::{Case, Folder};
use crate::data::Rows;
use crate::model::{Model, number};
use annfile::{Builder, Index, Transaction, Writer};
use std::collections::BTreeMap;

pub type Table = BTreeMap<u64, Vec<f32>>;

/// Reads all rows, and checks that every way to read them agrees.
#[track_caller]
pub fn table_of(index: &Index) -> Table {
    let rows: Vec<_> = index.rows().map(Result::unwrap).collect();
    assert!(rows.is_sorted_by(|a, b| a.id < b.id) && rows.len() as u64 == index.len());
    assert!(index.ids().map(Result::unwrap).eq(rows.iter().map(|row| row.id.clone())));
    assert!(rows.iter().all(|row| index.get(&row.id).unwrap().as_ref() == Some(row)));
    rows.into_iter().map(|row| (number(&row.id), row.vector)).collect()
}

pub fn segments(index: &Index) -> usize {
    index.info().unwrap().segments.len()
}

pub struct Ledger {
    /// The index and its folder. [`Ledger::check`] brings the index and the models up to date.
    pub case: Case,
    pub table: Table,
    pub writer: Writer,
}

/// A transaction whose every step is also taken in the table.
pub struct Entry<'a> {
    pub transaction: Transaction,
    table: &'a mut Table,
}

impl Ledger {
    pub fn new(dim: usize) -> Ledger {
        Ledger::create(dim, |builder| builder)
    }

    pub fn create(dim: usize, options: impl FnOnce(Builder) -> Builder) -> Ledger {
        let folder = Folder::new();
        options(folder.builder(dim)).create().unwrap();
        Ledger::of(&folder.bytes(), Table::new())
    }

    /// The same rows in a file of their own.
    pub fn copy(&self) -> Ledger {
        Ledger::of(&self.case.folder.bytes(), self.table.clone())
    }

    /// A file of these bytes, which should hold `table`.
    pub fn of(bytes: &[u8], table: Table) -> Ledger {
        let folder = Folder::new();
        std::fs::write(folder.file(), bytes).unwrap();
        let index = Index::open(folder.file()).unwrap();
        let model = model_of(&table, &index);
        Ledger { writer: index.writer(), table, case: Case { index, stored: model.clone(), model, folder } }
    }

    pub fn writing(self, options: impl FnOnce(Writer) -> Writer) -> Ledger {
        Ledger { writer: options(self.writer), ..self }
    }

    pub fn begin(&mut self) -> Entry<'_> {
        Entry { transaction: self.writer.begin().unwrap(), table: &mut self.table }
    }

    /// One transaction, whose upkeep must succeed.
    pub fn commit(&mut self, steps: impl FnOnce(&mut Entry)) -> Index {
        let mut entry = self.begin();
        steps(&mut entry);
        let committed = entry.transaction.commit().unwrap();
        committed.upkeep.unwrap();
        committed.index
    }

    /// Checks that a new reader and a refreshed one both find the table's rows.
    #[track_caller]
    pub fn check(&mut self) -> &Case {
        self.case.index.refresh().unwrap();
        for index in [&self.case.index, &Index::open(self.case.folder.file()).unwrap()] {
            assert!(table_of(index) == self.table, "{index:?} differs from the {} rows", self.table.len());
        }
        self.case.model = model_of(&self.table, &self.case.index);
        self.case.stored = self.case.model.clone();
        &self.case
    }
}

fn model_of(table: &Table, index: &Index) -> Model {
    let rows = Rows { dim: index.dim(), values: table.values().flatten().copied().collect() };
    Model::with_ids(table.keys().copied().collect(), rows, index.metric())
}

impl Entry<'_> {
    pub fn add(&mut self, rows: &Rows) -> std::ops::Range<u64> {
        let ids = self.transaction.add(rows.vectors()).unwrap();
        for (id, row) in ids.clone().zip(rows.iter()) {
            assert_eq!(self.table.insert(id, row.to_vec()), None, "id {id} was given out twice");
        }
        ids
    }

    pub fn add_with_ids(&mut self, rows: &Rows, ids: &[u64]) {
        self.transaction.add_with_ids(rows.vectors(), ids).unwrap();
        self.table.extend(ids.iter().copied().zip(rows.iter().map(<[f32]>::to_vec)));
    }

    pub fn upsert(&mut self, rows: &Rows, ids: &[u64]) {
        self.transaction.upsert(rows.vectors(), ids).unwrap();
        self.table.extend(ids.iter().copied().zip(rows.iter().map(<[f32]>::to_vec)));
    }

    /// Checks that the right ids are reported as missing.
    pub fn delete(&mut self, ids: impl IntoIterator<Item = u64>) {
        let ids: Vec<u64> = ids.into_iter().collect();
        let missing: Vec<u64> = ids.iter().copied().filter(|id| self.table.remove(id).is_none()).collect();
        assert_eq!(self.transaction.delete(&ids).unwrap(), missing);
    }

    pub fn has(&self, id: u64) -> bool {
        self.table.contains_key(&id)
    }
}
