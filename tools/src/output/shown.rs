//! The fields that are printed with a hit or a row.

use std::io::{self, Write};

use annfile::{Field, Index, Value};
use anyhow::{Context, Result};

use super::json::{write_json, write_value};
use super::some_of;
use super::table::{Heading, Table};

#[derive(clap::Args)]
pub struct ShowOptions {
    /// Print only these fields, in this order [default: all]
    #[arg(long, value_name = "A,B")]
    pub show: Vec<String>,
    /// Print no fields
    #[arg(long, conflicts_with = "show")]
    no_fields: bool,
}

/// Its methods take a row's values of all fields.
pub struct Shown(Vec<ShownField>);

struct ShownField {
    place: usize,
    field: Field,
    /// Escaped once, and not for every hit.
    json_name: Vec<u8>,
}

impl ShowOptions {
    pub fn choose(&self, index: &Index) -> Result<Shown> {
        let fields = index.fields();
        let mut places = Vec::new();
        for list in &self.show {
            for place in places_of(fields, list)? {
                if !places.contains(&place) {
                    places.push(place);
                }
            }
        }
        if self.show.is_empty() && !self.no_fields {
            places.extend(0..fields.len());
        }
        let shown = places.into_iter().map(|place| {
            let (field, mut json_name) = (fields[place].clone(), Vec::new());
            write_json(&mut json_name, field.name())?;
            Ok(ShownField { place, field, json_name })
        });
        shown.collect::<Result<_>>().map(Shown)
    }
}

/// `list` is names with commas between them, or one name that has a comma itself.
fn places_of(fields: &[Field], list: &str) -> Result<Vec<usize>> {
    if let Some(place) = Field::position(fields, list) {
        return Ok(vec![place]);
    }
    let unknown = |name| match some_of(fields.iter().map(|field| format!("{:?}", field.name()))) {
        _ if fields.is_empty() => format!("--show: there is no field {name:?}; the index has no fields"),
        names => format!("--show: there is no field {name:?}; the fields are {names}"),
    };
    let names = list.split(',').map(str::trim).map(|name| (name, Field::position(fields, name)));
    // The id is printed in any case.
    let asked = names.filter(|(name, place)| place.is_some() || !["", "id"].contains(&&*name.to_lowercase()));
    asked.map(|(name, place)| place.with_context(|| unknown(name))).collect()
}

impl Shown {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A field that has the name of one of the `other` columns is headed `fields.NAME`.
    pub(super) fn headings(&self, other: &[Heading]) -> Vec<Heading> {
        let heading = |ShownField { field, .. }: &ShownField| {
            let is_taken = other.iter().any(|heading| heading.name.eq_ignore_ascii_case(field.name()));
            let prefix = if is_taken { "fields." } else { "" };
            Heading::new(format!("{prefix}{}", field.name()), field.field_type().into())
        };
        self.0.iter().map(heading).collect()
    }

    pub(super) fn push_cells(&self, table: &mut Table, values: &[Value]) -> io::Result<()> {
        self.0.iter().try_for_each(|shown| table.push_value(&values[shown.place]))
    }

    /// Writes the last member of an object, and closes that.
    pub(super) fn end_object(&self, out: &mut impl Write, values: &[Value]) -> io::Result<()> {
        out.write_all(br#","fields":{"#)?;
        for (number, ShownField { place, json_name, .. }) in self.0.iter().enumerate() {
            if number > 0 {
                out.write_all(b",")?;
            }
            out.write_all(json_name)?;
            out.write_all(b":")?;
            write_value(out, &values[*place])?;
        }
        out.write_all(b"}}")
    }
}
