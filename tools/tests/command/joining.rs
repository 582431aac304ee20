//! Ids and fields from several files: inputs one after another, and `--fields` beside them.

use annfile::Value;

use crate::documents::*;
use crate::files::*;
use crate::sandbox::Sandbox;

const PARQUET: &str = "documents-pandas.parquet";

fn with_vectors() -> Sandbox {
    let sandbox = with_fixtures(&[PARQUET]);
    sandbox.write("base.npy", npy_f32(VECTORS.as_flattened(), 2));
    sandbox
}

#[test]
fn inputs_agree_on_types_that_lose_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,vector,code,size\n1,\"[0.5,-1.25]\",1.50,2\n");
    sandbox.write("b.csv.gz", gzip(b"ID,x0,x1,CODE,size\n2,3,4,n/a1,2.5\n"));
    sandbox.write("c.jsonl", r#"{"id": "x", "vector": [6.5, 8], "late": true}"#);
    let expected = Contents::new(["1", "2", "x"])
        .with("code", [Some("1.50"), Some("n/a1"), None])
        .with("size", [Some(2.0), Some(2.5), None])
        .with("late", [None, None, Some(true)]);
    assert_eq!(Contents::built(&sandbox, "a.csv b.csv.gz c.jsonl"), expected);
    sandbox.pipe(&sandbox.read("a.csv"), "build - b.csv.gz c.jsonl -o piped.ann");
    assert_eq!(Contents::of(&sandbox, "piped.ann"), expected);
}

#[test]
fn long_texts_are_read_again_only_where_their_types_change() {
    let (sandbox, vector) = (Sandbox::new(), format!("{:?}", [1; 4096]));
    let lines = |ids: std::ops::Range<u32>, code: &str| -> String {
        ids.map(|id| format!("{id},{code},\"{vector}\"\n")).collect()
    };
    sandbox.write("a.csv", format!("id,code,vector\n{}", lines(0..257, "1.50")));
    sandbox.write("b.csv", format!("id,code,vector\n{}", lines(257..514, "x")));
    let built = Contents::built(&sandbox, "b.csv a.csv");
    assert!(built.field("code") == [vec![Value::from("1.50"); 257], vec![Value::from("x"); 257]].concat());
}

#[test]
fn inputs_that_cannot_agree() {
    let sandbox = with_vectors();
    sandbox.write("more.jsonl", r#"{"id": "d", "vector": [1, 2], "year": "unknown"}"#);
    sandbox.refuses(
        &format!("build {PARQUET} more.jsonl -o x.ann"),
        &format!(
            "more.jsonl: column \"year\" is text, but in {PARQUET} it is integer; settle it with --type"
        ),
    );
    let built = Contents::built(&sandbox, &format!("{PARQUET} more.jsonl --type year=text"));
    assert_eq!(built.field("year"), ["1999", "2020", "-5", "unknown"].map(Value::from));

    sandbox.refuses(
        &format!("build base.npy {PARQUET} -o x.ann"),
        &format!("{PARQUET} has ids, but base.npy has none"),
    );
    assert_eq!(
        Contents::built(&sandbox, &format!("base.npy {PARQUET} --number-rows")).ids,
        [0, 1, 2, 3, 4, 5]
    );

    sandbox.write("one.jsonl", r#"{"id": 1, "vector": [1, 2]}"#);
    let mut piped = sandbox.command("build one.jsonl - -o x.ann");
    sandbox.fails(piped.write_stdin(fixture(PARQUET)), 1, "standard input: row 0: \"a\\t1\" is not an id");
}

#[test]
fn a_repeated_id_names_both_files() {
    let sandbox = with_vectors();
    sandbox
        .write("more.jsonl", "{\"id\": \"d\", \"vector\": [1, 2]}\n\n{\"id\": \"c 🙂\", \"vector\": [1, 2]}");
    sandbox.refuses(
        &format!("build more.jsonl {PARQUET} -o x.ann"),
        &format!("{PARQUET}: row 2: id \"c 🙂\" is repeated from more.jsonl: line 3"),
    );
    sandbox.run(&format!("build {PARQUET} -o x.ann"));
    sandbox.refuses(
        "add x.ann more.jsonl",
        "more.jsonl: line 3: id \"c 🙂\" is already in the index; pass --upsert",
    );
}

#[test]
fn fields_and_ids_from_another_file() {
    let sandbox = with_vectors();
    assert_eq!(
        Contents::built(&sandbox, &format!("base.npy --fields {PARQUET} --skip-columns emb")),
        documents()
    );
    assert_eq!(Contents::built(&sandbox, &format!("base.npy --ids {PARQUET}")), Contents::new(IDS));

    sandbox.write("meta.csv", "sku;year\r\np;1999\r\nq;2020\r\nr;-5\r\n");
    let by_sku = Contents::new(["p", "q", "r"]);
    assert_eq!(Contents::built(&sandbox, "base.npy --ids meta.csv --id-column sku"), by_sku);
    assert_eq!(
        Contents::built(&sandbox, "base.npy --fields meta.csv --id-column sku"),
        by_sku.with("year", YEARS)
    );
    sandbox.refuses("build base.npy --ids meta.csv -o x.ann", "meta.csv: it has no column \"id\"");
    sandbox.refuses(
        "build base.npy --fields meta.csv --id-column key -o x.ann",
        "no column \"key\" for --id-column",
    );
    sandbox.refuses(
        "build base.npy base.npy --fields meta.csv -o x.ann",
        "meta.csv: it holds 3 rows for 6 rows of vectors",
    );
    sandbox.refuses(&format!("build {PARQUET} --fields meta.csv -o x.ann"), "both have a column \"year\"");
}

#[test]
fn ids_in_both_files_must_be_in_the_same_order() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", "{\"id\": 4, \"vector\": [1]}\n{\"id\": 5, \"vector\": [2]}\n");
    sandbox.write("meta.csv", "id,name\n4,four\n5,five\n");
    assert_eq!(
        Contents::built(&sandbox, "rows.jsonl --fields meta.csv").field("name"),
        ["four", "five"].map(Value::from)
    );
    sandbox.write("meta.csv", "id,name\n5,five\n4,four\n");
    sandbox.refuses(
        "build rows.jsonl --fields meta.csv -o x.ann",
        "meta.csv: line 2: the id is 5, but that of rows.jsonl: line 1 is 4",
    );
}

#[test]
fn fields_stay_with_their_rows_across_batches_and_files() {
    let (sandbox, rows) = (Sandbox::new(), 9000);
    let values: Vec<f32> = (0..rows).map(|row| row as f32).collect();
    sandbox.write("a.npy", npy_f32(&values[..7], 1));
    sandbox.write("b.npy", npy_f32(&values[7..], 1));
    sandbox.write("meta.jsonl", (0..rows).map(|row| format!("{{\"n\": {row}}}\n")).collect::<String>());
    let built = Contents::built(&sandbox, "a.npy b.npy --fields meta.jsonl");
    assert!(
        built.vectors.concat() == values
            && built.field("n") == (0..rows).map(Value::from).collect::<Vec<_>>()
    );
}

#[test]
fn add_keeps_to_the_fields_of_the_index() {
    let sandbox = with_vectors();
    sandbox.run(&format!("build {PARQUET} -o x.ann --columns title,year"));
    sandbox.write("more.csv", "id,vector,title,new\n7,\"[1,2]\",1984,true\n");
    sandbox.run("add x.ann more.csv");
    let added = Contents::of(&sandbox, "x.ann");
    assert_eq!(added.ids[0], "7");
    assert_eq!(
        ["title", "year", "new"].map(|name| added.field(name)[0].clone()),
        ["1984".into(), Value::Null, true.into()]
    );
    sandbox.write("bad.jsonl", r#"{"id": "e", "vector": [1, 2], "year": "soon"}"#);
    sandbox.refuses("add x.ann bad.jsonl", "bad.jsonl: line 1");
}

#[test]
fn columns_of_numbers_are_vectors_only_where_that_is_plain() {
    let sandbox = Sandbox::new();
    for (header, vector) in
        [("x,y,z,w,v", &[1.0, 2.0, 3.0, 4.0, 5.0][..]), ("year,e2,e1,e3,label", &[3.0, 2.0, 4.0])]
    {
        sandbox.write("in.csv", format!("{header}\n1,2,3,4,5\n"));
        assert_eq!(Contents::built(&sandbox, "in.csv").vectors, [vector]);
    }
    for header in ["x,y,z,w,label", "a1,a2,b1,b2,b3", "x,y,z,score1,score2"] {
        sandbox.write("in.csv", format!("{header}\n1,2,3,4,5\n"));
        sandbox.refuses("build in.csv -o x.ann", "make up the vectors; name them, as in --vector-column");
    }
}
