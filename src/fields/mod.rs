//! Typed, nullable values that are kept beside each row's vector.

mod timestamp;
mod value;

pub use timestamp::Timestamp;
pub use value::Value;

use crate::error::{Error, Result, named_enum};
use crate::vectors::Vectors;
use std::sync::Arc;

/// The most fields in a file.
pub const MAX_FIELDS: usize = 1024;
/// The most bytes in a field's name.
pub const MAX_NAME_BYTES: usize = 255;
/// The most bytes in one text, or in all items of one list together.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most items in one list.
pub const MAX_LIST_ITEMS: usize = 1 << 16;

/// The type of a field's values. Each field may also be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "Value describes them")]
pub enum FieldType {
    Integer,
    Float,
    Boolean,
    Text,
    Timestamp,
    List,
}

named_enum!(FieldType, "field type", {
    Integer => "integer", Float => "float", Boolean => "boolean", Text => "text", Timestamp => "timestamp", List => "list"
});

/// A field of a file. Its name keeps the spelling that came first, and is matched in any letter case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    pub(crate) folded_name: String,
    pub(crate) field_type: FieldType,
}

impl Field {
    pub(crate) fn new(name: &str, field_type: FieldType) -> Result<Field> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            let start: String = name.chars().take(40).collect();
            return Err(Error::invalid(format!(
                "the field name {start:?} has {} bytes, and must have from 1 to {MAX_NAME_BYTES}",
                name.len()
            )));
        }
        Ok(Field { name: name.to_owned(), folded_name: name.to_lowercase(), field_type })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its values.
    pub fn field_type(&self) -> FieldType {
        self.field_type
    }

    /// The place of the field that `name` means.
    pub fn position(fields: &[Field], name: &str) -> Option<usize> {
        let folded = name.to_lowercase();
        fields.iter().position(|field| field.folded_name == folded)
    }
}

/// One field's values for the rows of a [`Batch`].
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The field's name. A file that has no such field yet gets one, which is null in all earlier rows.
    pub name: String,
    /// The type of the values.
    ///
    /// Where the file's field has another, integers and floats go into each other as far as that is exact,
    /// and a fraction turns a field of integers into one of floats. A field without values takes any type.
    pub field_type: FieldType,
    /// One for each vector.
    pub values: Vec<Value>,
}

impl Column {
    /// A column of `values`. Wrap them in `Option` for nulls.
    pub fn new(
        name: impl Into<String>,
        field_type: FieldType,
        values: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Column {
        Column { name: name.into(), field_type, values: values.into_iter().map(Into::into).collect() }
    }
}

/// Rows to add: [`Vectors`] alone, or those of [`Vectors::with_fields`].
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(crate) vectors: Vectors<'a>,
    pub(crate) columns: &'a [Column],
    pub(crate) codes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The same rows with a binary code each, one after another, for a file of
    /// [given codes](crate::Method::given_code_bytes).
    pub fn with_codes(self, codes: &'a [u8]) -> Batch<'a> {
        Batch { codes, ..self }
    }
}

impl<'a> Vectors<'a> {
    /// The same rows with fields. A field of the file that has no column here is null in them.
    pub fn with_fields(self, columns: &'a [Column]) -> Batch<'a> {
        Batch { vectors: self, columns, codes: &[] }
    }

    /// See [`Batch::with_codes`].
    pub fn with_codes(self, codes: &'a [u8]) -> Batch<'a> {
        Batch::from(self).with_codes(codes)
    }
}

impl<'a> From<Vectors<'a>> for Batch<'a> {
    fn from(vectors: Vectors<'a>) -> Self {
        vectors.with_fields(&[])
    }
}

/// One row's value of each field of its file.
#[derive(Clone, PartialEq)]
pub struct Fields {
    pub(crate) fields: Arc<[Field]>,
    pub(crate) values: Vec<Value>,
}

impl Fields {
    /// The value of the field `name`, if the file has such a field.
    pub fn get(&self, name: &str) -> Option<&Value> {
        Field::position(&self.fields, name).map(|place| &self.values[place])
    }

    /// Each field's name and value, in the order of [`Index::fields`](crate::Index::fields).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.fields.iter().map(Field::name).zip(&self.values)
    }

    /// The values alone, in that order.
    pub fn into_values(self) -> Vec<Value> {
        self.values
    }
}

impl std::fmt::Debug for Fields {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}
