//! An index that changes, beside a plain map of the rows that it should hold.

use crate::case::{Case, Folder};
use crate::data::{Random, Rows};
use crate::expression::{Expression, value_of};
use crate::model::Model;
use crate::naming::{id_of, ids_of, number};
use crate::records::{Labels, Record, record_of};
use annfile::{Builder, IdKind, Index, Transaction, Writer};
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
    pub labels: Labels,
    pub writer: Writer,
}

/// A transaction whose every step is also taken in the table.
pub struct Entry<'a> {
    pub transaction: Transaction,
    table: &'a mut Table,
    pub labels: &'a mut Labels,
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
        Ledger { labels: self.labels.clone(), ..Ledger::of(&self.case.folder.bytes(), self.table.clone()) }
    }

    /// A file of these bytes, which should hold `table`.
    pub fn of(bytes: &[u8], table: Table) -> Ledger {
        let folder = Folder::new();
        std::fs::write(folder.file(), bytes).unwrap();
        let index = Index::open(folder.file()).unwrap();
        let model = model_of(&table, &index);
        Ledger {
            writer: index.writer(),
            table,
            labels: Labels::NONE,
            case: Case { index, stored: model.clone(), model, folder },
        }
    }

    pub fn writing(self, options: impl FnOnce(Writer) -> Writer) -> Ledger {
        Ledger { writer: options(self.writer), ..self }
    }

    /// All rows will get ids of this kind, and random fields.
    pub fn labelled(self, id_kind: IdKind, seed: u64) -> Ledger {
        Ledger { labels: Labels::random(id_kind, seed), ..self }
    }

    pub fn begin(&mut self) -> Entry<'_> {
        Entry { transaction: self.writer.begin().unwrap(), table: &mut self.table, labels: &mut self.labels }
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
        assert_eq!(self.case.index.fields().len(), self.labels.known.len());
        for row in self.case.index.rows().map(Result::unwrap).take_while(|_| !self.labels.known.is_empty()) {
            assert_eq!(&record_of(&row.fields), self.labels.record(number(&row.id)), "id {:#}", row.id);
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
        let (columns, records) = self.labels.draw(rows.len());
        let ids = self.transaction.add(rows.vectors().with_fields(&columns)).unwrap();
        assert!(!ids.clone().any(|id| self.has(id)), "one of {ids:?} was given out twice");
        self.note(rows, &Vec::from_iter(ids.clone()), records);
        ids
    }

    pub fn add_with_ids(&mut self, rows: &Rows, ids: &[u64]) {
        let ((columns, records), given) = (self.labels.draw(rows.len()), ids_of(self.labels.id_kind, ids));
        self.transaction.add_with_ids(rows.vectors().with_fields(&columns), &given).unwrap();
        self.note(rows, ids, records);
    }

    pub fn upsert(&mut self, rows: &Rows, ids: &[u64]) {
        let ((columns, records), given) = (self.labels.draw(rows.len()), ids_of(self.labels.id_kind, ids));
        self.transaction.upsert(rows.vectors().with_fields(&columns), &given).unwrap();
        self.note(rows, ids, records);
    }

    fn note(&mut self, rows: &Rows, ids: &[u64], records: Vec<Record>) {
        self.table.extend(ids.iter().copied().zip(rows.iter().map(<[f32]>::to_vec)));
        self.labels.records.extend(ids.iter().copied().zip(records));
    }

    /// Checks that the right ids are reported as missing.
    pub fn delete(&mut self, ids: impl IntoIterator<Item = u64>) {
        let (ids, kind): (Vec<u64>, _) = (ids.into_iter().collect(), self.labels.id_kind);
        let missing: Vec<u64> = ids.iter().copied().filter(|id| self.table.remove(id).is_none()).collect();
        assert_eq!(self.transaction.delete(&ids_of(kind, &ids)).unwrap(), ids_of(kind, &missing));
    }

    /// Checks that the right number of rows is reported.
    pub fn delete_where(&mut self, expression: &Expression, random: &mut Random) {
        let (Labels { id_kind, .. }, before) = (&*self.labels, self.table.len());
        self.table.retain(|&id, _| {
            expression.truth(id, &value_of(&id_of(*id_kind, id)), self.labels.record(id)) != Some(true)
        });
        let deleted = self.transaction.delete_where(&expression.filter(*id_kind, Some(random))).unwrap();
        assert_eq!(deleted as usize, before - self.table.len(), "{expression:?}");
    }

    pub fn has(&self, id: u64) -> bool {
        self.table.contains_key(&id)
    }
}
