//! Random filters, with their meaning in plain three-valued logic and their typed form.

use crate::data::Random;
use crate::naming::{id_of, ids_of, number};
use crate::records::{FIELDS, FLOATS, INTEGERS, Labels, Record, random_text, random_value};
use crate::spelling::parsed;
use annfile::{FieldType, Filter, Id, IdKind, Value, field};
use std::cmp::Ordering;

/// Each sign, and the one that says the same of swapped sides.
const SIGNS: [(&str, &str); 6] =
    [("=", "=="), ("!=", "<>"), ("<", ">"), ("<=", ">="), (">", "<"), (">=", "<=")];

#[derive(Debug)]
pub enum Expression {
    Constant(Option<bool>),
    /// `AND` if true, and else `OR`.
    Joined(bool, Vec<Expression>),
    Not(Box<Expression>),
    /// Of the field at this place, or else of the id.
    Test(Option<usize>, Test),
    /// Ascending.
    Ids(Vec<u64>),
    /// A callback that accepts the multiples of this.
    Multiples(u64),
}

#[derive(Debug)]
pub enum Test {
    Compare((&'static str, &'static str), Value),
    Between(Value, Value),
    In(Vec<Value>),
    IsNull,
    Is(bool),
    StartsWith(String),
    Contains(String),
}

impl Expression {
    /// For a file that has `labels`, and ids of which most lie below `ids`.
    pub fn random(labels: &Labels, ids: usize, depth: usize, random: &mut Random) -> Expression {
        let inner = |random: &mut Random| Expression::random(labels, ids, depth - 1, random);
        match random.below(if depth == 0 { 16 } else { 64 }) {
            0 => Expression::Constant(random.pick(&[None, Some(false), Some(true)])),
            1 if random.below(2) == 0 => Expression::Multiples(random.pick(&[2, 500])),
            1 => {
                let mut some: Vec<_> =
                    (0..random.pick(&[0, 3, ids])).map(|_| random.below(ids) as u64).collect();
                some.sort_unstable();
                Expression::Ids(some)
            }
            kind @ 2..16 => {
                let place = (kind > 3 && !labels.known.is_empty()).then(|| random.pick(&labels.known));
                Expression::test(place, labels.id_kind, ids, random)
            }
            16..28 => Expression::Not(Box::new(inner(random))),
            // Several tests of one field, which are answered as one.
            kind @ 28..38 if !labels.known.is_empty() => {
                let place = (kind > 29).then(|| random.pick(&labels.known));
                let parts =
                    (0..2 + random.below(3)).map(|_| Expression::test(place, labels.id_kind, ids, random));
                Expression::Joined(kind % 2 == 0, parts.collect())
            }
            kind => {
                Expression::Joined(kind % 2 == 0, (0..2 + random.below(2)).map(|_| inner(random)).collect())
            }
        }
    }

    fn test(place: Option<usize>, kind: IdKind, ids: usize, random: &mut Random) -> Expression {
        let id_type = if kind == IdKind::Text { FieldType::Text } else { FieldType::Integer };
        let field_type = place.map_or(id_type, |place| FIELDS[place].1);
        let is_number = matches!(field_type, FieldType::Integer | FieldType::Float);
        let value = |random: &mut Random| match (random.below(24), place) {
            (0, _) => Value::Null,
            (1, _) if is_number => random.pick(&INTEGERS).into(),
            (2, _) if is_number => random.pick(&FLOATS).into(),
            (3, _) if is_number => (random.below(20) as f64 / 2.0).into(),
            (_, Some(place)) => random_value(place, random),
            (_, None) => value_of(&id_of(kind, random.below(ids) as u64)),
        };
        let test = match (random.below(12), field_type) {
            (0, _) => Test::IsNull,
            (_, FieldType::List) => Test::Contains(random_text(random)),
            (1..4, FieldType::Boolean) => Test::Is(random.below(2) == 0),
            (1..4, FieldType::Text) => {
                let text = value(random).as_text().unwrap_or_default().to_owned();
                Test::StartsWith(text.chars().take(random.pick(&[1, 2, 6, 12])).collect())
            }
            (4..6, _) => Test::Between(value(random), value(random)),
            (6..8, _) => Test::In((0..random.pick(&[0, 1, 2, 5, 16])).map(|_| value(random)).collect()),
            _ => Test::Compare(random.pick(&SIGNS), value(random)),
        };
        let test = Expression::Test(place, test);
        if random.below(4) == 0 { Expression::Not(Box::new(test)) } else { test }
    }

    /// None is SQL's null. `id` is the [`value_of`] the row's id.
    pub fn truth(&self, number: u64, id: &Value, record: &Record) -> Option<bool> {
        match self {
            Expression::Constant(truth) => *truth,
            Expression::Joined(all, parts) => {
                joined(*all, parts.iter().map(|part| part.truth(number, id, record)))
            }
            Expression::Not(inner) => inner.truth(number, id, record).map(|truth| !truth),
            Expression::Test(place, test) => test.truth(place.map_or(id, |place| &record[place])),
            Expression::Ids(numbers) => Some(numbers.binary_search(&number).is_ok()),
            Expression::Multiples(factor) => Some(number.is_multiple_of(*factor)),
        }
    }

    /// With `random`, as much of it as can be is parsed from text. Without, as little.
    pub fn filter(&self, kind: IdKind, mut random: Option<&mut Random>) -> Filter {
        if let Some(filter) = random.as_deref_mut().and_then(|random| parsed(self, random)) {
            return filter;
        }
        match self {
            Expression::Constant(truth) => Filter::parse_with("?", &[(*truth).into()]).unwrap(),
            Expression::Joined(all, parts) => {
                let filters = parts.iter().map(|part| part.filter(kind, random.as_deref_mut()));
                filters.reduce(if *all { Filter::and } else { Filter::or }).unwrap()
            }
            Expression::Not(inner) => !inner.filter(kind, random),
            Expression::Test(place, test) => test.typed(name_of(*place)),
            Expression::Ids(numbers) => Filter::ids(ids_of(kind, numbers).iter().rev()),
            &Expression::Multiples(factor) => {
                Filter::callback(move |id| number(&id.into()).is_multiple_of(factor))
            }
        }
    }
}

pub fn value_of(id: &Id) -> Value {
    id.text().map_or_else(|| id.number().map(|number| number as i64).into(), Value::from)
}

pub fn name_of(place: Option<usize>) -> &'static str {
    place.map_or("id", |place| FIELDS[place].0)
}

fn joined(all: bool, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(all);
    for truth in truths {
        match truth {
            Some(truth) if truth != all => return Some(truth),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn order(one: &Value, other: &Value) -> Option<Ordering> {
    match (one, other) {
        (Value::Integer(a), Value::Integer(b)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Integer(a), Value::Float(b)) => {
            (i128::from(*a), b.floor()).partial_cmp(&(b.floor() as i128, *b))
        }
        (Value::Float(_), Value::Integer(_)) => order(other, one).map(Ordering::reverse),
        (Value::Boolean(a), Value::Boolean(b)) => Some(a.cmp(b)),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Timestamp(a), Value::Timestamp(b)) => Some(a.unix_nanos().cmp(&b.unix_nanos())),
        _ => None,
    }
}

impl Test {
    fn truth(&self, own: &Value) -> Option<bool> {
        match (self, own) {
            (Test::Compare((sign, _), other), _) => order(own, other).map(|order| match order {
                Ordering::Less => ["!=", "<", "<="].contains(sign),
                Ordering::Equal => ["=", "<=", ">="].contains(sign),
                Ordering::Greater => ["!=", ">", ">="].contains(sign),
            }),
            (Test::Between(low, high), _) => joined(
                true,
                [order(own, low).map(Ordering::is_ge), order(own, high).map(Ordering::is_le)].into_iter(),
            ),
            (Test::In(others), _) => {
                joined(false, others.iter().map(|other| order(own, other).map(Ordering::is_eq)))
            }
            (Test::IsNull, _) => Some(*own == Value::Null),
            (Test::Is(truth), _) => Some(*own == Value::Boolean(*truth)),
            (Test::StartsWith(prefix), Value::Text(text)) => Some(text.starts_with(prefix)),
            (Test::Contains(item), Value::List(items)) => Some(items.contains(item)),
            _ => None,
        }
    }

    fn typed(&self, name: &str) -> Filter {
        match self {
            Test::Compare((sign, _), value) => match (*sign, value.clone()) {
                ("=", value) => field(name).eq(value),
                ("!=", value) => field(name).ne(value),
                ("<", value) => field(name).lt(value),
                ("<=", value) => field(name).le(value),
                (">", value) => field(name).gt(value),
                (_, value) => field(name).ge(value),
            },
            Test::Between(low, high) => field(name).between(low.clone(), high.clone()),
            Test::In(values) => field(name).is_in(values.clone()),
            Test::IsNull => field(name).is_null(),
            Test::Is(truth) => field(name).is_not_null().and(field(name).eq(*truth)),
            Test::StartsWith(prefix) => field(name).starts_with(prefix),
            Test::Contains(item) => field(name).contains(item),
        }
    }
}
