//! JSON that is safe to print on a terminal, and the forms that ids and fields have in it.

use std::io::{self, Write};

use annfile::{IdRef, Value};
use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use super::text::is_unprintable;

/// JSON itself asks only for the characters below the space to be escaped.
struct Printable;

impl Formatter for Printable {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, mut text: &str) -> io::Result<()> {
        if text.bytes().max() >= Some(0x7f) {
            while let Some((at, letter)) = text.char_indices().find(|&(_, letter)| is_unprintable(letter)) {
                write!(out, "{}\\u{:04x}", &text[..at], u32::from(letter))?;
                text = &text[at + letter.len_utf8()..];
            }
        }
        out.write_all(text.as_bytes())
    }
}

pub fn write_json(out: &mut impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Printable))?)
}

pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_json(out, value)?;
    writeln!(out)
}

pub fn write_id(out: &mut impl Write, id: IdRef) -> io::Result<()> {
    match id {
        IdRef::Number(number) => write_json(out, &number),
        IdRef::Text(text) => write_json(out, text),
    }
}

pub fn write_value(out: &mut impl Write, value: &Value) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Integer(number) => write_json(out, number),
        // JSON has no infinity, but it has numbers that round to it.
        Value::Float(number) if number.is_infinite() => write!(out, "{}e999", number.signum()),
        Value::Float(number) => write_json(out, number),
        Value::Boolean(truth) => write_json(out, truth),
        Value::Text(text) => write_json(out, text),
        Value::Timestamp(instant) => write!(out, "\"{instant}\""),
        Value::List(items) => write_json(out, items),
    }
}

/// A value for a message.
pub fn json_text(value: &Value) -> String {
    let mut text = Vec::new();
    write_value(&mut text, value).expect("writing to memory does not fail");
    String::from_utf8_lossy(&text).into_owned()
}
