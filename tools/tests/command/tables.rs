//! Parquet and Arrow, as other libraries write them and as `export` does.

use annfile::{Builder, Column, Element, FieldType, Id, Index, Metric, Store, Value, Vectors};

use crate::documents::*;
use crate::files::*;
use crate::sandbox::Sandbox;

const DOCUMENTS: [&str; 6] = [
    "documents-pandas.parquet",
    "documents-groups.parquet",
    "documents-polars.parquet",
    "documents-duckdb.parquet",
    "documents.feather",
    "documents.arrows",
];

#[test]
fn every_writer_gives_the_same_index() {
    let sandbox = with_fixtures(&DOCUMENTS);
    assert_eq!(Contents::built(&sandbox, DOCUMENTS[0]), documents());
    for name in DOCUMENTS {
        sandbox.run(&format!("build {name} -o named.ann --force"));
        sandbox.pipe(&gzip(&fixture(name)), "build - -o piped.ann --force");
        assert!(sandbox.read("named.ann") == sandbox.read("built.ann"), "{name}");
        assert!(sandbox.read("piped.ann") == sandbox.read("built.ann"), "{name}");
    }
}

#[test]
fn build_says_what_it_found() {
    let said = with_fixtures(&DOCUMENTS).says("build documents-pandas.parquet -o x.ann --columns YEAR,tags");
    let found = "vectors: 3 rows of dimension 2 (f32), from \"emb\"\n\
                 ids:     text, from \"ID\"\n\
                 fields:  \"year\" (integer), \"tags\" (list)\n";
    assert!(said.starts_with(found), "{said}");
}

#[test]
fn columns_are_chosen_by_name() {
    let sandbox = with_fixtures(&DOCUMENTS);
    let built = |options| Contents::built(&sandbox, &format!("documents.feather {options}"));
    assert_eq!(built("--columns="), Contents::new(IDS));
    assert_eq!(built("--number-rows --columns id"), Contents::new([0, 1, 2]).with("ID", IDS));
    assert_eq!(
        built("--columns year --type year=text"),
        Contents::new(IDS).with("year", ["1999", "2020", "-5"])
    );
    assert_eq!(built("--id-column year --id-kind text").ids, ["-5", "1999", "2020"]);
    for (options, message) in [
        ("--id-column nope", "it has no column \"nope\" for --id-column; its columns are \"ID\", \"emb\""),
        ("--vector-column nope", "it has no column \"nope\" for --vector-column"),
        ("--columns title,nope", "it has no column \"nope\" for --columns"),
        ("--type nope=text", "it has no column \"nope\" for --type"),
        ("--id-column score", "column \"score\" holds float values, but ids must be integers or text"),
        ("--vector-column tags --columns year", "column \"tags\" holds lists of text, of which no vectors"),
        ("--type title=integer", "row 0, column \"title\": \"One\" cannot be read as integer"),
        ("--id-column open", "column \"open\" holds boolean values"),
    ] {
        sandbox
            .refuses(&format!("build documents.feather -o x.ann {options}"), &format!("feather: {message}"));
    }
}

#[test]
fn no_column_is_dropped_or_misread_in_silence() {
    let sandbox = with_fixtures(&["types.parquet", "int96.parquet"]);
    let mut arguments = "types.parquet".to_owned();
    for (message, remedy) in [
        ("column \"counts\" holds lists of numbers, which a field cannot", "--type counts=list"),
        (
            "leave it out with --skip-columns \"image\", or name the fields with --columns",
            "--skip-columns image",
        ),
        ("row 0, column \"huge\": \"18446744073709551615\" cannot be read as integer", "--type huge=text"),
    ] {
        sandbox.refuses(&format!("build {arguments} -o x.ann"), message);
        arguments = format!("{arguments} {remedy}");
    }
    let row = Contents {
        ids: vec!["0000abc0-0000-0000-0000-000000000007".into()],
        vectors: vec![vec![1.0, 2.0]],
        fields: vec![],
    }
    .with("price", [-12.5])
    .with("day", [time("0001-01-01")])
    .with("nanos", [time("1970-01-01T00:00:00.000000001Z")])
    .with("huge", ["18446744073709551615"])
    .with("meta.page", [3])
    .with("nothing", [Value::Null])
    .with("counts", [vec!["1", "2"]]);
    assert_eq!(Contents::built(&sandbox, &arguments), row);
    assert_eq!(sandbox.info("built.ann")["element"], "f16");
    assert_eq!(Contents::built(&sandbox, "int96.parquet").field("until"), [time("9999-12-31")]);
}

#[test]
fn bad_vectors_and_ids_name_the_row() {
    let sandbox = with_fixtures(&["bad.parquet"]);
    sandbox.refuses(
        "build bad.parquet -o x.ann",
        "all hold lists of numbers; name that of the vectors with --vector-column",
    );
    for (options, message) in [
        ("ragged", "row 2, column \"ragged\": the vector has dimension 1, but the rows before it have 2"),
        ("null", "row 1, column \"null\": the vector is null"),
        ("hole", "row 1, column \"hole\": value 1 of the vector is null"),
        ("vast", "row 2, column 1: 1e300 overflows f32"),
        ("signed,gap", "row 1, column \"gap\": the value is null"),
        ("good --id-column gap", "row 1, column \"gap\": the id is null"),
        ("good --id-column signed", "row 1: id -2 is negative; --id-kind text"),
    ] {
        let arguments = format!("build bad.parquet -o x.ann --columns= --vector-column {options}");
        sandbox.refuses(&arguments, &format!("bad.parquet: {message}"));
    }
}

#[test]
fn one_column_for_each_dimension() {
    let sandbox = with_fixtures(&["wide.parquet"]);
    for options in ["", " --vector-column d0,d1"] {
        let built = Contents::built(&sandbox, &format!("wide.parquet{options}"));
        assert_eq!(built, Contents::new([0, 1, 2]).with("year", YEARS));
    }
    assert_eq!(
        Contents::built(&sandbox, "wide.parquet --vector-column d1..d0").vectors[0],
        [-1.25, 1999.0, 0.5]
    );
    assert_eq!(Contents::built(&sandbox, "wide.parquet --vector-column d*").vectors[0], [0.5, -1.25]);
}

#[test]
fn the_index_of_a_pandas_frame() {
    let sandbox = with_fixtures(&["index-labels.parquet", "index-integers.parquet", "index-range.parquet"]);
    assert_eq!(Contents::built(&sandbox, "index-labels.parquet"), Contents::new(IDS));
    assert_eq!(Contents::built(&sandbox, "index-range.parquet"), Contents::new([10, 12, 14]));
    let said = sandbox.says("build index-integers.parquet -o x.ann");
    assert!(said.contains("pandas' index is left out; --id-column __index_level_0__"), "{said}");
    assert_eq!(Contents::of(&sandbox, "x.ann"), Contents::new([0, 1, 2]));
    assert_eq!(
        Contents::built(&sandbox, "index-integers.parquet --id-column __index_level_0__").ids,
        [4, 5, 9]
    );
}

#[test]
fn a_table_without_rows_goes_with_any_other() {
    let sandbox = with_fixtures(&["empty.parquet", DOCUMENTS[0]]);
    assert_eq!(
        Contents::built(&sandbox, "empty.parquet documents-pandas.parquet empty.parquet"),
        documents()
    );
    sandbox.run("add built.ann empty.parquet documents-pandas.parquet --upsert");
    assert_eq!(Contents::of(&sandbox, "built.ann"), documents());
    sandbox.refuses("build empty.parquet -o x.ann", "empty.parquet: it has no rows to show the dimension");
}

#[test]
fn queries_need_no_column_but_the_vectors() {
    let sandbox = with_fixtures(&["types.parquet"]);
    sandbox.write("base.npy", npy_f32(&[9.0, 9.0, 1.0, 2.0], 2));
    sandbox.run("build base.npy -o x.ann");
    let hit = &sandbox.json_lines("query x.ann types.parquet --json")[0]["hits"][0];
    assert_eq!((hit["id"].as_u64(), hit["distance"].as_f64()), (Some(1), Some(0.0)));
}

/// Returns the index that is built from the export of `index`, once its rows are found equal.
#[track_caller]
fn round_trip(sandbox: &Sandbox, index: &Index) -> Index {
    let mut file = Vec::new();
    annfile_import::write_parquet(index, || index.rows().map(|row| Ok(row?)), &mut file, |_| {}).unwrap();
    sandbox.write("rows.parquet", file);
    assert!(Contents::built(sandbox, "rows.parquet") == Contents::of(sandbox, "x.ann"));
    Index::open(sandbox.path("built.ann")).unwrap()
}

#[test]
fn an_export_builds_the_same_rows() {
    let sandbox = Sandbox::new();
    let times = |name, texts: [&str; 2]| {
        Column::new(name, FieldType::Timestamp, [time(texts[0]), Value::Null, time(texts[1])])
    };
    let columns = [
        times("far", ["0000-01-01", "9999-12-31T23:59:59.999999Z"]),
        times("fine", ["1700-01-01T00:00:00.000000001Z", "2024-01-01"]),
        times("both", ["0000-01-01", "9999-12-31T23:59:59.999999999Z"]),
        Column::new("count", FieldType::Integer, [Some(i64::MIN), None, Some(i64::MAX)]),
        Column::new("none", FieldType::Boolean, [None::<bool>; 3]),
        Column::new("tags", FieldType::List, [Some(vec!["", "a"]), Some(vec![]), None]),
        Column::new("ID", FieldType::Text, ["1", "", "\n"]),
        Column::new("vector", FieldType::Float, [0.1, f64::INFINITY, 3.0]),
        Column::new("fields", FieldType::Boolean, OPEN),
        Column::new("__index_level_0__", FieldType::Integer, YEARS),
    ];
    for ids in [[0, 1 << 63, u64::MAX].map(Id::from), ["1", "2", "3"].map(Id::from)] {
        let builder = Builder::new(sandbox.path("x.ann"), 2).metric(Metric::Cosine).overwrite(true);
        let mut build = builder.start().unwrap();
        build.add_with_ids(Vectors::new(&FRACTIONS, 2).unwrap().with_fields(&columns), &ids).unwrap();
        let index = build.finish().unwrap();
        let copy = round_trip(&sandbox, &index);
        assert_eq!((copy.fields(), copy.metric()), (index.fields(), Metric::Cosine));
    }
}

#[test]
fn an_export_keeps_the_element_type() {
    let (sandbox, values) = (Sandbox::new(), whole_numbers(30, 6));
    for element in [Element::F32, Element::F16, Element::Bf16, Element::U8, Element::I8] {
        for store in [Store::Exact, Store::I8] {
            let builder =
                Builder::new(sandbox.path("x.ann"), 5).element(element).store(store).overwrite(true);
            let mut build = builder.start().unwrap();
            build.add(Vectors::new(&values, 5).unwrap()).unwrap();
            let copy = round_trip(&sandbox, &build.finish().unwrap());
            assert!(copy.element() == element || store == Store::I8, "{element}");
        }
    }
}

#[test]
fn an_export_of_several_batches_or_of_none() {
    let sandbox = Sandbox::new();
    for rows in [0, 300] {
        let (values, numbers) =
            (whole_numbers(rows * 4096, 7), [Column::new("n", FieldType::Integer, 0..rows as i64)]);
        let mut build = Builder::new(sandbox.path("x.ann"), 4096).overwrite(true).start().unwrap();
        if rows > 0 {
            build.add(Vectors::new(&values, 4096).unwrap().with_fields(&numbers)).unwrap();
        }
        assert_eq!(round_trip(&sandbox, &build.finish().unwrap()).dim(), 4096);
    }
}
