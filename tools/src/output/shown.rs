//! The fields that are printed with a hit or a row.

use std::io::{self, Write};

use annfile::{Field, Index, Value};
use anyhow::{Context, Result};

use super::json::{write_json, write_value};
use super::some_of;
use super::table::Heading;

#[derive(clap::Args)]
pub struct ShowOptions {
    /// Print only these fields, in this order [default: all]
    #[arg(long, value_name = "A,B")]
    pub show: Vec<String>,
    /// Print no fields
    #[arg(long, conflicts_with = "show")]
    no_fields: bool,
}

pub struct Shown {
    /// Where they are among the index's fields.
    pub(super) places: Vec<usize>,
    fields: Vec<Field>,
    /// Escaped once, and not for every hit.
    json_names: Vec<Vec<u8>>,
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
        let fields: Vec<Field> = places.iter().map(|&place| fields[place].clone()).collect();
        let mut json_names = vec![Vec::new(); fields.len()];
        fields.iter().zip(&mut json_names).try_for_each(|(field, name)| write_json(name, field.name()))?;
        Ok(Shown { places, fields, json_names })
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
        self.fields.is_empty()
    }

    /// A field that has the name of one of the `other` columns is headed `fields.NAME`.
    pub(super) fn headings(&self, other: &[Heading]) -> Vec<Heading> {
        let heading = |field: &Field| {
            let is_taken = other.iter().any(|heading| heading.name.eq_ignore_ascii_case(field.name()));
            let prefix = if is_taken { "fields." } else { "" };
            Heading::new(format!("{prefix}{}", field.name()), field.field_type().into())
        };
        self.fields.iter().map(heading).collect()
    }

    /// Writes the shown fields' `values` as the last member of an object, and closes that.
    pub(super) fn end_object(&self, out: &mut impl Write, values: &[Value]) -> io::Result<()> {
        out.write_all(br#","fields":{"#)?;
        for (number, (name, value)) in self.json_names.iter().zip(values).enumerate() {
            if number > 0 {
                out.write_all(b",")?;
            }
            out.write_all(name)?;
            out.write_all(b":")?;
            write_value(out, value)?;
        }
        out.write_all(b"}}")
    }
}
