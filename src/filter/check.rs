//! Checking a filter's names and types against a file, and working `NOT` and nulls out of it.

use super::{
    Condition, Constant, Filter, Literal, MAX_FILTER_DEPTH, Name, Node, Place, Predicate, Scalar, Span,
    Subject, are_comparable,
};
use crate::error::{Error, Result};
use crate::fields::{Field, FieldType, Timestamp, Value};
use crate::id::{AsId, IdKind};

const NO_ROW: Condition = Condition::Any(Vec::new());
const EVERY_ROW: Condition = Condition::All(Vec::new());
/// An error lists no more fields than this.
const LISTED_FIELDS: usize = 12;

impl Filter {
    /// What the filter means for a file that has these fields and ids.
    pub(crate) fn check(&self, fields: &[Field], ids: Option<IdKind>) -> Result<Condition> {
        Checker { fields, ids }.rows_where(&self.node, true)
    }
}

struct Checker<'a> {
    fields: &'a [Field],
    ids: Option<IdKind>,
}

impl Checker<'_> {
    /// The rows for which `node` has the value `truth`. A row for which it is null is never among them.
    fn rows_where(&self, node: &Node, truth: bool) -> Result<Condition> {
        Ok(match node {
            Node::Constant(constant) => {
                if *constant == Some(truth) {
                    EVERY_ROW
                } else {
                    NO_ROW
                }
            }
            Node::Not(inner) => self.rows_where(inner, !truth)?,
            Node::And(parts) | Node::Or(parts) => {
                let needs_all = matches!(node, Node::And(_)) == truth;
                let mut conditions = Vec::with_capacity(parts.len());
                for part in parts {
                    match (self.rows_where(part, truth)?, needs_all) {
                        (Condition::All(inner), true) | (Condition::Any(inner), false) => {
                            conditions.extend(inner)
                        }
                        (condition, _) => conditions.push(condition),
                    }
                }
                if needs_all { Condition::All(conditions) } else { Condition::Any(conditions) }
            }
            Node::Test(name, predicate) => self.test(name, predicate, truth)?,
            Node::Ids(ids, examples) => {
                examples.iter().try_for_each(|id| id.as_id().check_kind(self.ids))?;
                Condition::Within(Subject::Id, Span::Points(ids.clone()), truth)
            }
            Node::Callback(callback) => Condition::Callback(callback.clone(), truth),
            Node::TooDeep => {
                return Err(Place::NONE.error(format!("it nests more than {MAX_FILTER_DEPTH} levels deep")));
            }
        })
    }

    fn test(&self, name: &Name, predicate: &Predicate, truth: bool) -> Result<Condition> {
        let (subject, field_type) = match (Field::position(self.fields, &name.text), self.ids) {
            (Some(place), _) => (Subject::Field(self.fields[place].clone()), self.fields[place].field_type),
            _ if !name.text.eq_ignore_ascii_case("id") => return Err(self.unknown(name)),
            (None, Some(IdKind::Number)) => (Subject::Id, FieldType::Integer),
            (None, Some(IdKind::Text)) => (Subject::Id, FieldType::Text),
            (None, None) => return Ok(NO_ROW),
        };
        let misfit =
            |what: &str| name.place.error(format!("{:?} has the type {field_type}, {what}", name.text));
        let scalar = |literal| scalar_for(name, field_type, literal);
        let span = match (predicate, field_type) {
            (Predicate::IsNull, _) => {
                return Ok(match subject {
                    Subject::Field(field) => Condition::IsNull(field, truth),
                    Subject::Id => {
                        if truth {
                            NO_ROW
                        } else {
                            EVERY_ROW
                        }
                    }
                });
            }
            (Predicate::Contains(item), FieldType::List) | (Predicate::IsText(item), FieldType::Text) => {
                scalar(item)?.map(|item| Span::Points([item].into()))
            }
            (Predicate::Contains(_), _) => return Err(misfit("and only a list has items")),
            (_, FieldType::List) => return Err(misfit("so ask for an item, as in 'news' IN tags")),
            (Predicate::StartsWith(prefix), FieldType::Text) => match scalar(prefix)? {
                Some(Scalar::Key(prefix)) => Some(Span::Prefix(prefix.into_owned())),
                _ => None,
            },
            (Predicate::StartsWith(_), _) => return Err(misfit("and only text has a prefix")),
            (Predicate::IsText(_), _) => return Err(misfit("and LIKE is only for text")),
            (Predicate::Below(bound, or_equal), _) => {
                scalar(bound)?.map(|bound| Span::Below(bound, *or_equal))
            }
            // An empty list is false even of a null.
            (Predicate::In(literals), _) if literals.is_empty() => {
                return Ok(if truth { NO_ROW } else { EVERY_ROW });
            }
            (Predicate::In(literals), _) => {
                let points: Vec<_> = literals.iter().map(scalar).collect::<Result<_>>()?;
                // With a null in the list, a value that is not found might still be in it.
                (truth || points.iter().all(Option::is_some))
                    .then(|| Span::Points(Scalar::sorted(points.into_iter().flatten())))
            }
        };
        Ok(span.map_or(NO_ROW, |span| Condition::Within(subject, span, truth)))
    }

    fn unknown(&self, Name { text, place }: &Name) -> Error {
        let typed: String = text.to_lowercase().chars().take(crate::MAX_NAME_BYTES).collect();
        let names =
            self.fields.iter().map(|field| (field.name(), field.folded_name.as_str())).chain([("id", "id")]);
        let (edits, nearest) = names
            .map(|(name, folded)| (strsim::osa_distance(&typed, folded), name))
            .min()
            .unwrap_or_default();
        let listed: Vec<_> =
            self.fields.iter().take(LISTED_FIELDS).map(|field| format!("{:?}", field.name())).collect();
        let hint = match self.fields.len() {
            _ if 2 * edits <= typed.chars().count().max(nearest.chars().count()) => {
                format!("did you mean {nearest:?}?")
            }
            0 => "the index has no fields".to_owned(),
            1..=LISTED_FIELDS => format!("the fields are {}", listed.join(", ")),
            _ => format!("the nearest name is {nearest:?}"),
        };
        place.error(format!("there is no field {:?}; {hint}", text.chars().take(60).collect::<String>()))
    }
}

/// None for a null.
fn scalar_for(
    name: &Name,
    field_type: FieldType,
    Literal { constant, place }: &Literal,
) -> Result<Option<Scalar<'static>>> {
    if let (Constant::Value(Value::Text(text)), FieldType::Timestamp) = (constant, field_type) {
        let time: Timestamp = text.parse().map_err(|error| place.error(format!("{error}")))?;
        return Ok(Some(Scalar::of_value(&time.into())));
    }
    let Some((own_type, scalar)) = constant.typed() else { return Ok(None) };
    let hint = match field_type {
        _ if are_comparable(field_type, own_type) => return Ok(Some(scalar)),
        FieldType::List if own_type == FieldType::Text => return Ok(Some(scalar)),
        FieldType::Integer | FieldType::Float => "a number, without quotes",
        FieldType::Text | FieldType::List => "text, in single quotes",
        FieldType::Boolean => "TRUE or FALSE",
        FieldType::Timestamp => "a date or a time, such as '2024-03-01'",
    };
    Err(place.error(format!("{:?} has the type {field_type}, so compare it with {hint}", name.text)))
}
