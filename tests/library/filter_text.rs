//! A filter's text as someone who knows SQL would write it, and the errors for what it cannot mean.

use crate::bad_input::assert_invalid;
use crate::case::Folder;
use crate::fields::built;
use crate::filters::selected;
use annfile::FieldType::{Boolean, Integer, List, Text, Timestamp};
use annfile::{Column, Error, Filter, Index, MAX_FILTER_BYTES, Value, field};

fn films() -> Index {
    let dates = ["2020-01-01", "2020-01-01T00:00:01Z", "2021-06-01"]
        .map(|date| date.parse::<annfile::Timestamp>().ok());
    let columns = [
        Column::new("year", Integer, [Some(1999), Some(2020), None]),
        Column::new("last year", Integer, [2005, 2021, 2030]),
        Column::new("Title", Text, ["It's", "50%_off", "it"]),
        Column::new("date", Timestamp, dates),
        Column::new("in", Boolean, [Some(true), Some(false), None]),
        Column::new("meta.tags", List, [Some(vec!["a", "b"]), Some(vec![]), None]),
    ];
    built(&Folder::new(), &columns)
}

fn error_of(index: &Index, text: &str) -> Error {
    Filter::parse(text).and_then(|filter| index.select(&filter)).expect_err(text)
}

#[test]
fn familiar_sql_means_what_it_does_there() {
    let index = films();
    for (text, expected) in [
        ("year>=2e3", &[1][..]),
        ("year > -.5 AND year < +1999.5", &[0]),
        ("year = 1999 OR year = 2020 AND title = 'it'", &[0]),
        ("NOT year = 1999 AND title != 'it'", &[1]),
        ("year = NULL OR year != NULL", &[]),
        ("year NOT IN (1999, NULL)", &[]),
        ("year NOT IN ()", &[0, 1, 2]),
        ("year BETWEEN 2020 AND 1999", &[]),
        ("2003 BETWEEN year AND \"last year\"", &[0]),
        ("2031 NOT BETWEEN year AND `last year`", &[0, 1, 2]),
        ("1=1 AND year = 1999 OR 1 > 1.5", &[0]),
        ("NOT (NULL = 1) OR NULL NOT IN meta.tags", &[]),
        ("\"in\"", &[0]),
        ("NOT \"in\"", &[1]),
        ("\"in\" IS NOT TRUE", &[1, 2]),
        ("title = 'It''s'", &[0]),
        ("title LIKE 'it'", &[2]),
        ("title LIKE 'I%%'", &[0]),
        ("title NOT LIKE '%'", &[]),
        ("title LIKE '50!%!_%' ESCAPE '!'", &[1]),
        ("title STARTS WITH '50%_'", &[1]),
        ("date = '2020-01-01'", &[0]),
        ("date > DATE '2020-01-01' AND date < '2021-06-01 01:00+01:00'", &[1]),
        ("'b' IN meta.tags", &[0]),
        ("'b' NOT IN meta.tags", &[1]),
    ] {
        assert_eq!(selected(&index, &text.parse().unwrap()), expected, "{text}");
    }
}

#[test]
fn parameters_are_values_and_never_text_of_the_filter() {
    let (index, titles) = (films(), Value::from(vec!["it", "It's"]));
    for (text, parameters, expected) in [
        ("title = ?", vec!["' OR TRUE OR title = '".into()], &[][..]),
        ("title != '?' AND year = ?", vec![1999.into()], &[0]),
        ("title IN ?", vec![titles.clone()], &[0, 2]),
        ("title NOT IN (?, ?)", vec![Value::List(vec![]), titles], &[1]),
        ("? IS NULL OR year = ?", vec![Value::Null, Value::Null], &[0, 1, 2]),
        ("? IS NULL OR year = ?", vec![2020.into(), 2020.into()], &[1]),
        ("? = 'all' OR year != ?", vec!["some".into(), f64::NAN.into()], &[]),
    ] {
        assert_eq!(selected(&index, &Filter::parse_with(text, &parameters).unwrap()), expected, "{text}");
    }
    assert_invalid(Filter::parse_with("year = ?", &[1.into(), 2.into()]), "1 of the parameters");
}

#[test]
fn an_error_names_its_cause_and_its_place() {
    let index = films();
    // The place is between « and ».
    for (marked, cause) in [
        ("«»", "expected a field or a value"),
        ("year > «»", "expected a field or a value"),
        ("(year > 1«»", "expected )"),
        ("year > 1«)»", "expected AND, OR or the end"),
        ("year > 1 «year» < 5", "expected AND, OR or the end"),
        ("year IN (1 «2»)", "expected , or )"),
        ("year IN (1,«)»", "expected a field or a value"),
        ("year IN «[»1]", "round brackets"),
        ("year BETWEEN 1 «OR» 2", "expected AND"),
        ("year IS «1»", "expected NULL, TRUE or FALSE"),
        ("year > 1 «&»& year < 5", "as words"),
        ("year «%» 2 = 0", "no arithmetic"),
        ("year = «?»", "no parameter"),
        ("year = «'1999'»", "a number, without quotes"),
        ("«WHERE» year > 1", "leave out the word WHERE"),
        ("«lower»(title) = 'it'", "no functions"),
        ("last «year» > 1", "a name with spaces goes in double quotes"),
        ("«in» = TRUE", "needs double quotes"),
        ("\"in\" = «1»", "TRUE or FALSE"),
        ("title = «\"It's\"»", "as in 'It''s'"),
        ("title = «it»", "as in 'it'"),
        ("title = «'»it", "never closed"),
        ("title = «‘»it’", "plain single quotes"),
        ("«'title'» = 'it'", "names go in double quotes"),
        ("«'title'» IN ('it')", "names go in double quotes"),
        ("«'title'» IS NULL", "names go in double quotes"),
        ("1 = «'1'»", "cannot be compared"),
        ("title «ILIKE» 'it%'", "letter case always counts"),
        ("title LIKE «'%it'»", "only a prefix"),
        ("title LIKE «'i_'»", "use STARTS WITH"),
        ("title LIKE «'i!'» ESCAPE '!'", "ends in the escape"),
        ("title LIKE 'i' ESCAPE «'!!'»", "one character"),
        ("«title» CONTAINS 'i'", "only a list has items"),
        ("«year» LIKE '1999'", "LIKE is only for text"),
        ("«year» LIKE '19%'", "only text has a prefix"),
        ("«meta.tags» = 'a'", "ask for an item"),
        ("date > «2020-01-01»", "dates go in single quotes"),
        ("date > «'1/2/2020'»", "is no timestamp"),
        ("date > «2020»", "a date or a time"),
        ("TRUE OR «yaer» > 1", "no field \"yaer\"; did you mean \"year\"?"),
        ("«TITEL» = 'é'", "did you mean \"Title\"?"),
        ("title = 'é' OR «ids» = 1", "did you mean \"id\"?"),
        ("«language» = 'en'", "the fields are \"year\", \"last year\", "),
    ] {
        let [start, end] = ["«", "»"].map(|mark| marked.find(mark).unwrap());
        let error = error_of(&index, &marked.replace(['«', '»'], ""));
        let Error::Filter { problem, bytes, .. } = &error else { panic!("{error}") };
        assert!(problem.contains(cause) && *bytes == Some(start..end - "«".len()), "{marked}: {error}");
    }
    let error = index.select(&field("yaer").gt(1)).unwrap_err();
    assert_eq!(error.to_string(), "bad filter: there is no field \"yaer\"; did you mean \"year\"?");
}

#[test]
fn carets_stand_under_the_place_in_any_text() {
    let index = films();
    let shown =
        |text: &str| Vec::from_iter(error_of(&index, text).to_string().lines().skip(1).map(String::from));
    assert_eq!(
        shown("title = '日本'\nOR\tyaer > 1"),
        ["  title = '日本' OR yaer > 1", "                    ^^^^"]
    );
    assert_eq!(shown("year >"), ["  year >", "        ^"]);
    let lines = shown(&format!("{0} OR yaer > 1 OR {0}", ["year = 1"; 1000].join(" OR ")));
    assert!(lines[0].len() < 120 && lines[0].starts_with("  ...") && lines[0].ends_with("..."), "{lines:?}");
    assert_eq!(lines[0].find("yaer"), lines[1].find("^^^^"));
    assert!(error_of(&index, &"é".repeat(100_000)).to_string().len() < 500);
}

#[test]
fn the_text_may_have_the_stated_size_and_no_more() {
    let text = " ".repeat(MAX_FILTER_BYTES - 4) + "TRUE";
    assert_eq!(selected(&films(), &text.parse().unwrap()), [0, 1, 2]);
    assert_invalid(Filter::parse(&(text + " ")), "at most 4194304");
}
