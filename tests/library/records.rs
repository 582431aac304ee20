//! Random values of fields, among them all that are awkward, and a plain map of those that a file should hold.

use crate::data::Random;
use annfile::{Column, FieldType, Fields, IdKind, Timestamp, Value};
use std::collections::BTreeMap;

/// Each field, and in how many rows of 100 it is null.
pub const FIELDS: [(&str, FieldType, usize); 8] = [
    ("year", FieldType::Integer, 10),
    ("serial", FieldType::Integer, 0),
    ("score", FieldType::Float, 10),
    ("flag", FieldType::Boolean, 30),
    ("título", FieldType::Text, 5),
    ("rare", FieldType::Text, 99),
    ("seen", FieldType::Timestamp, 20),
    ("tags", FieldType::List, 10),
];

pub const INTEGERS: [i64; 7] = [i64::MIN, -1, 0, 1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MAX];
pub const FLOATS: [f64; 9] = [
    f64::NEG_INFINITY,
    i64::MIN as f64,
    -0.0,
    0.0,
    5e-324,
    (1u64 << 53) as f64,
    i64::MAX as f64,
    1e300,
    f64::INFINITY,
];
pub const TIMES: [&str; 4] =
    ["0000-01-01", "1969-12-31T23:59:59.999999999Z", "1970-01-01", "9999-12-31T23:59:59.999999999Z"];
const SYLLABLES: [&str; 10] = ["a", "b", "B", "é", "\0", "'", "%", "_", "\u{10FFFF}", "eight by"];

/// A row's value of each of [`FIELDS`].
pub type Record = [Value; FIELDS.len()];

/// Short texts are frequent, and start the longer ones.
pub fn random_text(random: &mut Random) -> String {
    (0..random.below(4)).map(|_| random.pick(&SYLLABLES)).collect()
}

/// Never null.
pub fn random_value(place: usize, random: &mut Random) -> Value {
    let is_extreme = random.below(10) == 0;
    match FIELDS[place] {
        ("serial", ..) => (random.below(20_000) as i64).into(),
        (_, FieldType::Integer, _) if is_extreme => random.pick(&INTEGERS).into(),
        (_, FieldType::Integer, _) => (random.below(12) as i64).into(),
        (_, FieldType::Float, _) if is_extreme => random.pick(&FLOATS).into(),
        (_, FieldType::Float, _) => (random.below(100) as f64 / 4.0 - 5.0).into(),
        (_, FieldType::Boolean, _) => (!is_extreme).into(),
        (_, FieldType::Text, _) => random_text(random).into(),
        (_, FieldType::Timestamp, _) if is_extreme => random.pick(&TIMES).parse::<Timestamp>().ok().into(),
        (_, FieldType::Timestamp, _) => {
            Timestamp::from_unix_nanos((random.below(400) as i128 - 200) * 43_200_000_000_001).into()
        }
        (_, FieldType::List, _) => Value::List((0..random.below(4)).map(|_| random_text(random)).collect()),
    }
}

/// A field that the file lacks counts as null, and one that has not been widened yet as if it had.
pub fn record_of(fields: &Fields) -> Record {
    FIELDS.map(|(name, field_type, _)| match fields.get(name) {
        Some(value) if field_type == FieldType::Float => value.as_float().into(),
        value => value.cloned().unwrap_or_default(),
    })
}

/// What a file holds besides its vectors.
#[derive(Clone)]
pub struct Labels {
    pub id_kind: IdKind,
    /// A row that is not here has only nulls.
    pub records: BTreeMap<u64, Record>,
    /// The places in [`FIELDS`] of those that the file has.
    pub known: Vec<usize>,
    /// Without it, rows get no fields.
    random: Option<Random>,
}

impl Labels {
    pub const NONE: Labels =
        Labels { id_kind: IdKind::Number, records: BTreeMap::new(), known: Vec::new(), random: None };

    pub fn random(id_kind: IdKind, seed: u64) -> Labels {
        Labels { id_kind, random: Some(Random::new(seed)), ..Labels::NONE }
    }

    /// Random columns for a batch. A small one seldom brings a new field.
    pub fn draw(&mut self, rows: usize) -> (Vec<Column>, Vec<Record>) {
        let Some(random) = &mut self.random else { return Default::default() };
        let (mut columns, mut records) = (Vec::new(), vec![Record::default(); rows]);
        for (place, (name, field_type, nulls)) in FIELDS.into_iter().enumerate() {
            let is_known = self.known.contains(&place);
            if random.below(16) >= if is_known || rows > 100 { 13 } else { 1 } {
                continue;
            }
            self.known.extend((!is_known).then_some(place));
            let as_integers = field_type == FieldType::Float && (!is_known || random.below(4) > 0);
            let name = if random.below(2) == 0 { name.to_uppercase() } else { name.to_owned() };
            let column_type = if as_integers { FieldType::Integer } else { field_type };
            let mut column = Column { name, field_type: column_type, values: vec![Value::Null; rows] };
            for (value, record) in column.values.iter_mut().zip(&mut records) {
                if random.below(100) >= nulls {
                    let own = random_value(place, random);
                    let integer = own.as_integer().filter(|_| as_integers);
                    record[place] = if as_integers && integer.is_none() { Value::Null } else { own };
                    *value = integer.map_or_else(|| record[place].clone(), Value::Integer);
                }
            }
            columns.insert(random.below(columns.len() + 1), column);
        }
        (columns, records)
    }

    pub fn record(&self, number: u64) -> &Record {
        static NULLS: Record = [const { Value::Null }; FIELDS.len()];
        self.records.get(&number).unwrap_or(&NULLS)
    }
}
