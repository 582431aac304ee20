//! The names and the roles of a table's columns.

use std::collections::HashSet;

use annfile::FieldType;
use anyhow::{Context, Result, bail, ensure};

use super::header::{LEAST_IN_ORDER, Top, counts_up, rises};
use super::records::Record;
use crate::text::shapes::{self, Look, Looks};
use crate::text::{excerpt, numbers, utf8};
use crate::{Candidate, Options, Picks, Purpose, Shape, VectorColumns};

pub struct Columns {
    pub candidates: Vec<Candidate>,
    pub picks: Picks,
    /// The columns with neither a name nor a value, which must stay so.
    pub vacant: Vec<usize>,
}

impl Columns {
    pub fn choose(top: &Top, rows: &[Record], options: &Options) -> Result<Columns> {
        rows.first().map_or(Ok(()), check_lists_are_whole)?;
        let names = match top.header {
            Some(header) => names_in(header, rows).with_context(|| format!("line {}", header.line))?,
            None => {
                // A gap at the end of the first row is an error in that row, and not in all others.
                let alike = rows.iter().filter(|row| row.width() == rows[0].width());
                (0..alike.map(Record::extent).max().unwrap_or(0))
                    .map(|column| format!("column_{column}"))
                    .collect()
            }
        };
        let looks: Vec<Looks> = (0..names.len())
            .map(|column| Looks(rows.iter().map(|row| Look::of(row.cell(column))).collect()))
            .collect();
        let mut candidates: Vec<Candidate> =
            names.into_iter().zip(&looks).map(|(name, looks)| Candidate::new(name, looks.shape())).collect();
        let mut options = options.clone();
        let mut vacant = Vec::new();
        if top.header.is_some() {
            let is_vacant = |column: &usize| {
                candidates[*column].name.is_empty() && rows.iter().all(|row| row.cell(*column).is_empty())
            };
            vacant.extend((0..candidates.len()).filter(is_vacant));
            vacant.retain(|column| !options.skip_columns.contains(&format!("@{column}")));
            // These are looked up one by one, and any further ones are refused for having no name.
            options.skip_columns.extend(vacant.iter().take(100).map(|column| format!("@{column}")));
        } else {
            set_words_apart(&mut candidates, &looks);
            if options.purpose == Purpose::Vectors
                && !options.ids_elsewhere
                && starts_with_keys(&candidates, &looks, rows)
            {
                options.id_column.get_or_insert_with(|| "@0".to_owned());
            }
        }
        let picks = shapes::pick(&candidates, &looks, &options)?;
        ensure!(
            !matches!(picks.vector, VectorColumns::Sparse(_)),
            "it has a column of indices, but sparse vectors are not read from CSV; use svmlight, JSON Lines or Parquet"
        );
        if let (VectorColumns::Spread(columns), None, None) =
            (&picks.vector, top.header, &options.vector_column)
            && options.target.as_ref().is_none_or(|target| target.dim != columns.len())
        {
            check_ends_are_dimensions(columns, &looks, rows)?;
        }
        Ok(Columns { candidates, picks, vacant })
    }
}

fn names_in(header: &Record, rows: &[Record]) -> Result<Vec<String>> {
    let extent = rows.first().map_or(0, Record::extent).min(header.width()).max(header.extent());
    let mut names: Vec<String> =
        header.cells().take(extent).map(|name| Ok(utf8(name)?.trim().to_owned())).collect::<Result<_>>()?;
    // NumPy writes its header as a comment.
    if let Some(name) = names.first().and_then(|name| name.strip_prefix("# ")) {
        names[0] = name.to_owned();
    }
    // R gives the column of row names no cell in the header.
    if rows.len() > 1
        && rows.iter().all(|row| row.width() == header.width() + 1)
        && rows[0].extent() > header.width()
    {
        names.insert(0, String::new());
    }
    Ok(names)
}

/// A list without quotes falls apart at its commas, and its middle would pass for a vector.
fn check_lists_are_whole(row: &Record) -> Result<()> {
    let opens = |cell: &[u8]| matches!(cell, [b'[' | b'{' | b'(', rest @ ..] if numbers::is_number(rest.trim_ascii()));
    let closes = |cell: &[u8]| matches!(cell, [rest @ .., b']' | b'}' | b')'] if numbers::is_number(rest.trim_ascii()));
    match row.cells().find(|cell| opens(cell)) {
        Some(cell) if row.cells().any(closes) => {
            bail!(
                "line {}: the list that begins {} has no quotes around it, so it spreads over several cells",
                row.line,
                excerpt(cell)
            )
        }
        _ => Ok(()),
    }
}

/// Without a header, the dimensions run from the first column of numbers to the last.
fn set_words_apart(candidates: &mut [Candidate], looks: &[Looks]) {
    let has_numbers = |looks: &Looks| looks.mostly(Look::is_number) || looks.0.contains(&Look::Fraction);
    let (first, last) = (looks.iter().position(has_numbers), looks.iter().rposition(has_numbers));
    for (column, (candidate, looks)) in candidates.iter_mut().zip(looks).enumerate() {
        let is_between = first.is_some_and(|first| first <= column) && last >= Some(column);
        candidate.only_field = !is_between && !looks.mostly(Look::is_list);
    }
}

/// Whether the first column is text that differs in every row, as the words before word vectors do.
fn starts_with_keys(candidates: &[Candidate], looks: &[Looks], rows: &[Record]) -> bool {
    let mut seen = HashSet::new();
    candidates.first().is_some_and(|first| first.only_field && first.shape == Shape::Field(FieldType::Text))
        && looks.len() > 1
        && rows.iter().all(|row| !row.cell(0).is_empty() && seen.insert(row.cell(0)))
}

/// Refuses columns at either end that may be ids or labels as well as dimensions.
fn check_ends_are_dimensions(columns: &[usize], looks: &[Looks], rows: &[Record]) -> Result<()> {
    let &[first, .., last] = columns else { return Ok(()) };
    let numbered = numbers_rows(first, columns[1], rows).then_some((first, &columns[1..]));
    let Some((column, rest)) = whole_beside_fractions(columns, looks, rows).or(numbered) else {
        return Ok(());
    };
    bail!(
        "it has no header, and the whole numbers in column @{column} may be ids, a field or a dimension; \
         give --id-column @{column}, --vector-column @{}..@{} or --vector-column @{first}..@{last}",
        rest[0],
        rest[rest.len() - 1]
    )
}

/// Whether a column counts the rows, or has whole numbers that rise while those of the next column do not.
fn numbers_rows(column: usize, next: usize, rows: &[Record]) -> bool {
    let cells = |column| rows.iter().map(move |row| row.cell(column));
    let numbers: Option<Vec<i64>> =
        cells(column).map(|cell| str::from_utf8(cell).ok()?.parse().ok()).collect();
    rows.len() >= LEAST_IN_ORDER
        && numbers.is_some_and(|numbers| counts_up(&numbers) || rises(cells(column)) && !rises(cells(next)))
}

/// Where a few columns of whole numbers stand before or after those of fractions: one of them, and the latter.
fn whole_beside_fractions<'a>(
    columns: &'a [usize],
    looks: &[Looks],
    rows: &[Record],
) -> Option<(usize, &'a [usize])> {
    let count = |column: usize, wanted| looks[column].0.iter().filter(|&&look| look == wanted).count();
    let is_not_whole = |&column: &usize| count(column, Look::Whole) < rows.len();
    let (start, end) = (columns.iter().position(is_not_whole)?, columns.iter().rposition(is_not_whole)? + 1);
    let (before, inner, after) = (&columns[..start], &columns[start..end], &columns[end..]);
    let stand_out = before.len().max(after.len()) <= inner.len()
        && inner.iter().all(|&column| count(column, Look::Fraction) * 2 > rows.len());
    let varies = |&&column: &&usize| rows.iter().any(|row| row.cell(column) != rows[0].cell(column));
    before.iter().chain(after).find(varies).filter(|_| stand_out).map(|&column| (column, inner))
}
