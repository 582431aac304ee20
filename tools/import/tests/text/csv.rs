//! The layouts of CSV, and the ways in which people save them.

use super::*;

const VECTORS: [[f32; 3]; 3] = [[0.5, -1.25, 2.0], [0.25, 3.5, -4.5], [7.5, 0.125, 1.5]];
const BARE: &str = "0.5,-1.25,2.0\n0.25,3.5,-4.5\n7.5,0.125,1.5\n";
const SPREAD: &str =
    "id,title,price,d0,d1,d2\n7,Café,1.5,0.5,-1.25,2.0\n8,b c,,0.25,3.5,-4.5\n9,,12.25,7.5,0.125,1.5\n";
const LISTED: &str = "id,title,price,vector\n7,Café,1.5,\"[0.5, -1.25, 2.0]\"\n8,b c,,\"[0.25, 3.5, -4.5]\"\n\
                      9,,12.25,\"[7.5, 0.125, 1.5]\"\n";

fn bare() -> Contents {
    Contents { vectors: VECTORS.map(Vec::from).into(), ..Contents::default() }
}

fn full() -> Contents {
    let fields = vec![
        field("title", [Some("Café"), Some("b c"), None]),
        field("price", [Some(1.5), None, Some(12.25)]),
    ];
    Contents { ids: ids([7, 8, 9]), fields, ..bare() }
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| change(number, line) + "\n").collect()
}

/// Changes the commas between cells, and not those within lists.
fn separated(text: &str, separator: &str) -> String {
    text.replace(", ", "\0").replace(',', separator).replace('\0', ", ")
}

#[test]
fn a_table_as_people_save_it_is_the_same_as_a_clean_one() {
    for (clean, expected) in [(BARE, bare()), (SPREAD, full()), (LISTED, full())] {
        let empty_row = ",".repeat(clean.lines().next().unwrap().matches(',').count());
        let mut variants: Vec<String> =
            [";", "\t", "|", " , ", ", "].map(|separator| separated(clean, separator)).into();
        variants.extend([
            separated(clean, "\t").replace('"', ""),
            format!("sep=;\n{}", separated(clean, ";")),
            each_line(clean, |number, line| if number == 0 { line.to_uppercase() } else { line.to_owned() }),
            each_line(clean, |_, line| format!("{line},")),
            each_line(clean, |number, line| format!("{line}{}", if number > 0 { ",," } else { "" })),
            each_line(clean, |_, line| format!("{line}\n{empty_row}")),
            each_line(clean, |_, line| format!("\"{}\"", separated(&line.replace('"', ""), "\",\""))),
            format!("My vectors\n\n{clean}"),
            format!("My vectors{empty_row}\n{empty_row}\n{clean}"),
            format!("# made: 2024-03-01\n# by: a, b\n{clean}"),
        ]);
        if clean != BARE {
            variants.push(format!("Vectors, of books, in March, 2024, for search, by us, again\n{clean}"));
            variants.push(format!("Rows,3\n{clean}"));
            variants.push(each_line(clean, |_, line| format!(",{line}")));
        }
        if clean != LISTED {
            variants.extend([";", "\t"].map(|separator| separated(clean, separator).replace('.', ",")));
        }
        for bytes in variants.into_iter().map(String::into_bytes).chain(as_saved(clean)) {
            assert_eq!(read(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
        }
    }
    assert_says(
        &read_with(format!("My vectors\n{SPREAD}"), &Options::default()).notes,
        &["line 1", "My vectors", "title"],
    );
}

#[test]
fn a_list_is_read_as_any_program_prints_it() {
    for list in [
        "[1, 2.5, -3]",
        "[ 1.   2.5\n -3. ]",
        "[1.0e+00 2.5e+00 -3.0e+00]",
        "{1,2.5,-3}",
        "(1, 2.5, -3)",
        "1 2.5 -3",
        "1,2.5,-3",
        "[[1, 2.5, -3]]",
        "array([ 1. ,  2.5, -3. ], dtype=float32)",
        "[np.float32(1.0), np.float32(2.5), np.float32(-3.0)]",
    ] {
        let contents = read(format!("id,year,emb\n1,2020,\"{list}\"\n2,2021,\"{list}\"\n"));
        assert_eq!(contents.vectors, [[1.0, 2.5, -3.0]; 2], "{list}");
        assert_eq!(contents.fields, [field("year", [2020, 2021])], "{list}");
        assert_eq!(
            read_with(format!("\"{list}\"\n"), &as_format(Format::Csv)).contents.vectors,
            [[1.0, 2.5, -3.0]]
        );
    }
}

#[test]
fn text_with_numbers_in_it_is_not_taken_for_the_vectors() {
    let contents = read("phone,place,d0,d1,d2\n+49 30 1234 567,52.5 13.4,1,2,3\n");
    assert_eq!(contents.vectors, [[1.0, 2.0, 3.0]]);
    assert_eq!(contents.fields, [field("phone", ["+49 30 1234 567"]), field("place", ["52.5 13.4"])]);
}

#[test]
fn numbers_with_spaces_are_a_matrix() {
    assert_eq!(read(BARE.replace(',', " ")), bare());
    assert_eq!(
        read(format!("# x y z\n{}", each_line(BARE, |_, line| format!("  {} ", line.replace(',', "   "))))),
        bare()
    );
    assert_eq!(read("1 2\n3 4\n").vectors, [[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(read("0.5\n1.5\n").vectors, [[0.5], [1.5]]);
}

#[test]
fn without_a_header_leading_words_are_ids_and_other_words_are_fields() {
    let contents = read("a,1,2,cat\nb,3,4,cat\n");
    assert_eq!(contents.vectors, [[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!((contents.ids, contents.fields), (ids(["a", "b"]), vec![field("column_3", ["cat", "cat"])]));
}

#[test]
fn what_can_be_read_in_two_ways_is_refused_with_the_option_that_settles_it() {
    let with_header = |header| Options { header: Some(header), ..Options::default() };
    for numbers in ["0,1,2", "1,2,3", "400,450,500"] {
        assert_refused(
            format!("{numbers}\n{BARE}"),
            &["line 1", "header of numbers", "--header", "--no-header"],
        );
    }
    assert_eq!(read_with(format!("0,1,2\n{BARE}"), &with_header(true)).contents, bare());
    assert_eq!(read_with(format!("0,1,2\n{BARE}"), &with_header(false)).contents.vectors.len(), 4);
    assert_eq!(read("1,2,3\n4,5,6\n").vectors.len(), 2);

    let numbered = each_line(BARE, |number, line| format!("{number},{line}"));
    let by_place = Options { id_column: Some("@0".into()), ..Options::default() };
    for header in [",0,1,2\n", "\"\",\"V1\",\"V2\",\"V3\"\n", "V1,V2,V3\n", ""] {
        let text = format!("{header}{numbered}");
        assert_refused(&text, &["--id-column @0"]);
        assert_eq!(read_with(&text, &by_place).contents, Contents { ids: ids([0, 1, 2]), ..bare() });
    }
    assert_eq!(read(format!("id,0,1,2\n{numbered}")).ids, ids([0, 1, 2]));
    assert_eq!(read_with(format!(",0,1,2\n{numbered}"), &for_purpose(Purpose::Queries)).contents, bare());

    let labelled = each_line(BARE, |number, line| format!("{line},{number}"));
    assert_refused(&labelled, &["column @3", "--vector-column @0..@2"]);
    assert_refused(format!("x,y,z,year\n{labelled}"), &["year", "--vector-column"]);
    let by_range = Options { vector_column: Some("x..z".into()), ..Options::default() };
    let expected = Contents { fields: vec![field("year", [0, 1, 2])], ..bare() };
    assert_eq!(read_with(format!("x,y,z,year\n{labelled}"), &by_range).contents, expected);
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_column() {
    let listed = |list: &str| format!("id,vector\n1,\"[1,\n 2]\"\n\n2,\"{list}\"\n");
    for (list, cause) in [
        ("[0.1 0.2 ... 0.9]", "cut short with \"...\""),
        ("[0.1, 0.2...", "cut short with \"...\""),
        ("[1, 2", "no closing bracket"),
        ("[1, 2, 3]", "dimension 3, but that on line 2 has 2"),
        ("[1, nan]", "position 1 of the vector, the value is NaN"),
        ("[1e39, 1]", "overflows f32"),
        ("[1,,2]", "missing"),
        ("[1, 2x]", "\"2x\" is not a number"),
        ("[]", "empty"),
        ("", "missing"),
    ] {
        assert_refused(listed(list), &["line 5, column \"vector\"", cause]);
    }
    assert_refused("id,emb\n1,[0.1 ... 0.9]\n", &["line 2", "NumPy"]);
    assert_refused(SPREAD.replace("3.5", "x"), &["line 3, column \"d1\"", "not a number"]);
    assert_refused(SPREAD.replace("0.5,", ","), &["line 2, column \"d0\"", "missing"]);
    assert_refused(SPREAD.replace("8,", ","), &["line 3, column \"id\"", "missing"]);
    assert_refused(SPREAD.replace("b c", "b,c"), &["line 3", "7 cells", "header on line 1 has 6"]);
    assert_refused(SPREAD.replace(",1.5\n", "\n"), &["line 4", "5 cells"]);
    assert_refused(SPREAD.replace("b c", "\"b c"), &["line 3, column @1", "never closed"]);
    assert_refused(SPREAD.replace("Café", "\"a").replace("b c", "\"b"), &["line 2, column @1", "quote"]);
    assert_refused(b"title,d0,d1\nCaf\xe9,1,2\n", &["line 2, column \"title\"", "UTF-8"]);
    assert_refused(format!("{SPREAD}Total,,13.75,8.25,2.375,-1\n,,\n"), &["line 5", "totals", "--id-kind"]);
    assert_refused("a,[1,2,3,4]\n", &["line 1", "no quotes"]);
    assert_refused("d0;d1\n0,5;1,25\n1.234;0,5\n", &["line 3", "thousands"]);
}

#[test]
fn a_bad_first_row_is_not_passed_over_as_a_header_or_a_title() {
    for first in ["0.5,x,2.0", "1,x,3", "0.5,,", "0.5", "NA,NA,NA", "nan,1,2"] {
        assert_refused(format!("{first}\n{BARE}"), &["line 1"]);
    }
    assert_refused("a,NA,NA\nb,0.5,1.5\nc,2.5,3.5\n", &["line 1", "NA"]);
    assert_refused("a,\"[1, x]\"\nb,\"[1, 2]\"\n", &["line 1", "not a number"]);
    assert_refused(LISTED.replace("7,Café,1.5,\"[0.5, -1.25, 2.0]\"", "a,b,c,d"), &["line 2"]);
}

#[test]
fn quoted_text_is_kept_to_the_letter() {
    let text = "title\tvector\n\" a\t\"\"b\"\"\r\n\" \t[1]\n\"Hi\" she said\t[2]\n 5\" disk \t[3]\n";
    assert_eq!(read(text).fields, [field("title", [" a\t\"b\"\r\n", "\"Hi\" she said", "5\" disk"])]);
}

#[test]
fn empty_rows_of_fields_are_nulls_as_far_as_the_vectors_need_them() {
    let years = |text: &str, companion_rows| {
        let options = Options { companion_rows, format: Some(Format::Csv), ..for_purpose(Purpose::Fields) };
        read_with(text, &options).contents.fields.remove(0).2
    };
    for text in ["year,lang\n1,en\n,\n2,de\n,\n,\n", "year\n1\n\n2\n\n\n", "year\n1\n\"\"\n2\n\"\"\n\"\"\n"] {
        assert_eq!(years(text, Some(2)), [1, 2].map(Value::from));
        assert_eq!(years(text, None), [Some(1), None, Some(2)].map(Value::from));
        assert_eq!(years(text, Some(4)), [Some(1), None, Some(2), None].map(Value::from));
    }
    assert_eq!(years("Books,,\n\nyear,lang,title\n1,,\n2,de,a\n", None), [1, 2].map(Value::from));
}

#[test]
fn a_header_of_rising_numbers_is_not_taken_for_a_vector() {
    let rows = "5,0,3,9,1,1,0,4\n0,0,3,9,1,7,0,4\n";
    for header in ["1,2,3,4,5,6,7,8", "400.5,401,401.5,402,402.5,403,403.5,404"] {
        let text = format!("{header}\n{rows}");
        assert_refused(&text, &["line 1", "header of numbers", "--no-header"]);
        let options =
            Options { header: Some(true), vector_column: Some("@0..@7".into()), ..Options::default() };
        assert_eq!(read_with(&text, &options).contents, read(rows));
    }
    assert_eq!(read("1,2,3,4,5,6,7,8\n2,3,4,5,6,7,8,9\n").vectors.len(), 2);
}

#[test]
fn ids_and_years_are_not_taken_for_dimensions() {
    let text = "17,2020,0.5,0.25\n4,1999,0.75,0.125\n";
    assert_refused(text, &["column @0", "--vector-column @2..@3"]);
    assert_refused("0.5,0.25,17,2020\n0.75,0.125,4,1999\n", &["column @2", "--vector-column @0..@1"]);
    let options =
        Options { id_column: Some("@0".into()), vector_column: Some("@2..@3".into()), ..Options::default() };
    let (vectors, fields) = (vec![vec![0.5, 0.25], vec![0.75, 0.125]], vec![field("column_1", [2020, 1999])]);
    assert_eq!(
        read_with(text, &options).contents,
        Contents { vectors, ids: ids([17, 4]), fields, sparse: Vec::new() }
    );

    let spaced_ids: String = (0..8).map(|row| format!("{},{},9\n", 1000 + 7 * row, row % 3)).collect();
    assert_refused(spaced_ids, &["--id-column @0"]);
    assert_refused("doc_id,r,g,b\n17,1,2,3\n", &["doc_id", "--vector-column"]);
}

#[test]
fn a_prefix_gives_numbered_columns_the_order_of_their_numbers() {
    let options = Options { vector_column: Some("d*".into()), ..Options::default() };
    assert_eq!(read_with("d0,d10,d2\n0,10,2\n", &options).contents.vectors, [[0.0, 2.0, 10.0]]);
}

#[test]
fn decimal_commas_do_not_double_a_list() {
    for list in ["[0,5 1,25]", "[0,5; 1,25]", "[2 1,25]"] {
        assert_refused(format!("id;vector\n1;\"{list}\"\n"), &["line 2", "decimal points"]);
    }
}

#[test]
fn stray_quotes_swallow_no_rows() {
    let text = "title\td0\td1\n\"Weird Al\t1\t2\nb\t3\t4\nvinyl 12\"\t5\t6\nc\t7\t8\n";
    as_saved(text)[..4]
        .iter()
        .for_each(|bytes| assert_refused(bytes, &["line 2", "swallow", "written twice"]));
    assert_eq!(read("d0,d1,note\n1,2,\"a\n3,4\"\n").fields, [field("note", ["a\n3,4"])]);
}
