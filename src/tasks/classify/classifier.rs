//! The labelled rows of an index, and the vote of those nearest to a query.

use super::Label;
use crate::{
    Answers, Error, Field, FieldType, Filter, Hit, Index, Quality, Result, Selection, Vectors, field,
};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The rows of an index that have a label, as examples to classify by. Searches use rayon's current pool.
#[derive(Clone, Debug)]
pub struct Classifier {
    pub(super) index: Index,
    pub(super) quality: Quality,
    /// That of the label among the fields.
    place: usize,
    filter: Option<Filter>,
    examples: Selection,
}

/// The outcome of a vote.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Vote {
    /// The label that the most neighbours have.
    pub label: Label,
    /// How many have it.
    pub votes: usize,
}

impl Classifier {
    /// Takes the rows that have a value in the field `label` and match `filter`. There must be some.
    pub fn new(index: &Index, label: &str, filter: Option<Filter>) -> Result<Classifier> {
        let place = place_of(index.fields(), label)?;
        let examples = index.select(&within(filter.as_ref(), field(label).is_not_null()))?;
        if examples.is_empty() {
            let rows = if filter.is_some() { "that matches the filter" } else { "of the index" };
            return Err(Error::invalid(format!("no row {rows} has a label in the field {label:?}")));
        }
        Ok(Classifier { index: index.clone(), quality: Quality::default(), place, filter, examples })
    }

    /// How good the searches must be. The default is a recall of 0.95.
    pub fn quality(self, quality: Quality) -> Classifier {
        Classifier { quality, ..self }
    }

    /// The field of the labels.
    pub fn field(&self) -> &Field {
        &self.index.fields()[self.place]
    }

    /// The number of rows to classify by.
    pub fn examples(&self) -> u64 {
        self.examples.len()
    }

    /// For each query, the commonest label among its `k` nearest examples. A tie goes to the class with
    /// the nearest member.
    pub fn vote(&self, queries: Vectors, k: usize) -> Result<Vec<Vote>> {
        self.nearest(queries, k)?.iter().map(|hits| self.count_votes(hits)).collect()
    }

    fn count_votes(&self, hits: &[Hit]) -> Result<Vote> {
        let mut tallies = BTreeMap::new();
        for (rank, hit) in hits.iter().enumerate() {
            tallies.entry(self.label_of(hit)?).or_insert((0, Reverse(rank))).0 += 1;
        }
        let winner = tallies.into_iter().max_by_key(|&(_, tally)| tally);
        let (label, (votes, _)) = winner.ok_or_else(|| Error::invalid("a vote needs a k of at least 1"))?;
        Ok(Vote { label, votes })
    }

    pub(super) fn nearest(&self, queries: Vectors, k: usize) -> Result<Answers> {
        let search = self.index.search_batch(queries).top(k).quality(self.quality);
        if self.examples() == self.index.len() { search.run() } else { search.filter(&self.examples).run() }
    }

    pub(super) fn label_of(&self, hit: &Hit) -> Result<Label> {
        Label::new(self.index.values_of(hit, &[self.place])?.pop()).ok_or_else(|| self.inconsistent())
    }

    /// Ascending. It reads the label of every example.
    pub(super) fn classes(&self) -> Result<Vec<Label>> {
        let mut classes = BTreeSet::new();
        for value in self.examples.values(self.field()) {
            classes.insert(Label::new(value?).ok_or_else(|| self.inconsistent())?);
        }
        Ok(classes.into_iter().collect())
    }

    /// The examples of one class.
    pub(super) fn pool(&self, class: &Label) -> Result<Selection> {
        self.index.select(&within(self.filter.as_ref(), field(self.field().name()).eq(class.value().clone())))
    }

    /// For a filter on the labels that disagrees with their values, which only damage can cause.
    pub(super) fn inconsistent(&self) -> Error {
        Error::damaged("columns", 0, "the order of the labels does not match their values")
            .in_file(self.index.path())
    }
}

fn within(filter: Option<&Filter>, condition: Filter) -> Filter {
    filter.cloned().into_iter().fold(condition, Filter::and)
}

fn place_of(fields: &[Field], label: &str) -> Result<usize> {
    let names = || fields.iter().map(|field| format!("{:?}", field.name())).collect::<Vec<_>>().join(", ");
    Err(Error::invalid(match Field::position(fields, label) {
        Some(place) if fields[place].field_type() != FieldType::List => return Ok(place),
        Some(_) => format!("the field {label:?} holds lists, but a label must be a single value"),
        None if fields.is_empty() => {
            format!("there is no field {label:?} for the labels; the index has no fields")
        }
        None => format!("there is no field {label:?} for the labels; the fields are {}", names()),
    }))
}
