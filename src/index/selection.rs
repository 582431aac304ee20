//! A filter made ready for one commit: the rows of each segment that match it.

use super::{Index, Member};
use crate::error::Result;
use crate::fields::{Field, Value};
use crate::filter::Filter;
use crate::id::Id;
use crate::segment::{Matches, select_rows};
use std::sync::Arc;

/// The rows that match a [`Filter`], found once for any number of searches.
///
/// ```
/// use annfile::{Builder, Column, FieldType, Filter, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("films.ann");
/// let years = [Column::new("year", FieldType::Integer, [Some(1999), None, Some(2021)])];
/// let mut build = Builder::new(&path, 1).start()?;
/// build.add_with_ids(Vectors::new(&[1.0f32, 2.0, 3.0], 1)?.with_fields(&years), &["a", "b", "c"])?;
/// let index = build.finish()?;
///
/// let recent = index.select(&Filter::parse("year >= 2020")?)?;
/// let hits = index.search(&[0.0]).filter(&recent).run()?;
/// assert_eq!((recent.len(), hits.len()), (1, 1));
/// assert_eq!(hits[0].id, "c");
/// assert_eq!(index.fields_of(&hits[0])?.get("year"), Some(&2021.into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It is cheap to clone, and keeps its commit mapped. A search of another commit applies the filter anew.
#[derive(Clone)]
pub struct Selection {
    index: Index,
    filter: Arc<Filter>,
    matches: Arc<[Matches]>,
}

impl Index {
    /// Finds the rows that match `filter`. The time goes by the rows that its narrowest part leaves.
    pub fn select(&self, filter: &Filter) -> Result<Selection> {
        Ok(Selection {
            matches: self.matches(filter)?,
            index: self.clone(),
            filter: Arc::new(filter.clone()),
        })
    }

    fn matches(&self, filter: &Filter) -> Result<Arc<[Matches]>> {
        let condition = filter.check(self.fields(), self.id_kind())?;
        let select = |Member { segment, deleted, .. }: &Member| {
            select_rows(segment, deleted, &condition).map(Matches::new)
        };
        self.0.members.iter().map(select).collect::<Result<_>>().map_err(|error| error.in_file(&self.0.path))
    }
}

impl Selection {
    /// The number of matching rows.
    pub fn len(&self) -> u64 {
        self.matches.iter().map(|matches| matches.len() as u64).sum()
    }

    /// Whether no row matches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids of the matching rows, in no particular order.
    pub fn ids(&self) -> impl Iterator<Item = Result<Id>> {
        self.map_rows(|member, row| member.segment.id(row).map(Id::from))
    }

    /// Their values of one of the index's fields, in the same order.
    pub(crate) fn values(&self, field: &Field) -> impl Iterator<Item = Result<Value>> {
        self.map_rows(|member, row| member.segment.value(field, row))
    }

    fn map_rows<T>(&self, read: impl Fn(&Member, u32) -> Result<T>) -> impl Iterator<Item = Result<T>> {
        let of_members = self.index.0.members.iter().zip(self.matches.iter());
        let rows =
            of_members.flat_map(|(member, matches)| matches.rows().iter().map(move |&row| (member, row)));
        rows.map(move |(member, row)| read(member, row).map_err(|error| error.in_file(&self.index.0.path)))
    }
}

impl std::fmt::Debug for Selection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Selection").field("rows", &self.len()).finish_non_exhaustive()
    }
}

/// What [`Search::filter`](crate::Search::filter) takes: a `&Filter` or a `&Selection`.
#[derive(Clone, Copy, Debug)]
pub enum Restriction<'a> {
    /// It is applied once for each run of the search.
    Filter(&'a Filter),
    /// It has been applied already.
    Selection(&'a Selection),
}

impl Restriction<'_> {
    /// The matching rows of each member of `index`.
    pub(super) fn matches_in(self, index: &Index) -> Result<Arc<[Matches]>> {
        match self {
            Restriction::Selection(ready) if Arc::ptr_eq(&ready.index.0, &index.0) => {
                Ok(ready.matches.clone())
            }
            Restriction::Selection(stale) => index.matches(&stale.filter),
            Restriction::Filter(filter) => index.matches(filter),
        }
    }
}

impl<'a> From<&'a Filter> for Restriction<'a> {
    fn from(filter: &'a Filter) -> Self {
        Restriction::Filter(filter)
    }
}

impl<'a> From<&'a Selection> for Restriction<'a> {
    fn from(selection: &'a Selection) -> Self {
        Restriction::Selection(selection)
    }
}
