//! The files in `tests/fixtures`, which other libraries wrote, and the rows that they hold.

use std::path::{Path, PathBuf};

use annfile::{Id, Index, Timestamp, Value};

use crate::sandbox::Sandbox;

pub const VECTORS: [[f32; 2]; 3] = [[0.5, -1.25], [3.0, 4.0], [6.5, 8.0]];
pub const IDS: [&str; 3] = ["a\t1", "b \"2\"", "c 🙂"];

pub fn fixture_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture_folder().join(name)).unwrap()
}

pub fn with_fixtures(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(name, fixture(name)));
    sandbox
}

pub fn time(text: &str) -> Value {
    text.parse::<Timestamp>().unwrap().into()
}

/// An index as the library reads it, in the order of its ids.
#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub ids: Vec<Id>,
    pub vectors: Vec<Vec<f32>>,
    pub fields: Vec<(String, Vec<Value>)>,
}

impl Contents {
    pub fn of(sandbox: &Sandbox, name: &str) -> Contents {
        let index = Index::open(sandbox.path(name)).unwrap();
        let fields = index.fields().iter().map(|field| (field.name().to_owned(), Vec::new())).collect();
        let mut contents = Contents { fields, ..Contents::default() };
        for row in index.rows().map(Result::unwrap) {
            contents.ids.push(row.id);
            contents.vectors.push(row.vector);
            contents
                .fields
                .iter_mut()
                .zip(row.fields.into_values())
                .for_each(|(field, value)| field.1.push(value));
        }
        contents
    }

    /// Runs `build` with these arguments.
    #[track_caller]
    pub fn built(sandbox: &Sandbox, arguments: &str) -> Contents {
        sandbox.run(&format!("build {arguments} -o built.ann --force"));
        Contents::of(sandbox, "built.ann")
    }

    /// [`VECTORS`] under these ids.
    pub fn new(ids: [impl Into<Id>; 3]) -> Contents {
        Contents {
            ids: ids.map(Into::into).into(),
            vectors: VECTORS.map(Vec::from).into(),
            fields: Vec::new(),
        }
    }

    pub fn with(mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Contents {
        self.fields.push((name.to_owned(), values.into_iter().map(Into::into).collect()));
        self
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> &[Value] {
        &self.fields.iter().find(|field| field.0 == name).unwrap().1
    }
}

pub const YEARS: [i64; 3] = [1999, 2020, -5];
pub const OPEN: [bool; 3] = [true, false, true];

pub fn seen() -> [Value; 3] {
    [time("2024-03-01T12:00:00.5Z"), Value::Null, time("1960-01-01")]
}

pub fn documents() -> Contents {
    Contents::new(IDS)
        .with("title", [Some("One"), None, Some("")])
        .with("year", YEARS)
        .with("score", [Some(0.25), None, Some(-1e300)])
        .with("open", OPEN)
        .with("lang", [Some("en"), None, Some("en")])
        .with("seen", seen())
        .with("tags", [Some(vec!["x", "y"]), Some(vec![]), None])
}
