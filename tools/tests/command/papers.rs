//! Small indexes with text ids and fields, made by the library so that they owe nothing to the importers.

use annfile::{AsId, Builder, Column, FieldType, Id, Index, Timestamp, Value, Vectors};

use crate::sandbox::Sandbox;

/// Text that some output could mangle, or take for something else. All of it can be an id too.
pub const AWKWARD: [&str; 24] = [
    "plain",
    "tab\there",
    "two\nlines\r\n",
    "back\\slash\\t\\",
    "\\N",
    "\"quoted\"",
    "it's, a; \"b",
    "=SUM(A1:A2)",
    " =1+1",
    "+1",
    "-dash",
    "@home",
    "\x1b[2J\x1b]0;title\x07",
    "\0\x7f\u{9b}31m",
    "\u{202e}turned\u{2028}",
    "東京 🙂",
    "007",
    "12",
    "null",
    "true",
    "2024-03-01",
    "[\"a\"]",
    "id",
    " ",
];

pub fn time(text: &str) -> Value {
    text.parse::<Timestamp>().unwrap().into()
}

impl Sandbox {
    /// Row n lies at (n, 0), so a query at the origin finds them in their order.
    pub fn write_index(&self, name: &str, ids: &[impl AsId], columns: &[Column]) {
        let values: Vec<f32> = (0..ids.len()).flat_map(|row| [row as f32, 0.0]).collect();
        let mut build = Builder::new(self.path(name), 2).overwrite(true).start().unwrap();
        build.add_with_ids(Vectors::new(&values, 2).unwrap().with_fields(columns), ids).unwrap();
        build.finish().unwrap();
    }

    /// Holds such an index as `x.ann`, and the origin as the one query of `q.npy`.
    pub fn with_fields(ids: &[impl AsId], columns: &[Column]) -> Self {
        let sandbox = Self::new();
        sandbox.write("q.npy", crate::files::npy_f32(&[0.0, 0.0], 2));
        sandbox.write_index("x.ann", ids, columns);
        sandbox
    }

    /// Four rows with a field of each type, of which the third has only nulls.
    pub fn with_papers() -> Self {
        let seen = [time("2024-03-01"), time("1999-12-31T23:59:59.5Z"), Value::Null, time("2024-03-02")];
        let columns = [
            Column::new("title", FieldType::Text, [Some("Ants"), Some(""), None, Some("Bees")]),
            Column::new("year", FieldType::Integer, [Some(2021), Some(-44), None, Some(2020)]),
            Column::new("score", FieldType::Float, [Some(0.5), Some(-2.0), None, Some(1e30)]),
            Column::new("open", FieldType::Boolean, [Some(true), Some(false), None, Some(false)]),
            Column::new("seen", FieldType::Timestamp, seen),
            Column::new("tags", FieldType::List, [Some(vec!["a", "b"]), Some(vec![]), None, Some(vec!["b"])]),
        ];
        Self::with_fields(&["p-2", "-p", "7", "p-1"], &columns)
    }

    /// Each row's id, vector and named fields, as the library reads them.
    pub fn whole_rows(&self, index: &str) -> Vec<WholeRow> {
        let index = Index::open(self.path(index)).unwrap();
        let rows = index.rows().map(Result::unwrap).map(|row| {
            let fields = row.fields.iter().map(|(name, value)| (name.to_owned(), value.clone())).collect();
            (row.id, row.vector, fields)
        });
        rows.collect()
    }

    /// For a last argument that has spaces in it.
    pub fn command_with(&self, arguments: &str, last: &str) -> assert_cmd::Command {
        let mut command = self.command(arguments);
        command.arg(last);
        command
    }

    #[track_caller]
    pub fn run_with(&self, arguments: &str, last: &str) -> String {
        let outcome = self.command_with(arguments, last).assert().success();
        String::from_utf8(outcome.get_output().stdout.clone()).unwrap()
    }
}

pub type WholeRow = (Id, Vec<f32>, Vec<(String, Value)>);
