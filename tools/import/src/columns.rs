//! Which columns of a table hold the ids, the vectors and the fields. All formats with columns ask here.

use std::collections::HashMap;

use annfile::{FieldType, MAX_DIM, MAX_FIELDS};
use anyhow::{Context, Result, bail, ensure};

use crate::options::same_name;
use crate::wording::{quoted, some_of};
use crate::{Found, Options, Purpose};

/// Data sets keep such a column of numbers beside the dimensions.
const LABELS: [&str; 5] = ["label", "class", "target", "id", "index"];

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A list of numbers in each row.
    Numbers,
    /// Values that a field can have.
    Field(FieldType),
    /// Only nulls.
    Empty,
    /// Anything else, in words that can follow "holds", such as "nested objects".
    Other(String),
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    pub shape: Shape,
    /// It lies within `fields`, so that it is a field whatever its name.
    pub only_field: bool,
}

impl Candidate {
    pub fn new(name: impl Into<String>, shape: Shape) -> Candidate {
        Candidate { name: name.into(), shape, only_field: false }
    }

    fn is_number(&self) -> bool {
        matches!(self.shape, Shape::Field(FieldType::Integer | FieldType::Float))
    }

    fn stem_and_number(&self) -> Option<(&str, u32)> {
        let name = self.name.trim_end_matches([']', ')']);
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem, name[stem.len()..].parse().ok()?))
    }

    /// For the indices of sparse vectors, such as `vector.indices`, what stands before that word.
    pub(crate) fn sparse_prefix(&self) -> Option<&str> {
        let (prefix, word) = self.name.split_at(self.name.rfind('.').map_or(0, |dot| dot + 1));
        (word.eq_ignore_ascii_case("indices") && !self.only_field).then_some(prefix)
    }

    /// As the index of a pandas or R data frame is in CSV.
    fn is_unnamed(&self) -> bool {
        let pandas_name = self.name.strip_prefix("Unnamed: ").is_some_and(|rest| rest.parse::<u32>().is_ok());
        !self.only_field && (pandas_name || self.name.trim().is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VectorColumns {
    /// The purpose needs no vectors.
    None,
    /// One column with a list in each row.
    List(usize),
    /// One column for each dimension.
    Spread(Vec<usize>),
    /// A column with lists of indices, and then one with their values, unless the rows are sets.
    Sparse(Vec<usize>),
}

impl VectorColumns {
    pub(crate) fn places(&self) -> &[usize] {
        match self {
            VectorColumns::None => &[],
            VectorColumns::List(place) => std::slice::from_ref(place),
            VectorColumns::Spread(places) | VectorColumns::Sparse(places) => places,
        }
    }
}

/// Places among the candidates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picks {
    pub id: Option<usize>,
    pub vector: VectorColumns,
    pub fields: Vec<usize>,
}

impl Picks {
    /// A [`Found`] that says only where the vectors are.
    pub(crate) fn found(&self, candidates: &[Candidate]) -> Found {
        let names: Vec<&str> = self.vector.places().iter().map(|&place| &*candidates[place].name).collect();
        let (vector_column, dimensions) = match (&self.vector, &names[..]) {
            (VectorColumns::Spread(_), [first, .., last]) => {
                (Some(format!("{} to {}", quoted(first), quoted(last))), &names[..])
            }
            (VectorColumns::Sparse(_), [indices, values]) => {
                (Some(format!("{} and {}", quoted(indices), quoted(values))), &[][..])
            }
            _ => (names.first().map(|name| quoted(name)), &[][..]),
        };
        let dimension_names = dimensions.iter().map(|name| name.to_lowercase()).collect();
        Found { vector_column, dimension_names, ..Found::default() }
    }
}

/// Every column is picked, passed over at the user's word, or named in an error.
///
/// A name in `columns`, `skip_columns` or `types` that no candidate has is no error, as another file may have it.
pub fn pick_columns(candidates: &[Candidate], options: &Options) -> Result<Picks> {
    let mut table = Table { candidates, free: vec![true; candidates.len()] };
    options.skips(|name| table.find(name).inspect(|&place| table.free[place] = false).is_some());
    let id = table.pick_id(options)?;
    if let Some(place) = id {
        table.free[place] = false;
    }
    let vector = match options.purpose {
        Purpose::Fields | Purpose::Ids => VectorColumns::None,
        Purpose::Vectors | Purpose::Queries | Purpose::Truth | Purpose::Codes => {
            table.pick_vector(options)?
        }
    };
    let count = vector.places().len();
    ensure!(count <= MAX_DIM, "it has {count} columns, but a vector has at most {MAX_DIM}");
    vector.places().iter().for_each(|&place| table.free[place] = false);
    Ok(match options.purpose {
        Purpose::Vectors | Purpose::Fields => Picks { id, vector, fields: table.pick_fields(options)? },
        Purpose::Ids => Picks { id, vector, fields: Vec::new() },
        Purpose::Queries | Purpose::Truth | Purpose::Codes => Picks { id: None, vector, fields: Vec::new() },
    })
}

/// In `v0, v1, v2, v2024` the last may be a field, and in `d0, d1, d3` a dimension may be missing.
fn has_even_steps<'a>(series: impl Iterator<Item = &'a Candidate>) -> bool {
    let numbers: Vec<u32> = series.filter_map(|column| Some(column.stem_and_number()?.1)).collect();
    numbers.windows(3).all(|three| three[1] - three[0] == three[2] - three[1])
}

struct Table<'a> {
    candidates: &'a [Candidate],
    /// Whether each column is still without a part.
    free: Vec<bool>,
}

impl Table<'_> {
    fn places(&self, wanted: impl Fn(&Candidate) -> bool) -> Vec<usize> {
        (0..self.candidates.len())
            .filter(|&place| self.free[place] && wanted(&self.candidates[place]))
            .collect()
    }

    fn names(&self, places: impl ExactSizeIterator<Item = usize>) -> String {
        some_of(places.map(|place| quoted(&self.candidates[place].name)))
    }

    fn find(&self, name: &str) -> Option<usize> {
        find_column(self.candidates.iter().map(|column| column.name.as_str()), name)
    }

    fn find_all<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<usize> {
        names.into_iter().filter_map(|name| self.find(name)).collect()
    }

    fn require(&self, name: &str, option: &str) -> Result<usize> {
        self.find(name).with_context(|| {
            let all = self.names(0..self.candidates.len());
            format!("it has no column {} for {option}; its columns are {all}", quoted(name))
        })
    }

    fn by_default_name(&self, name: &str) -> Option<usize> {
        self.places(|column| !column.only_field && column.name.eq_ignore_ascii_case(name)).first().copied()
    }

    fn pick_id(&self, options: &Options) -> Result<Option<usize>> {
        Ok(match &options.id_column {
            Some(name) if options.has_companion => self.find(name),
            Some(name) => Some(self.require(name, "--id-column")?),
            None if options.ids_elsewhere => None,
            None => self.by_default_name("id"),
        })
    }

    fn pick_vector(&self, options: &Options) -> Result<VectorColumns> {
        if let Some(pattern) = &options.vector_column {
            return self.named_vector(pattern);
        }
        let lists = self.places(|column| column.shape == Shape::Numbers && !column.only_field);
        let named = self.by_default_name("vector");
        let named_sparse = self.by_default_name("vector.indices");
        let only_sparse = (lists.iter().filter_map(|&place| self.sparse_vector(place)))
            .find(|sparse| lists.iter().all(|place| sparse.places().contains(place)));
        if let Some(sparse) = named_sparse.and_then(|place| self.sparse_vector(place)).or(only_sparse)
            && named.is_none_or(|place| !lists.contains(&place))
        {
            return Ok(sparse);
        }
        match (named, lists.as_slice()) {
            (Some(place), _) if lists.is_empty() || lists.contains(&place) => Ok(self.single_vector(place)),
            (_, &[place]) => Ok(VectorColumns::List(place)),
            (_, []) => self.spread_vector(options).map(VectorColumns::Spread),
            _ => bail!(
                "the columns {} all hold lists of numbers; name that of the vectors with --vector-column",
                self.names(lists.into_iter())
            ),
        }
    }

    /// None unless the column is named as one of indices is. The values then stand beside it.
    fn sparse_vector(&self, indices: usize) -> Option<VectorColumns> {
        let values = self.by_default_name(&format!("{}values", self.candidates[indices].sparse_prefix()?));
        Some(VectorColumns::Sparse([indices].into_iter().chain(values).collect()))
    }

    /// Where the column holds no lists, the reader names the first row that is wrong.
    fn single_vector(&self, place: usize) -> VectorColumns {
        let is_number = self.candidates[place].is_number();
        if is_number { VectorColumns::Spread(vec![place]) } else { VectorColumns::List(place) }
    }

    fn named_vector(&self, pattern: &str) -> Result<VectorColumns> {
        let require = |name: &str| self.require(name, "--vector-column");
        let indices = self.by_default_name(&format!("{pattern}.indices")).or(self.by_default_name(pattern));
        if let Some(sparse) = indices.and_then(|place| self.sparse_vector(place)) {
            return Ok(sparse);
        }
        let places: Vec<usize> = if let Some(place) = self.find(pattern) {
            return Ok(self.single_vector(place));
        } else if let Some((first, last)) = pattern.split_once("..") {
            (require(first)?..=require(last)?).filter(|&place| self.free[place]).collect()
        } else if let Some(prefix) = pattern.strip_suffix('*') {
            let places = self.places(|column| column.name.to_lowercase().starts_with(&prefix.to_lowercase()));
            // Columns that were sorted as text, as in d0, d10, d2, get the order that they have unasked.
            self.numbered_series(&places)
                .pop()
                .filter(|series| series.len() == places.len())
                .unwrap_or(places)
        } else {
            pattern.split(',').map(require).collect::<Result<_>>()?
        };
        ensure!(!places.is_empty(), "--vector-column {pattern} matches none of its columns");
        Ok(VectorColumns::Spread(places))
    }

    /// One column for each dimension, where only one reading is likely.
    fn spread_vector(&self, options: &Options) -> Result<Vec<usize>> {
        let mut rest = self.places(|column| !column.only_field);
        let fields =
            self.find_all(options.columns.iter().flatten().chain(options.types.iter().map(|(name, _)| name)));
        rest.retain(|place| !fields.contains(place));
        let column = |place: usize| &self.candidates[place];
        let numbers: Vec<usize> = rest
            .iter()
            .copied()
            .filter(|&place| column(place).is_number() && !column(place).is_unnamed())
            .collect();
        let all_series = self.numbered_series(&rest);
        if let [series] = all_series.as_slice()
            && 2 * series.len() >= numbers.len()
            && has_even_steps(series.iter().map(|&place| column(place)))
        {
            return Ok(series.clone());
        }
        let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else {
            bail!(
                "none of its columns holds vectors: they are {}; name one with --vector-column",
                self.names(0..self.candidates.len())
            )
        };
        let is_like_first = |column: &Candidate| {
            let name = column.name.to_lowercase();
            column.shape == self.candidates[first].shape
                && !LABELS.contains(&name.as_str())
                && !name.ends_with("_id")
        };
        let all_alike = all_series.is_empty() && rest.iter().all(|&place| is_like_first(column(place)));
        let fits_index = options.target.as_ref().is_some_and(|target| target.dim == numbers.len());
        ensure!(
            fits_index || all_alike,
            "cannot tell which of the columns {} make up the vectors; name them, as in --vector-column '{}..{}'",
            self.names(numbers.iter().copied()),
            column(first).name,
            column(last).name
        );
        Ok(numbers)
    }

    /// Each series of columns that are numbered as `d0, d1, d2`, in the order of those numbers.
    ///
    /// A bad cell can make a column look like text, so one column of numbers in the series is enough.
    fn numbered_series(&self, places: &[usize]) -> Vec<Vec<usize>> {
        let mut by_stem: HashMap<String, Vec<(u32, usize)>> = HashMap::new();
        for &place in places.iter().filter(|&&place| !self.candidates[place].is_unnamed()) {
            if let Some((stem, number)) = self.candidates[place].stem_and_number() {
                by_stem.entry(stem.to_lowercase()).or_default().push((number, place));
            }
        }
        let series = by_stem.into_values().filter(|members| {
            members.len() > 1 && members.iter().any(|&(_, place)| self.candidates[place].is_number())
        });
        let in_order = |mut members: Vec<(u32, usize)>| {
            members.sort_unstable();
            members.into_iter().map(|(_, place)| place).collect()
        };
        series.map(in_order).collect()
    }

    fn pick_fields(&self, options: &Options) -> Result<Vec<usize>> {
        let mut fields = self.places(|_| true);
        if let Some(names) = &options.columns {
            let is_named = |place: usize, name: &String| {
                same_name(&self.candidates[place].name, name) || *name == format!("@{place}")
            };
            fields.retain(|&place| names.iter().any(|name| is_named(place, name)));
        }
        let mut seen = HashMap::new();
        for &place in &fields {
            let column = &self.candidates[place];
            let name = quoted(&column.name);
            ensure!(
                !column.is_unnamed(),
                "column {place} has no name, as the index of a data frame has none; \
                 give --id-column @{place} to take it for the ids, or --skip-columns @{place} to leave it out"
            );
            let unfit = match &column.shape {
                Shape::Numbers => Some("lists of numbers"),
                Shape::Other(what) => Some(what.as_str()),
                Shape::Field(_) | Shape::Empty => None,
            };
            if let Some(what) = unfit.filter(|_| options.settled_type(&column.name).is_none()) {
                bail!(
                    "column {name} holds {what}, which a field cannot; \
                     leave it out with --skip-columns {name}, or name the fields with --columns"
                );
            }
            if let Some(earlier) = seen.insert(column.name.to_lowercase(), place) {
                bail!(
                    "columns {earlier} and {place} are both named {name}; leave one out with --skip-columns @{place}"
                );
            }
        }
        ensure!(
            fields.len() <= MAX_FIELDS,
            "it has {} other columns, but an index has at most {MAX_FIELDS} fields; name some with --columns",
            fields.len()
        );
        Ok(fields)
    }
}

/// The very spelling comes first, then any letter case, then `@N`.
pub(crate) fn find_column<'a>(
    names: impl ExactSizeIterator<Item = &'a str> + Clone,
    name: &str,
) -> Option<usize> {
    (names.clone().position(|known| known == name))
        .or_else(|| names.clone().position(|known| same_name(known, name)))
        .or_else(|| name.strip_prefix('@')?.parse().ok().filter(|&place| place < names.len()))
}
