//! The members of a JSON object, each as the text that it was written with.

use std::borrow::Cow;
use std::fmt;

use annfile::{FieldType, MAX_NAME_BYTES};
use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::scan::without_python_constants;
use crate::Options;
use crate::options::same_name;
use crate::text::blocks::MAX_CELLS;
use crate::text::kinds::{Kind, is_timestamp};
use crate::text::shapes::Look;
use crate::text::{excerpt, numbers};

/// The object whose members are fields under their own names, as `get --json` prints them.
const FIELDS: &str = "fields";

pub struct Member<'a> {
    /// With the names of the objects around it, as in `metadata.year`.
    pub name: Cow<'a, str>,
    pub within_fields: bool,
    pub json: &'a str,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(Cow<'de, str>, &'de str)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some((Key(name), value)) = map.next_entry::<Key, &RawValue>()? {
            if pairs.len() == MAX_CELLS {
                return Err(A::Error::custom(format!("an object has more than {MAX_CELLS} members")));
            }
            pairs.push((name, value.get()));
        }
        Ok(pairs)
    }
}

fn pairs(object: &str) -> serde_json::Result<Vec<(Cow<'_, str>, &str)>> {
    serde_json::Deserializer::from_str(object).deserialize_map(Pairs).or_else(|_| {
        let standard = without_python_constants(object.as_bytes());
        let original = |json: &str| &object[json.as_ptr().addr() - standard.as_ptr().addr()..][..json.len()];
        let pairs = serde_json::Deserializer::from_slice(&standard).deserialize_map(Pairs)?;
        Ok(pairs.into_iter().map(|(name, json)| (name.into_owned().into(), original(json))).collect())
    })
}

/// Says where in the file a record that begins on `line` is no JSON.
pub fn syntax_error(error: &serde_json::Error, record: &str, line: u64) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let lines_in = error.line().saturating_sub(1);
    let text = record.split('\n').nth(lines_in).unwrap_or_default().as_bytes();
    let near = &text[error.column().saturating_sub(20).min(text.len())..error.column().min(text.len())];
    anyhow!("line {}: it is not JSON: {cause}, at the end of {}", line + lines_in as u64, excerpt(near))
}

/// The members of a record. Those of an inner object take its place, unless the object is named itself.
pub fn members<'a>(record: &'a str, line: u64, options: &Options) -> Result<Vec<Member<'a>>> {
    if record.starts_with('[') {
        return Ok(vec![Member { name: "vector".into(), within_fields: false, json: record }]);
    }
    let mut members = Vec::new();
    push_members(
        &Member { name: "".into(), within_fields: false, json: record },
        line,
        options,
        &mut members,
    )?;
    Ok(members)
}

fn push_members<'a>(
    object: &Member<'a>,
    line: u64,
    options: &Options,
    members: &mut Vec<Member<'a>>,
) -> Result<()> {
    let is_named = |name: &str| {
        let mut names = options.skip_columns.iter().chain(options.columns.iter().flatten());
        names.any(|given| same_name(given, name))
            || options.settled_type(name).or(options.index_type(name)) == Some(FieldType::Text)
    };
    for (key, json) in pairs(object.json).map_err(|error| syntax_error(&error, object.json, line))? {
        let name = if object.name.is_empty() { key } else { format!("{}.{key}", object.name).into() };
        ensure!(
            name.len() <= MAX_NAME_BYTES,
            "line {line}: the name {} is longer than {MAX_NAME_BYTES} bytes",
            excerpt(name.as_bytes())
        );
        ensure!(members.len() < MAX_CELLS, "line {line}: the record has more than {MAX_CELLS} members");
        let member = Member { name, within_fields: object.within_fields, json };
        if !json.starts_with('{') || member.name.is_empty() {
            members.push(member);
        } else if member.name == FIELDS && !object.within_fields {
            push_members(&Member { name: "".into(), within_fields: true, json }, line, options, members)?;
        } else if is_named(&member.name) {
            members.push(member);
        } else {
            push_members(&member, line, options, members)?;
        }
    }
    Ok(())
}

impl<'a> Member<'a> {
    /// A string without its quotes and escapes, and any other value as it was written.
    pub fn text(&self) -> Result<Cow<'a, str>> {
        if !self.json.starts_with('"') {
            return Ok(self.json.into());
        }
        let string = serde_json::from_str(self.json).map(|Key(text)| text);
        string.map_err(|_| {
            anyhow!(
                "the string {} holds half of a UTF-16 pair, which is no text",
                excerpt(self.json.as_bytes())
            )
        })
    }

    /// None for a null. `text` is that of this member.
    pub fn kind(&self, text: &str) -> Option<Kind> {
        Some(match self.json.as_bytes() {
            b"null" | b"NaN" => return None,
            b"true" | b"false" => Kind::Boolean,
            // No program escapes a digit unasked. `export` does, to mark text that looks like a date.
            [b'"', first, ..] if *first != b'\\' && is_timestamp(text) => Kind::Timestamp,
            [b'"', ..] if Kind::of_number(text).is_some() => Kind::QuotedNumber,
            [b'"', ..] => Kind::Text,
            [b'[', ..] if serde_json::from_str::<Vec<Key>>(text).is_ok() => Kind::List,
            [b'[' | b'{', ..] => Kind::Json,
            _ => Kind::of_number(text).unwrap_or(match text.contains(['.', 'e', 'E', 'I']) {
                true => Kind::Float,
                false => Kind::Json,
            }),
        })
    }

    pub fn look(&self) -> Look {
        match self.json.as_bytes() {
            b"[]" => Look::Empty,
            [b'"', text @ .., b'"'] if numbers::is_list(text) && !text.starts_with(b"+") => {
                Look::loose_list(text)
            }
            [b'"' | b'{', ..] => Look::Text,
            json => Look::of(json),
        }
    }
}
