//! The values of vectors as text: one number, or a list in any of the ways that programs print one.

use anyhow::{Result, anyhow, bail, ensure};

use super::excerpt;

/// What may stand around and between the numbers of a list.
fn is_gap(byte: u8) -> bool {
    matches!(byte, b' ' | b',' | b'\n' | b'\r' | b'\t' | b';')
}

pub fn is_number(text: &[u8]) -> bool {
    fast_float2::parse::<f64, _>(text).is_ok()
}

/// The value with which `text` begins, and its length.
///
/// It is rounded by way of f64, so that text gives the same index as a binary file of the same doubles.
#[inline]
pub fn leading_value(text: &[u8]) -> Option<(f32, usize)> {
    let (number, length) = fast_float2::parse_partial::<f64, _>(text).ok()?;
    Some((number as f32, length)).filter(|(value, _)| value.is_finite())
}

#[inline]
pub fn value(text: &[u8]) -> Result<f32> {
    match leading_value(text) {
        Some((value, length)) if length == text.len() => Ok(value),
        _ => Err(bad_value(text)),
    }
}

#[cold]
fn bad_value(text: &[u8]) -> anyhow::Error {
    match fast_float2::parse::<f64, _>(text) {
        Ok(number) if number.is_finite() => anyhow!("{number:e} overflows f32"),
        Ok(_) => anyhow!("the value is NaN or infinite"),
        Err(_) if text.is_empty() => anyhow!("the value is missing"),
        Err(_) if text == b"..." => anyhow!(
            "the list is cut short with \"...\", as NumPy and pandas print long arrays, so the file lacks most \
             of its values; save it again after .tolist(), or as Parquet"
        ),
        Err(_) => anyhow!("{} is not a number", excerpt(text)),
    }
}

/// What is inside a call such as `array([1, 2], dtype=float32)` or `np.float32(1)`.
fn argument(text: &[u8]) -> Option<&[u8]> {
    let name = text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'.').count();
    let inside = text[name..].strip_prefix(b"(")?.strip_suffix(b")").filter(|_| name > 0)?;
    Some(memchr::memrchr(b']', inside).map_or(inside, |end| &inside[..=end]))
}

fn inside_brackets(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'[', inside @ .., b']'] | [b'{', inside @ .., b'}'] | [b'(', inside @ .., b')'] => {
            Some(inside.trim_ascii())
        }
        _ => None,
    }
}

/// The items of a list, and whether they stood in brackets. A matrix of one row counts as that row.
fn items(list: &[u8]) -> (&[u8], bool) {
    let list = list.trim_ascii();
    match inside_brackets(argument(list).unwrap_or(list)) {
        Some(inside) => (inside_brackets(inside).unwrap_or(inside), true),
        None => (list, false),
    }
}

fn bare_item(item: &[u8]) -> &[u8] {
    match item {
        [b'"', inside @ .., b'"'] | [b'\'', inside @ .., b'\''] => inside,
        _ => argument(item).unwrap_or(item),
    }
}

/// Whether this is meant as a list of numbers, though it may be cut short or hold NaN.
pub fn is_list(text: &[u8]) -> bool {
    let (items, has_brackets) = items(text);
    let mut items = items.split(|&byte| is_gap(byte)).filter(|item| !item.is_empty());
    let numbers = items.clone().filter(|item| is_number(argument(item).unwrap_or(item))).count();
    let is_numeric =
        |item: &[u8]| matches!(item, b"..." | b"null") || is_number(argument(item).unwrap_or(item));
    numbers >= if has_brackets { 1 } else { 2 } && items.all(is_numeric)
}

/// The dimension that the first row's list gives a file. If the list is bad, reading that row says why.
pub fn list_dimension(list: &[u8]) -> usize {
    push_list(list, &mut Vec::new()).unwrap_or(1).clamp(1, annfile::MAX_DIM)
}

/// Appends the values of a list, and returns their count.
pub fn push_list(list: &[u8], values: &mut Vec<f32>) -> Result<usize> {
    let (mut rest, has_brackets) = items(list);
    ensure!(has_brackets || !matches!(rest, b"" | b"null"), "the vector is missing");
    if !has_brackets && matches!(rest[0], b'[' | b'{' | b'(') {
        ensure!(!rest.ends_with(b"..."), bad_value(b"..."));
        bail!("the list {} has no closing bracket, so it may have been cut short", excerpt(rest));
    }
    let (start, mut commas, mut first_commas) = (values.len(), 1, 0);
    loop {
        while let [byte, after @ ..] = rest
            && is_gap(*byte)
        {
            commas += usize::from(*byte == b',');
            rest = after;
        }
        let count = values.len() - start;
        ensure!(commas <= 1, "at position {count} of the vector, the value is missing");
        if rest.is_empty() {
            return Ok(count);
        }
        if count == 1 {
            first_commas = commas;
        }
        ensure!(
            count == 0 || commas == first_commas,
            "only some values of the list {} have commas between them; save it with decimal points",
            excerpt(list)
        );
        let (number, length) = match leading_value(rest) {
            Some((number, length)) if rest.get(length).is_none_or(|&byte| is_gap(byte)) => (number, length),
            _ => {
                let length = rest.iter().position(|&byte| is_gap(byte)).unwrap_or(rest.len());
                let number = value(bare_item(&rest[..length]));
                (number.map_err(|cause| anyhow!("at position {count} of the vector, {cause}"))?, length)
            }
        };
        values.push(number);
        (rest, commas) = (&rest[length..], 0);
    }
}
