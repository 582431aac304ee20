//! JSON Lines, and one JSON array of records. A record is an object, or a bare list of numbers.

pub mod members;
mod records;
mod scan;
mod sparse;

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};

use super::blocks::{Block, Blocks};

use super::part::{Dimension, Parsed, Parser, Part};
use super::shapes::{self, Looks, SAMPLE_ROWS};
use super::table::{Table, check_field_count, slot_columns, without_rows};
use super::{in_cell, numbers};
use crate::options::same_name;
use crate::wording::quoted;
use crate::{Candidate, Options, Picks, Purpose, Reader, Source, VectorColumns};
use members::{Member, members};
use records::{Records, array_opening};
use sparse::Lists;

pub fn open(source: Source, options: &Options) -> Result<Box<dyn Reader>> {
    let mut blocks = Blocks::new(source);
    let opening = array_opening(&blocks.sample(0, &<[u8]>::len)?.text);
    blocks.skip(opening.unwrap_or(0));
    let sample = blocks.sample(0, &scan::cut_records)?;
    let mut records = Records::new(&sample, opening.is_some());
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS
        && let Some((record, line)) = records.next()?
    {
        rows.push((members(record, line, options)?, line));
    }
    let Some((first_row, line)) = rows.first() else { return without_rows(&sample, options) };
    let (candidates, looks) = candidates(rows.iter().flat_map(|(members, _)| members));
    let picks = shapes::pick(&candidates, &looks, options).map_err(|error| match &rows[..] {
        [(members, _)] => explain_wrapper(members.iter()).unwrap_or(error),
        _ => error,
    })?;
    if let ([(members, _)], None, &[column]) = (&rows[..], &options.vector_column, picks.vector.places())
        && !same_name(&candidates[column].name, "vector")
        && let Some(error) = explain_wrapper(members.iter().filter(|member| is_matrix(member)))
    {
        bail!("{error}, or give --vector-column {} to read it as one row", quoted(&candidates[column].name));
    }
    let values = match &picks.vector {
        VectorColumns::None | VectorColumns::Sparse(_) => 0,
        VectorColumns::Spread(columns) => columns.len(),
        &VectorColumns::List(column) => {
            let list = first_row.iter().find(|member| key(member) == candidate_key(&candidates[column]));
            numbers::list_dimension(list.and_then(|list| list.text().ok()).unwrap_or_default().as_bytes())
        }
    };
    let mut table = Table::new(&candidates, &picks, values);
    if let VectorColumns::Sparse(_) = picks.vector {
        table.found.set_sparse(0, 0, 0);
    }
    let parser =
        Json::new(&candidates, &picks, Dimension { values, line: *line }, opening.is_some(), options);
    table.stream_queries_or_spool(Parsed::new(blocks, parser), options)
}

/// Services and databases answer with one object that has the rows within it.
fn explain_wrapper<'a>(mut members: impl Iterator<Item = &'a Member<'a>>) -> Option<anyhow::Error> {
    let name =
        &members.find(|member| array_opening(member.json.as_bytes()).is_some() && member.json != "[]")?.name;
    Some(anyhow!("it is one object with the rows in {}; take them out, as `jq .{name}` does", quoted(name)))
}

/// Beside several vectors in one object, a list of numbers holds their ids or labels.
fn is_matrix(member: &Member) -> bool {
    serde_json::from_str::<Vec<Vec<f32>>>(member.json).is_ok_and(|rows| rows.len() > 1)
}

/// What tells columns apart.
type Key = (bool, String);

fn key(member: &Member) -> Key {
    (member.within_fields, member.name.to_lowercase())
}

fn candidate_key(candidate: &Candidate) -> Key {
    (candidate.only_field, candidate.name.to_lowercase())
}

fn candidates<'a>(members: impl Iterator<Item = &'a Member<'a>>) -> (Vec<Candidate>, Vec<Looks>) {
    let (mut places, mut firsts, mut looks) = (HashMap::new(), Vec::new(), Vec::new());
    for member in members {
        let place = *places.entry(key(member)).or_insert_with(|| {
            firsts.push(member);
            looks.push(Looks::default());
            looks.len() - 1
        });
        looks[place].0.push(member.look());
    }
    let candidate = |(first, looks): (&&Member, &Looks)| Candidate {
        only_field: first.within_fields,
        ..Candidate::new(&*first.name, looks.shape())
    };
    (firsts.iter().zip(&looks).map(candidate).collect(), looks)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    List,
    Dimension(usize),
    Indices,
    Values,
    Slot(usize),
    Skipped,
}

struct Json {
    roles: HashMap<Key, Role>,
    /// The name of the list or of the indices, or that of each dimension.
    vector_names: Vec<String>,
    is_sparse: bool,
    /// The name of the ids, which are in slot 0.
    id_name: Option<String>,
    early_slots: usize,
    dim: Dimension,
    is_array: bool,
    options: Options,
}

/// What the rows of one block share.
#[derive(Default)]
struct Scratch {
    late_slots: HashMap<String, usize>,
    values: Vec<f32>,
    lists: Lists,
    /// For each slot, and for each name of the vector, the last row from 1 that had it.
    slot_rows: Vec<usize>,
    vector_rows: Vec<usize>,
}

impl Json {
    fn new(
        candidates: &[Candidate],
        picks: &Picks,
        dim: Dimension,
        is_array: bool,
        options: &Options,
    ) -> Self {
        let mut roles = vec![Role::Skipped; candidates.len()];
        let is_sparse = matches!(picks.vector, VectorColumns::Sparse(_));
        let vector_columns = if is_sparse { &picks.vector.places()[..1] } else { picks.vector.places() };
        for (place, &column) in vector_columns.iter().enumerate() {
            roles[column] = match picks.vector {
                VectorColumns::List(_) => Role::List,
                VectorColumns::Sparse(_) => Role::Indices,
                _ => Role::Dimension(place),
            };
        }
        slot_columns(picks).enumerate().for_each(|(slot, column)| roles[column] = Role::Slot(slot));
        // The first rows may all be sets, so that the values are no candidate.
        let prefix = vector_columns.first().and_then(|&column| candidates[column].sparse_prefix());
        let values = (prefix.filter(|_| is_sparse).map(|prefix| format!("{}values", prefix.to_lowercase())))
            .filter(|name| !options.skips(|skipped| same_name(skipped, name)))
            .map(|name| ((false, name), Role::Values));
        Json {
            roles: candidates.iter().map(candidate_key).zip(roles).chain(values).collect(),
            is_sparse,
            vector_names: vector_columns.iter().map(|&column| candidates[column].name.clone()).collect(),
            id_name: picks.id.map(|column| candidates[column].name.clone()),
            early_slots: slot_columns(picks).count(),
            dim,
            is_array,
            options: options.clone(),
        }
    }

    fn role(&self, member: &Member, part: &mut Part, scratch: &mut Scratch) -> Result<Role> {
        let key = key(member);
        if let Some(&role) = self.roles.get(&key) {
            return Ok(role);
        }
        let (options, is_given) = (&self.options, |name: &String| same_name(name, &member.name));
        let has_fields = matches!(options.purpose, Purpose::Vectors | Purpose::Fields);
        if !has_fields || options.skips(|name| same_name(name, &member.name)) {
            return Ok(Role::Skipped);
        }
        let names_ids = options.id_column.as_ref().map_or(key.1 == "id" && !options.ids_elsewhere, is_given);
        ensure!(member.within_fields || !names_ids, "this row has an id, but the first rows have none");
        if options.columns.as_ref().is_some_and(|names| !names.iter().any(is_given)) {
            return Ok(Role::Skipped);
        }
        let other_key = (!key.0, key.1);
        match self.roles.get(&other_key) {
            Some(&Role::Slot(slot)) if slot > 0 || self.id_name.is_none() => return Ok(Role::Slot(slot)),
            _ => check_field_count(part.late_names.len())?,
        }
        Ok(Role::Slot(*scratch.late_slots.entry(other_key.1).or_insert_with(|| {
            part.late_names.push(member.name.to_string());
            self.early_slots + part.late_names.len() - 1
        })))
    }

    fn read_member(&self, member: &Member, line: u64, part: &mut Part, scratch: &mut Scratch) -> Result<()> {
        let role = self.role(member, part, scratch)?;
        let (last_rows, place) = match role {
            Role::Skipped => return Ok(()),
            Role::List | Role::Indices => (&mut scratch.vector_rows, 0),
            Role::Values => (&mut scratch.vector_rows, 1),
            Role::Dimension(place) => (&mut scratch.vector_rows, place),
            Role::Slot(slot) => (&mut scratch.slot_rows, slot),
        };
        last_rows.resize(last_rows.len().max(place + 1), 0);
        let row = part.rows + 1;
        ensure!(std::mem::replace(&mut last_rows[place], row) != row, "the record has this name twice");
        let text = member.text()?;
        match role {
            Role::List => {
                scratch.values.clear();
                self.dim.check(numbers::push_list(text.as_bytes(), &mut scratch.values)?)?;
            }
            Role::Indices => scratch.lists.read_indices(&text)?,
            Role::Values => scratch.lists.read_values(&text)?,
            Role::Dimension(_) => scratch.values[place] = numbers::value(text.as_bytes())?,
            _ => {
                let kind = member.kind(&text);
                if place == 0 && self.id_name.is_some() {
                    ensure!(kind.is_some() && !text.is_empty(), "the id is missing");
                    ensure!(!member.json.starts_with(['[', '{']), "an id is a number or a string");
                }
                if let Some(kind) = kind {
                    part.push_cell(place, &text, kind, line);
                }
            }
        }
        Ok(())
    }
}

impl Parser for Json {
    fn cut(&self, text: &[u8]) -> usize {
        scan::cut_records(text)
    }

    fn parse(&self, block: &Block, part: &mut Part) -> Result<()> {
        let mut records = Records::new(block, self.is_array);
        let (values, vector_rows) = (vec![0.0; self.dim.values], vec![0; self.vector_names.len()]);
        let mut scratch = Scratch { values, vector_rows, slot_rows: vec![0], ..Scratch::default() };
        while let Some((record, line)) = records.next()? {
            for member in members(record, line, &self.options)? {
                self.read_member(&member, line, part, &mut scratch).map_err(in_cell(line, &member.name))?;
            }
            let mut needed = self
                .vector_names
                .iter()
                .zip(&scratch.vector_rows)
                .chain(self.id_name.iter().zip(&scratch.slot_rows));
            if let Some((name, _)) = needed.find(|&(_, &last_row)| last_row != part.rows + 1) {
                bail!("line {line}: the record has no {}", quoted(name));
            }
            if self.is_sparse {
                part.push_sparse(
                    scratch.lists.take_entries().map_err(|cause| anyhow!("line {line}: {cause}"))?,
                );
            } else {
                part.push_vector(&scratch.values);
            }
            part.end_row(line);
        }
        Ok(())
    }

    fn shares_lines(&self) -> bool {
        self.is_array
    }
}
