//! A row as one line of JSON, from which `build` reads the same id, vector and fields.

use annfile::{IdRef, Value};
use annfile_import::is_timestamp;
use anyhow::Result;

use super::json::{write_id, write_json, write_value};

/// Appends `{"id":7,"vector":[0.5,1.0],"year":2020}` and a line end.
///
/// `push_vector` appends the vector's JSON. For `fields`, pass `row.fields.iter()`,
/// nulls and all: they keep the fields in their order. If a field's name would be taken for something else,
/// such as `id`, all fields go into an object named `fields`.
pub fn push_json_row<'a>(
    line: &mut Vec<u8>,
    id: IdRef,
    push_vector: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    fields: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> Result<()> {
    line.extend(br#"{"id":"#);
    write_id(line, id)?;
    line.extend(br#","vector":"#);
    push_vector(line)?;
    let fields: Vec<_> = fields.into_iter().collect();
    let is_nested = fields.iter().any(|(name, _)| is_reserved(name));
    for (place, (name, value)) in fields.into_iter().enumerate() {
        line.extend(if is_nested && place == 0 { r#","fields":{"# } else { "," }.bytes());
        write_json(line, name)?;
        line.push(b':');
        push_value(line, value)?;
    }
    line.extend(if is_nested { "}}\n" } else { "}\n" }.bytes());
    Ok(())
}

/// The names of the other members, and those that stand for a column without a name.
fn is_reserved(name: &str) -> bool {
    ["id", "vector", "vector.indices", "vector.values", ""].contains(&name.trim().to_lowercase().as_str())
        || name.starts_with("Unnamed: ")
}

fn push_value(line: &mut Vec<u8>, value: &Value) -> Result<()> {
    let start = line.len();
    write_value(line, value)?;

    // With its first digit escaped it is the same string to any program, and no date to `build`.
    if value.as_text().is_some_and(is_timestamp) {
        line.splice(start + 1..start + 1, *br"\u003");
    }
    Ok(())
}
