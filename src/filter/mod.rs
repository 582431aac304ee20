//! Conditions on rows: their SQL text, their typed form, and their meaning for one file's fields.

mod check;
mod condition;
mod parse;
mod place;
mod tokens;
mod typed;

pub(crate) use condition::{Condition, Scalar, Span, Subject};
pub use typed::{FieldName, field};

use crate::error::Result;
use crate::fields::Value;
use crate::id::{AsId, IdRef};
use place::Place;
use std::sync::Arc;

/// The most levels of `AND`, `OR`, `NOT` and parentheses within each other.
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
    /// timestamps go in single quotes, and names that need it in double ones.
    pub fn parse(text: &str) -> Result<Filter> {
        Filter::parse_with(text, &[])
    }

    /// The same, where each `?` stands for the next of `parameters`. After `IN`, one may be a list.
    pub fn parse_with(text: &str, parameters: &[Value]) -> Result<Filter> {
        parse::parse(text, parameters).map(|node| Filter { node, depth: 1 })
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
        Filter { node: Node::Ids(scalars, examples), depth: 1 }
    }

    /// The rows whose ids `keep` accepts.
    ///
    /// It is asked about every row that the other conditions leave, so [prepare](crate::Index::select) such
    /// a filter once for many queries.
    pub fn callback(keep: impl Fn(IdRef) -> bool + Send + Sync + 'static) -> Filter {
        Filter { node: Node::Callback(Callback(Arc::new(keep))), depth: 1 }
    }

    /// The rows that match both.
    pub fn and(self, other: Filter) -> Filter {
        match self.node {
            Node::And(parts) => other.joining(parts, self.depth, Node::And),
            node => other.joining(vec![node], self.depth + 1, Node::And),
        }
    }

    /// The rows that match either.
    pub fn or(self, other: Filter) -> Filter {
        match self.node {
            Node::Or(parts) => other.joining(parts, self.depth, Node::Or),
            node => other.joining(vec![node], self.depth + 1, Node::Or),
        }
    }

    fn joining(self, mut parts: Vec<Node>, depth: usize, join: fn(Vec<Node>) -> Node) -> Filter {
        parts.push(self.node);
        Filter::nested(join(parts), depth.max(self.depth + 1))
    }

    fn nested(node: Node, depth: usize) -> Filter {
        if depth > MAX_FILTER_DEPTH {
            Filter { node: Node::TooDeep, depth: 1 }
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
