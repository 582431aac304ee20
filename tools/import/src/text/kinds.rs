//! What each cell looks like, and the type that suits all cells of a column.

use annfile::{FieldType, IdKind, Timestamp};

use super::{excerpt, lists};

/// Every integer up to this is exact as a float.
pub const EXACT_IN_FLOAT: u64 = 1 << 53;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An integer from 0 that is exact as a float.
    Natural,
    Negative,
    /// An i64 too large for that.
    Long,
    LongNegative,
    /// A u64 beyond i64, which only an id can be.
    Unsigned,
    /// `12.0`, as pandas writes the integers of a column with gaps.
    WholeFloat,
    Float,
    /// `1.234`, whose point separates thousands where the decimal mark is a comma.
    PointGrouped,
    /// `12,5`.
    CommaFloat,
    /// `1,234`, whose comma may be a decimal mark or separate thousands.
    CommaGrouped,
    /// `inf`, which is a number among numbers and else a word.
    Infinite,
    /// `NA` and the like, which are null in all columns but those of text.
    Missing,
    Boolean,
    Timestamp,
    List,
    /// `3,7` as the labels of svmlight, beside which a single one is a list too.
    Labels,
    /// A JSON string that spells a number.
    QuotedNumber,
    /// JSON that no type of field holds.
    Json,
    Text,
}

/// What a file shows of its decimal mark.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum DecimalMark {
    #[default]
    Point,
    /// Semicolons separate the cells, as they do where numbers have commas.
    Either,
    /// The vectors are written with commas.
    Comma,
}

pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 9] = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\N"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether a cell or a string is read as a timestamp, unless its column has another type.
pub fn is_timestamp(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-') && text.parse::<Timestamp>().is_ok()
}

impl Kind {
    /// The kind of a cell of CSV, which is not empty.
    pub fn of_cell(text: &str) -> Kind {
        let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match Kind::of_number(text) {
            Some(kind) => kind,
            None if is_missing(text) => Kind::Missing,
            None if is_any(&["inf", "-inf", "infinity", "-infinity"]) => Kind::Infinite,
            None if is_any(&["true", "false"]) => Kind::Boolean,
            None if is_timestamp(text) => Kind::Timestamp,
            None if lists::quoted_items(text).is_some() => Kind::List,
            None => Kind::Text,
        }
    }

    /// None for all that would not survive as a number, such as `007`, `+49` and integers beyond 64 bits.
    pub fn of_number(text: &str) -> Option<Kind> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_negative = unsigned.len() < text.len();
        let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
        if whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        if rest.is_empty() {
            return Kind::of_integer(whole.parse().ok()?, is_negative);
        }
        let (mark, decimals) =
            rest.split_at_checked(1).filter(|_| !whole.is_empty() || rest.starts_with('.'))?;
        let is_grouped = (1..=3).contains(&whole.len())
            && whole != "0"
            && decimals.len() == 3
            && decimals.bytes().all(|byte| byte.is_ascii_digit());
        let is_finite = |text: &str| fast_float2::parse(text).is_ok_and(f64::is_finite);
        let is_whole = || {
            decimals.bytes().all(|byte| byte == b'0') && whole.parse().is_ok_and(|n: u64| n < EXACT_IN_FLOAT)
        };
        match mark {
            "," if is_grouped => Some(Kind::CommaGrouped),
            "," if !decimals.is_empty() && is_finite(&text.replacen(',', ".", 1)) => Some(Kind::CommaFloat),
            "." if is_grouped => Some(Kind::PointGrouped),
            "." if !is_negative && !decimals.is_empty() && is_whole() => Some(Kind::WholeFloat),
            _ => is_finite(text).then_some(Kind::Float),
        }
    }

    fn of_integer(size: u64, is_negative: bool) -> Option<Kind> {
        Some(match (size <= EXACT_IN_FLOAT, is_negative) {
            (true, false) => Kind::Natural,
            (true, true) => Kind::Negative,
            (false, false) if i64::try_from(size).is_ok() => Kind::Long,
            (false, false) => Kind::Unsigned,
            (false, true) if size <= i64::MIN.unsigned_abs() => Kind::LongNegative,
            (false, true) => return None,
        })
    }
}

const INTEGERS: &[Kind] = &[Kind::Natural, Kind::Negative, Kind::Long, Kind::LongNegative];
const NUMBER_IDS: &[Kind] = &[Kind::Natural, Kind::Long, Kind::Unsigned, Kind::WholeFloat];
const ANY_FLOATS: &[Kind] = &[Kind::Natural, Kind::Negative, Kind::Infinite];
const POINT_FLOATS: &[Kind] = &[Kind::WholeFloat, Kind::Float, Kind::PointGrouped];
const COMMA_FLOATS: &[Kind] = &[Kind::CommaFloat, Kind::CommaGrouped];

#[derive(Clone)]
struct Example {
    kind: Kind,
    /// The cells of this kind.
    count: u64,
    line: u64,
    excerpt: String,
}

/// The first cell of each kind in a column, in the order of the file.
#[derive(Clone, Default)]
pub struct Tally(Vec<Example>);

impl Tally {
    pub fn add(&mut self, kind: Kind, line: u64, text: &str) {
        match self.0.iter_mut().find(|example| example.kind == kind) {
            Some(example) => example.count += 1,
            None => self.0.push(Example { kind, count: 1, line, excerpt: excerpt(text.as_bytes()) }),
        }
    }

    /// Takes in the tally of later rows.
    pub fn merge(&mut self, later: Tally) {
        for example in later.0 {
            match self.0.iter_mut().find(|earlier| earlier.kind == example.kind) {
                Some(earlier) => earlier.count += example.count,
                None => self.0.push(example),
            }
        }
    }

    /// Whether half of the cells or more are of such kinds.
    fn mostly(&self, wanted: impl Fn(Kind) -> bool) -> bool {
        let count = |is_wanted| -> u64 {
            self.0
                .iter()
                .filter(|example| wanted(example.kind) == is_wanted)
                .map(|example| example.count)
                .sum()
        };
        count(true) >= count(false)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.0.iter().any(|example| example.kind == kind)
    }

    /// The decimal mark of this column, in a file that has the given one.
    pub fn decimal_mark(&self, file: DecimalMark) -> DecimalMark {
        if self.has(Kind::CommaFloat) { DecimalMark::Comma } else { file }
    }

    /// None if there are only nulls.
    pub fn field_type(&self, mark: DecimalMark) -> Option<FieldType> {
        let only = |groups: &[&[Kind]]| {
            let mut kinds = self.0.iter().map(|example| example.kind).filter(|&kind| kind != Kind::Missing);
            kinds.all(|kind| groups.iter().any(|group| group.contains(&kind)))
        };
        let has_commas = mark != DecimalMark::Point && self.decimal_mark(mark) == DecimalMark::Comma;
        let may_be_grouped =
            mark == DecimalMark::Comma && self.has(Kind::PointGrouped) && !self.has(Kind::Float);
        self.0.first()?;
        Some(match () {
            () if self.has(Kind::Labels) => FieldType::List,
            () if only(&[&[Kind::Infinite]]) => FieldType::Text,
            () if only(&[INTEGERS]) => FieldType::Integer,
            () if only(&[ANY_FLOATS, POINT_FLOATS]) && !may_be_grouped => FieldType::Float,
            () if only(&[ANY_FLOATS, COMMA_FLOATS]) && has_commas => FieldType::Float,
            () if only(&[&[Kind::Boolean]]) => FieldType::Boolean,
            () if only(&[&[Kind::Timestamp]]) => FieldType::Timestamp,
            () if only(&[&[Kind::List]]) => FieldType::List,
            () => FieldType::Text,
        })
    }

    pub fn id_kind(&self) -> IdKind {
        if self.0.iter().all(|example| NUMBER_IDS.contains(&example.kind)) {
            IdKind::Number
        } else {
            IdKind::Text
        }
    }

    /// Where most ids look like numbers, the cell that makes them text.
    pub fn why_text_ids(&self) -> Option<String> {
        let other = self.0.iter().find(|example| !NUMBER_IDS.contains(&example.kind))?;
        self.mostly(|kind| !matches!(kind, Kind::Text | Kind::Timestamp | Kind::QuotedNumber))
            .then(|| other.cite())
    }

    /// Where most cells of a column of text look like something else, those that show why it is text.
    pub fn why_text(&self) -> Option<String> {
        let is_typed = |kind| !matches!(kind, Kind::Text | Kind::Missing | Kind::Infinite);
        let usual =
            self.0.iter().filter(|example| is_typed(example.kind)).max_by_key(|example| example.count)?;
        let others =
            self.0.iter().filter(|example| example.kind != usual.kind && example.kind != Kind::Missing);
        let odd = others.min_by_key(|example| (example.kind != Kind::Text, example.count));
        let cells = odd.map_or_else(|| usual.cite(), |odd| format!("{} but {}", usual.cite(), odd.cite()));
        self.mostly(|kind| kind != Kind::Text).then_some(cells)
    }

    /// The first cell that is a word for a missing value.
    pub fn missing_word(&self) -> Option<String> {
        self.0.iter().find(|example| example.kind == Kind::Missing).map(Example::cite)
    }

    /// The first cell, if the column is text that begins with what may be a date in another order.
    pub fn other_date(&self) -> Option<String> {
        let first = self.0.first().filter(|example| example.kind == Kind::Text)?;
        let parts: Vec<&str> = first.excerpt.trim_matches('"').split(['/', '.', '-', ' ']).take(3).collect();
        let is_digits =
            |part: &str, lengths: &[usize]| lengths.contains(&part.len()) && part.parse::<u16>().is_ok();
        let &[start, month, end] = parts.as_slice() else { return None };
        let has_year = [(start, end), (end, start)]
            .iter()
            .any(|(year, day)| is_digits(year, &[4]) && is_digits(day, &[1, 2]));
        (has_year && (1..=3).contains(&month.len())).then(|| first.cite())
    }
}

impl Example {
    fn cite(&self) -> String {
        let string = if self.kind == Kind::QuotedNumber { "the string " } else { "" };
        format!("line {} holds {string}{}", self.line, self.excerpt)
    }
}
