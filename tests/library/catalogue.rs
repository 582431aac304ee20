//! A small file with text ids, every type of field, a tuning and a past, beside what it should hold.

use crate::case::{Folder, always_indexed};
use crate::column_layout::ColumnLayout;
use crate::data::Random;
use crate::layout::{Layout, SLOTS, Segment};
use annfile::{
    Column, FieldType, Filter, Index, Result, Thresholds, Timestamp, Transaction, Value, Vectors, Writer,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

pub const FIELDS: [(&str, FieldType); 7] = [
    ("year", FieldType::Integer),
    ("price", FieldType::Float),
    ("sold", FieldType::Boolean),
    ("Título", FieldType::Text),
    ("seen", FieldType::Timestamp),
    ("tags", FieldType::List),
    ("note", FieldType::Text),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub vector: Vec<f32>,
    pub values: Vec<Value>,
}

pub type Records = BTreeMap<String, Record>;

pub fn records_of(index: &Index) -> Result<Records> {
    let record = |row: annfile::Row| {
        (row.id.to_string(), Record { vector: row.vector, values: row.fields.into_values() })
    };
    index.rows().map(|row| row.map(record)).collect()
}

type Test = fn(&str, &[Value]) -> bool;

/// Between them they read every array of every column. Each comes with the same test of an id and its values.
pub const FILTERS: [(&str, Test); 9] = [
    ("year = 1999", |_, row| row[0] == Value::Integer(1999)),
    ("year >= 1995", |_, row| matches!(row[0], Value::Integer(1995..))),
    ("price < 7.5", |_, row| matches!(row[1], Value::Float(price) if price < 7.5)),
    ("sold IS NULL", |_, row| row[2] == Value::Null),
    ("\"título\" STARTS WITH 'part 1'", |_, row| {
        row[3].as_text().is_some_and(|text| text.starts_with("part 1"))
    }),
    ("seen < '1970-01-01'", |_, row| matches!(row[4], Value::Timestamp(seen) if seen.unix_nanos() < 0)),
    ("'red' IN tags", |_, row| matches!(&row[5], Value::List(tags) if tags.contains(&"red".into()))),
    ("note = 'revised' AND 'red' NOT IN tags", |_, row| {
        row[6] == "revised".into() && matches!(&row[5], Value::List(tags) if !tags.contains(&"red".into()))
    }),
    ("id < 'https://é.example/2'", |id, _| id < "https://é.example/2"),
];

/// Checks that a filter selects those of `records` that pass its test.
pub fn check_filter(index: &Index, (filter, test): (&str, Test), records: &Records) -> Result<()> {
    let selection = index.select(&Filter::parse(filter)?)?;
    let found: BTreeSet<_> = selection.ids().map(|id| Ok(id?.to_string())).collect::<Result<_>>()?;
    let expected = records.iter().filter(|(id, record)| test(id, &record.values));
    assert!(found.iter().eq(expected.map(|(id, _)| id)), "{filter} selects {found:?}");
    Ok(())
}

/// Two indexed segments whose prices are integers, of which the first has deletes and compaction copies the
/// second. Then one that has brought fractions and a note, and one without fields.
pub struct Catalogue {
    pub folder: Folder,
    pub bytes: Vec<u8>,
    pub records: Records,
    /// Every row that the file has had.
    pub history: Vec<(String, Record)>,
}

impl Catalogue {
    pub const DIM: usize = 6;
    const SEGMENT_ROWS: usize = 300;

    /// Most have the same ordinal.
    pub fn id(row: usize) -> String {
        if row.is_multiple_of(50) { format!("{row}\t\"x\"") } else { format!("https://é.example/{row:03}") }
    }

    pub fn new() -> Catalogue {
        let (folder, mut random) = (Folder::new(), Random::new(170));
        folder.builder(Self::DIM).create().unwrap();
        let thresholds =
            Thresholds { least_indexed_rows: 200, most_segment_rows: Self::SEGMENT_ROWS, ..always_indexed() };
        let writer = Writer::new(folder.file()).thresholds(thresholds).defer_upkeep(true);
        let (mut history, queries) = (Vec::new(), random.normal_rows(100, Self::DIM));
        let mut commit = |rows: Range<usize>, fields: usize, deleted: &[String]| {
            let mut transaction = writer.begin().unwrap();
            let rows: Vec<_> =
                rows.map(|row| (Self::id(row), Record::new(row, fields, &mut random))).collect();
            upsert(&mut transaction, &rows, fields);
            assert!(transaction.delete(deleted).unwrap().is_empty());
            transaction.commit().unwrap();
            history.extend(rows);
        };
        let deleted: Vec<_> = (100..120).map(Self::id).collect();
        commit(0..2 * Self::SEGMENT_ROWS, 6, &[]);
        assert_eq!(writer.tune(queries.vectors()).unwrap().queries, 100);
        commit(40..70, 7, &deleted);
        commit(601..606, 0, &[]);
        let records = history.iter().filter(|(id, _)| !deleted.contains(id)).cloned().collect();
        let catalogue = Catalogue { bytes: folder.bytes(), folder, records, history };
        assert_eq!((catalogue.layout().segments.len(), catalogue.records.len()), (4, 585));
        catalogue
    }

    /// One that indexes nothing, and so is quick, and that copies the second segment.
    pub fn writer(path: &Path) -> Writer {
        let thresholds = Thresholds {
            least_indexed_rows: usize::MAX,
            most_segment_rows: Self::SEGMENT_ROWS,
            ..always_indexed()
        };
        Writer::new(path).thresholds(thresholds).threads(1).overwrite(true)
    }

    pub fn layout(&self) -> Layout {
        Layout::read(&self.bytes, SLOTS[0]).unwrap()
    }

    pub fn segment(&self, place: usize) -> Segment {
        self.layout().segments.remove(place)
    }

    pub fn column(&self, segment: usize, name: &str) -> ColumnLayout {
        let columns = ColumnLayout::all(&self.bytes, &self.segment(segment));
        columns.into_iter().find(|column| self.bytes[column.name.clone()] == *name.as_bytes()).unwrap()
    }
}

impl Record {
    /// Only the first so many `fields` have values.
    fn new(row: usize, fields: usize, random: &mut Random) -> Record {
        let (number, is_revised) = (row as i64, fields == FIELDS.len());
        let tags = ["red", "", "grün", "red"].into_iter().skip(row % 3).take(row % 5);
        let seen = match row {
            1 => "0000-01-01".parse().unwrap(),
            2 => "9999-12-31T23:59:59.999999999Z".parse().unwrap(),
            _ => Timestamp::from_unix_nanos(i128::from(number % 90 - 30) * 1_000_000_000_007).unwrap(),
        };
        let values: [Value; 7] = [
            if row == 3 { i64::MIN } else { 1990 + number % 31 }.into(),
            match row {
                41 if is_revised => f64::NEG_INFINITY,
                _ => (number % 40 - 9) as f64 + if is_revised { 0.25 } else { 0.0 },
            }
            .into(),
            (row % 3 == 1).into(),
            format!("part {row} of a \"long\"\nstory, in\tfour volumes").into(),
            seen.into(),
            tags.collect::<Vec<_>>().into(),
            ["revised", ""][row % 2].into(),
        ];
        let is_null = |field: usize| field >= fields || (row + field) % 11 == 10;
        let values = values.into_iter().enumerate().map(|(field, value)| (!is_null(field)).then_some(value));
        Record {
            vector: random.normal_rows(1, Catalogue::DIM).values,
            values: values.map(Value::from).collect(),
        }
    }
}

fn upsert(transaction: &mut Transaction, rows: &[(String, Record)], fields: usize) {
    let column = |(place, &(name, field_type)): (usize, &(&str, FieldType))| {
        // Whole prices make a field of integers, until a fraction comes.
        let is_whole = field_type == FieldType::Float && fields < FIELDS.len();
        let values = rows.iter().map(|(_, record)| record.values[place].clone());
        Column::new(name, if is_whole { FieldType::Integer } else { field_type }, values)
    };
    let columns: Vec<_> = FIELDS[..fields].iter().enumerate().map(column).collect();
    let values: Vec<f32> = rows.iter().flat_map(|(_, record)| &record.vector).copied().collect();
    let ids: Vec<_> = rows.iter().map(|(id, _)| id).collect();
    transaction.upsert(Vectors::new(&values, Catalogue::DIM).unwrap().with_fields(&columns), &ids).unwrap();
}
