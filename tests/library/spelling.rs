//! Expressions as text, in any of the ways that there are.

use crate::data::Random;
use crate::expression::{Expression, Test, name_of};
use annfile::{Filter, Value};

/// None if it has a part that text cannot say.
pub fn parsed(expression: &Expression, random: &mut Random) -> Option<Filter> {
    let mut speller = Speller { random, parameters: Vec::new() };
    let text = speller.expression(expression, 0)?;
    Some(Filter::parse_with(&text, &speller.parameters).unwrap_or_else(|error| panic!("{error}")))
}

struct Speller<'a> {
    random: &'a mut Random,
    parameters: Vec<Value>,
}

impl Speller<'_> {
    /// `outer` is how tightly the surrounding word binds: `OR` 1, `AND` 2 and `NOT` 3.
    fn expression(&mut self, expression: &Expression, outer: usize) -> Option<String> {
        let (text, own) = match expression {
            Expression::Constant(truth) => (self.value(&(*truth).into()), 3),
            Expression::Joined(all, parts) => {
                let (word, own) = if *all { (" AND ", 2) } else { ("\nor\t", 1) };
                let parts: Option<Vec<_>> = parts.iter().map(|part| self.expression(part, own)).collect();
                (parts?.join(word), own)
            }
            Expression::Not(inner) => match &**inner {
                Expression::Test(place, test) => (self.test(*place, test, "NOT "), 3),
                _ => (format!("Not {}", self.expression(inner, 3)?), 3),
            },
            Expression::Test(place, test) => (self.test(*place, test, ""), 3),
            Expression::Ids(_) | Expression::Multiples(_) => return None,
        };
        Some(if own < outer || self.random.below(8) == 0 { format!("({text})") } else { text })
    }

    fn test(&mut self, place: Option<usize>, test: &Test, not: &str) -> String {
        let (name, way) = (name_of(place), self.random.below(3));
        let name = self.random.pick(&[
            name.to_owned(),
            name.to_uppercase(),
            format!("\"{name}\""),
            format!("`{name}`"),
        ]);
        match test {
            Test::Compare((_, swapped), value) if way == 0 => {
                format!("{not}{} {swapped} {name}", self.value(value))
            }
            Test::Compare((sign, _), value) => format!("{not}{name}{sign}{}", self.value(value)),
            Test::Between(low, high) => {
                format!("{name} {not}BETWEEN {} and {}", self.value(low), self.value(high))
            }
            Test::In(values) => {
                let values: Vec<_> = values.iter().map(|value| self.value(value)).collect();
                format!("{name} {not}in({})", values.join(","))
            }
            Test::IsNull => format!("{name} IS {not}null"),
            Test::Is(truth) => format!("{name} is {not}{truth}"),
            Test::StartsWith(prefix) if way == 0 => {
                format!("{name} {not}STARTS WITH {}", self.value(&prefix.into()))
            }
            Test::StartsWith(prefix) => {
                let pattern = prefix.replace('%', "\\%").replace('_', "\\_") + "%";
                format!("{name} {not}LIKE {} ESCAPE '\\'", self.value(&pattern.into()))
            }
            Test::Contains(item) => match (way, self.value(&item.into())) {
                (0, item) => format!("{item} {not}IN {name}"),
                (1, item) => format!("{name} {not}CONTAINS {item}"),
                (_, item) => format!("{not}{item} = ANY({name})"),
            },
        }
    }

    fn value(&mut self, value: &Value) -> String {
        if self.random.below(4) == 0 {
            self.parameters.push(value.clone());
            return "?".to_owned();
        }
        match value {
            Value::Null => "NULL".to_owned(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}").replace("inf", "1e999"),
            Value::Boolean(truth) => truth.to_string(),
            Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
            Value::Timestamp(time) => format!("{}'{time}'", self.random.pick(&["", "TIMESTAMP "])),
            Value::List(_) => unreachable!("a list is asked only for its items"),
        }
    }
}
