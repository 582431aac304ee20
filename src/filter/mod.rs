//! Conditions on rows: their SQL text, their typed form, and their meaning for one file's fields.

mod check;
mod condition;
mod like;
mod parameter;
mod parse;
mod place;
mod tokens;
mod typed;

pub(crate) use condition::{Condition, Scalar, Span, Subject};
pub use parameter::Parameter;
pub use typed::{FieldName, field};

use crate::error::Result;
use crate::fields::{FieldType, Value};
use crate::id::{AsId, IdRef};
use place::Place;
use std::cmp::Ordering;
use std::sync::Arc;

/// The most levels within each other: of parentheses and `NOT` in a filter's text, and of `and`, `or` and `!`
/// in a typed one. A chain of `and`, or of `or`, is one level however long it is.
pub const MAX_FILTER_DEPTH: usize = 64;
/// The most bytes in a filter's text.
pub const MAX_FILTER_BYTES: usize = 4 << 20;

/// A condition on a row's fields and id, with SQL's rules: a comparison with a null is neither true nor
/// false, and only rows for which the whole is true match.
///
/// ```
/// use annfile::{Filter, field};
///
/// let from_text = Filter::parse("year >= 2020 AND lang IN ('en', 'de') AND 'draft' NOT IN tags")?;
/// // Text from users goes in as a value, and is never spliced into the filter's text.
/// let wanted = "o'clock";
/// let typed = field("year").ge(2020).and(field("title").starts_with(wanted)).and(!field("tags").contains("draft"));
/// let bound = Filter::parse_with("year >= ? AND title STARTS WITH ?", &[2020.into(), wanted.into()])?;
/// # Ok::<(), annfile::Error>(())
/// ```
///
/// Names and types are checked when it meets an index, in [`Search::filter`](crate::Search::filter) or
/// [`Index::select`](crate::Index::select). `id` means the row's id, unless a field has that name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter {
    node: Node,
    depth: usize,
}

#[derive(Clone, Debug)]
enum Node {
    /// True, false or null.
    Constant(Option<bool>),
    And(Vec<Node>),
    Or(Vec<Node>),
    Not(Box<Node>),
    Test(Name, Predicate),
    /// Ascending and distinct, with one example of each kind among them.
    Ids(Arc<[Scalar<'static>]>, Vec<crate::Id>),
    Callback(Callback),
    /// Takes the place of what would nest too deeply even to be dropped.
    TooDeep,
}

#[derive(Clone, Debug)]
struct Name {
    text: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Predicate {
    IsNull,
    /// Less than the literal, or equal to it if `true`.
    Below(Literal, bool),
    In(Vec<Literal>),
    StartsWith(Literal),
    /// Equality that only a text may be asked about.
    IsText(Literal),
    /// A list has this item.
    Contains(Literal),
}

#[derive(Clone, Debug)]
struct Literal {
    constant: Constant,
    place: Place,
}

#[derive(Clone, Debug)]
enum Constant {
    Value(Value),
    /// A whole number that is too large for a field, as an id may be.
    Large(i128),
}

impl Constant {
    fn of_whole(whole: i128) -> Constant {
        i64::try_from(whole).map_or(Constant::Large(whole), |small| Constant::Value(small.into()))
    }

    /// None for a null.
    fn typed(&self) -> Option<(FieldType, Scalar<'static>)> {
        match self {
            Constant::Large(number) => Some((FieldType::Integer, Scalar::Integer(*number))),
            Constant::Value(value) => Some((value.field_type()?, Scalar::of_value(value))),
        }
    }
}

fn are_comparable(one: FieldType, other: FieldType) -> bool {
    let is_number = |field_type| matches!(field_type, FieldType::Integer | FieldType::Float);
    (one == other && one != FieldType::List) || (is_number(one) && is_number(other))
}

#[derive(Clone)]
pub(crate) struct Callback(pub Arc<dyn Fn(IdRef) -> bool + Send + Sync>);

impl std::fmt::Debug for Callback {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

impl Filter {
    /// Reads the text of an SQL `WHERE` clause, without that word.
    ///
    /// It has `=`, `!=`, `<>`, `<`, `<=`, `>`, `>=`, `IN (..)`, `BETWEEN`, `IS NULL`, `IS TRUE`, `IS FALSE`,
    /// `LIKE 'prefix%'`, `STARTS WITH`, `'item' IN list`, `AND`, `OR`, `NOT` and parentheses. Text and
    /// timestamps go in single quotes, and names that need it in double ones. Letter case counts in text,
    /// also for `LIKE`, but not in names and keywords.
    pub fn parse(text: &str) -> Result<Filter> {
        Filter::parse_with(text, &[])
    }

    /// The same, where each `?` stands for the next of `parameters`. After `IN`, one may be a list.
    /// `? IS NULL OR lang = ?` makes a condition optional.
    pub fn parse_with(text: &str, parameters: &[Value]) -> Result<Filter> {
        Filter::parse_bound(text, &parameters.iter().cloned().map(Parameter::Value).collect::<Vec<_>>())
    }

    /// The same with parameters that no [`Value`] holds: ids from 2^63, and lists of any type after `IN`.
    pub fn parse_bound(text: &str, parameters: &[Parameter]) -> Result<Filter> {
        parse::parse(text, parameters).map(|node| Filter { node, depth: 0 })
    }

    /// The rows that have one of `ids`.
    pub fn ids(ids: impl IntoIterator<Item = impl AsId>) -> Filter {
        let mut examples = Vec::<crate::Id>::new();
        let scalars = Scalar::sorted(ids.into_iter().map(|id| {
            if examples.iter().all(|example| example.as_id().kind() != id.as_id().kind()) {
                examples.push(id.as_id().into());
            }
            Scalar::of_id(id.as_id()).into_owned()
        }));
        Filter { node: Node::Ids(scalars, examples), depth: 0 }
    }

    /// The rows whose ids `keep` accepts.
    ///
    /// It is asked about every row that the other conditions leave, so [prepare](crate::Index::select) such
    /// a filter once for many queries.
    pub fn callback(keep: impl Fn(IdRef) -> bool + Send + Sync + 'static) -> Filter {
        Filter { node: Node::Callback(Callback(Arc::new(keep))), depth: 0 }
    }

    /// The rows that match both.
    pub fn and(self, other: Filter) -> Filter {
        self.joined(other, true)
    }

    /// The rows that match either.
    pub fn or(self, other: Filter) -> Filter {
        self.joined(other, false)
    }

    fn joined(self, other: Filter, needs_all: bool) -> Filter {
        let mut sides = [self, other].map(|Filter { node, depth }| match (node, needs_all) {
            (Node::And(parts), true) | (Node::Or(parts), false) => (parts, depth.max(1)),
            (node, _) => (vec![node], depth + 1),
        });
        // The shorter side moves, so that a chain takes linear time from whichever end it grows.
        sides.sort_by_key(|(parts, _)| std::cmp::Reverse(parts.len()));
        let [(mut parts, depth), (more, other_depth)] = sides;
        parts.extend(more);
        Filter::nested(if needs_all { Node::And(parts) } else { Node::Or(parts) }, depth.max(other_depth))
    }

    fn nested(node: Node, depth: usize) -> Filter {
        if depth > MAX_FILTER_DEPTH {
            Filter { node: Node::TooDeep, depth: 0 }
        } else {
            Filter { node, depth }
        }
    }
}

/// The rows for which the filter is false. A row for which it is null matches neither.
impl std::ops::Not for Filter {
    type Output = Filter;

    fn not(self) -> Filter {
        Filter::nested(!self.node, self.depth + 1)
    }
}

impl std::ops::Not for Node {
    type Output = Node;

    fn not(self) -> Node {
        Node::Not(Box::new(self))
    }
}

impl std::str::FromStr for Filter {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Filter> {
        Filter::parse(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// The same with its sides swapped.
    fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::AtMost => Comparison::AtLeast,
            Comparison::Greater => Comparison::Less,
            Comparison::AtLeast => Comparison::AtMost,
            symmetric => symmetric,
        }
    }

    fn holds_for(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::AtMost => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::AtLeast => order.is_ge(),
        }
    }

    /// For such text as `1 = 1`, with which programs start a chain of conditions.
    fn of_literals(self, left: &Literal, right: &Literal) -> Result<Node> {
        let (Some(ours), Some(theirs)) = (left.constant.typed(), right.constant.typed()) else {
            return Ok(Node::Constant(None));
        };
        if !are_comparable(ours.0, theirs.0) {
            let problem = format!("the types {} and {} cannot be compared", ours.0, theirs.0);
            return Err(right.place.error(problem));
        }
        Ok(Node::Constant(Some(self.holds_for(ours.1.compare(&theirs.1)))))
    }

    fn of(self, name: Name, literal: Literal) -> Node {
        match self {
            Comparison::Equal => Node::Test(name, Predicate::In(vec![literal])),
            Comparison::Less => Node::Test(name, Predicate::Below(literal, false)),
            Comparison::AtMost => Node::Test(name, Predicate::Below(literal, true)),
            Comparison::Unequal => !Comparison::Equal.of(name, literal),
            Comparison::Greater => !Comparison::AtMost.of(name, literal),
            Comparison::AtLeast => !Comparison::Less.of(name, literal),
        }
    }
}

fn between(name: Name, low: Literal, high: Literal) -> Node {
    Node::And(vec![Comparison::AtLeast.of(name.clone(), low), Comparison::AtMost.of(name, high)])
}
