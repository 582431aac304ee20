//! What several inputs hold together: one dimension, one kind of id, and one type for each field.

use std::collections::{HashMap, HashSet};

use annfile::{Element, FieldType, IdKind};
use anyhow::{Result, bail, ensure};

use crate::wording::quoted;
use crate::{Found, FoundField, Input, Options};

#[derive(Default)]
pub(crate) struct Agreement {
    /// Its expected rows and notes are those of one input only.
    pub found: Found,
    /// The first input that has rows.
    first_name: String,
    /// For each field's name in lower case, its place and the input that gave it its type.
    fields: HashMap<String, (usize, String)>,
}

impl Agreement {
    /// An existing index takes any element type, and each input has been held to its dimension. So these
    /// need agree only for a new one.
    pub fn include(&mut self, input: &Input, for_new_index: bool) -> Result<()> {
        let (name, found) = (input.name(), input.found());
        for field in &found.fields {
            self.include_field(name, field)?;
        }
        // An input without rows need agree in nothing, and may not even know its dimension.
        let is_empty = |found: &Found| found.dim == 0 || found.expected_rows == Some(0);
        let (all, earlier) = (&mut self.found, &self.first_name);
        if is_empty(found) && all.dim > 0 {
            return Ok(());
        }
        if is_empty(all) {
            *all = Found { fields: std::mem::take(&mut all.fields), ..found.clone() };
            self.first_name = name.to_owned();
            return Ok(());
        }
        let is_sparse = [found.element, all.element].contains(&Element::Sparse);
        ensure!(
            found.dim == all.dim || is_sparse || !for_new_index,
            "{name}: row 0 has dimension {}, but {earlier} has dimension {}",
            found.dim,
            all.dim
        );
        ensure!(
            found.element == all.element || !for_new_index,
            "{name}: its vectors are {}, but those of {earlier} are {}; an index holds one type",
            found.element,
            all.element
        );
        all.dim = all.dim.max(found.dim);
        ensure!(
            !is_reordered(&all.dimension_names, &found.dimension_names),
            "{name}: its dimensions are in another order than those of an earlier input; \
             name them in one order, as in --vector-column A,B,C"
        );
        if all.dimension_names.is_empty() {
            all.dimension_names.clone_from(&found.dimension_names);
        }
        match (&mut all.ids, &found.ids) {
            (Some(agreed), Some(ids)) if ids.kind == IdKind::Text => agreed.kind = IdKind::Text,
            (Some(_), Some(_)) | (None, None) => {}
            (_, ids) => {
                let (with, without) =
                    if ids.is_some() { (name, earlier.as_str()) } else { (earlier.as_str(), name) };
                bail!(
                    "{with} has ids, but {without} has none; give --ids FILE, or --number-rows to number all rows"
                )
            }
        }
        all.vector_column = all.vector_column.take().or(found.vector_column.clone());
        all.metric = all.metric.take().or(found.metric.clone());
        Ok(())
    }

    fn include_field(&mut self, input: &str, field: &FoundField) -> Result<()> {
        let fields = &mut self.found.fields;
        let (place, earlier) = self.fields.entry(field.name.to_lowercase()).or_insert_with(|| {
            fields.push(FoundField { field_type: None, ..field.clone() });
            (fields.len() - 1, String::new())
        });
        let agreed = &mut fields[*place];
        let Some(new) = field.field_type else { return Ok(()) };
        let Some(old) = agreed.field_type else {
            (agreed.field_type, agreed.guessed, *earlier) = (Some(new), field.guessed, input.to_owned());
            return Ok(());
        };
        let can_be_text =
            |field_type, guessed| field_type == FieldType::Text || (guessed && field_type != FieldType::List);
        agreed.field_type = Some(match (old, new) {
            _ if old == new => old,
            (FieldType::Integer, FieldType::Float) | (FieldType::Float, FieldType::Integer) => {
                FieldType::Float
            }
            _ if can_be_text(old, agreed.guessed) && can_be_text(new, field.guessed) => FieldType::Text,
            _ => {
                let name = quoted(&field.name);
                bail!(
                    "{input}: column {name} is {new}, but in {earlier} it is {old}; settle it with --type {name}=TYPE"
                )
            }
        });
        agreed.guessed &= field.guessed;
        Ok(())
    }

    /// Makes the inputs that are opened from now on keep to what is agreed.
    pub fn impose(&self, options: &mut Options) {
        options.id_kind = options.settled_id_kind().or(self.found.ids.as_ref().map(|ids| ids.kind));
        let typed =
            self.found.fields.iter().filter_map(|field| Some((field.name.clone(), field.field_type?)));
        options.agreed_types = typed.collect();
    }
}

fn is_reordered(first: &[String], second: &[String]) -> bool {
    first != second && first.iter().collect::<HashSet<_>>() == second.iter().collect()
}
