//! Filters from typed values, so that no text has to be put together.

use super::{Comparison, Constant, Filter, Literal, Name, Node, Place, Predicate, between};
use crate::fields::Value;

/// Starts a [`Filter`] on the field `name`.
pub fn field(name: impl Into<String>) -> FieldName {
    FieldName(Name { text: name.into(), place: Place::NONE })
}

/// A field that is about to be tested. See [`field`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FieldName(Name);

fn literal(value: impl Into<Value>) -> Literal {
    Literal { constant: Constant::Value(value.into()), place: Place::NONE }
}

fn leaf(node: Node) -> Filter {
    Filter { node, depth: 0 }
}

macro_rules! comparisons {
    ($($method:ident: $comparison:ident, $doc:literal;)*) => {$(
        #[doc = $doc]
        pub fn $method(self, value: impl Into<Value>) -> Filter {
            leaf(Comparison::$comparison.of(self.0, literal(value)))
        }
    )*};
}

impl FieldName {
    comparisons! {
        eq: Equal, "`field = value`";
        ne: Unequal, "`field != value`";
        lt: Less, "`field < value`";
        le: AtMost, "`field <= value`";
        gt: Greater, "`field > value`";
        ge: AtLeast, "`field >= value`";
    }

    /// `field BETWEEN low AND high`, with both ends.
    pub fn between(self, low: impl Into<Value>, high: impl Into<Value>) -> Filter {
        leaf(between(self.0, literal(low), literal(high)))
    }

    /// `field IN (values)`
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Filter {
        leaf(Node::Test(self.0, Predicate::In(values.into_iter().map(literal).collect())))
    }

    /// `field IS NULL`
    pub fn is_null(self) -> Filter {
        leaf(Node::Test(self.0, Predicate::IsNull))
    }

    /// `field IS NOT NULL`
    pub fn is_not_null(self) -> Filter {
        leaf(!self.is_null().node)
    }

    /// A text starts with `prefix`, in which no character is special.
    pub fn starts_with(self, prefix: impl Into<String>) -> Filter {
        leaf(Node::Test(self.0, Predicate::StartsWith(literal(prefix.into()))))
    }

    /// A list has `item`.
    pub fn contains(self, item: impl Into<String>) -> Filter {
        leaf(Node::Test(self.0, Predicate::Contains(literal(item.into()))))
    }
}
