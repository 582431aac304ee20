//! Finding where JSON values end, without parsing them.

use memchr::memchr2;

/// The most lists and objects that may lie within each other in one record.
pub const MAX_DEPTH: usize = 64;

pub enum End {
    At(usize),
    /// The text stops within the value.
    Missing,
    TooDeep,
}

fn is_structural(byte: u8) -> bool {
    (byte == b'"') | (byte | 0x20 == b'{') | (byte | 0x20 == b'}')
}

/// The next quote or bracket.
fn next_structural(text: &[u8], mut at: usize) -> Option<usize> {
    // Without an early exit the test of a group compiles to a few vector instructions.
    let is_plain = |group: &&[u8; 32]| !group.iter().fold(false, |any, &byte| any | is_structural(byte));
    at += text[at..].as_chunks().0.iter().take_while(is_plain).count() * 32;
    Some(at + text[at..].iter().position(|&byte| is_structural(byte))?)
}

/// The offset after the string whose opening quote is at `at`.
fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += 1;
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 1;
    }
}

/// The end of the list or object with which `text` begins.
pub fn record_end(text: &[u8]) -> End {
    let (mut at, mut depth) = (1, 1);
    while let Some(found) = next_structural(text, at) {
        at = found + 1;
        match text[found] {
            b'"' => match string_end(text, found) {
                Some(end) => at = end,
                None => break,
            },
            b'[' | b'{' if depth == MAX_DEPTH => return End::TooDeep,
            b'[' | b'{' => depth += 1,
            _ if depth == 1 => return End::At(at),
            _ => depth -= 1,
        }
    }
    End::Missing
}

/// The length of the space and commas with which `text` begins.
pub fn gap(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count()
}

/// The length of the whole records with which `text` begins. A fault is included, for the parser to report.
pub fn cut_records(text: &[u8]) -> usize {
    let mut whole = 0;
    loop {
        let start = whole + gap(&text[whole..]);
        match &text[start..] {
            [] => return whole,
            [b']', rest @ ..] if rest.trim_ascii().is_empty() => return whole,
            rest @ [b'[' | b'{', ..] => match record_end(rest) {
                End::At(length) => whole = start + length,
                End::Missing => return whole,
                End::TooDeep => return text.len(),
            },
            _ => return text.len(),
        }
    }
}

/// The record with numbers of the same length in place of Python's NaN and Infinity, which JSON lacks.
pub fn without_python_constants(record: &[u8]) -> Vec<u8> {
    const SPELLINGS: [(&[u8], &[u8]); 2] = [(b"NaN", b"0.0"), (b"Infinity", b"1e999999")];
    let (mut text, mut at) = (record.to_vec(), 0);
    while let Some(found) = memchr::memchr3(b'"', b'N', b'I', &text[at..]).map(|found| at + found) {
        at = if text[found] == b'"' { string_end(&text, found).unwrap_or(text.len()) } else { found + 1 };
        if let Some((_, json)) = SPELLINGS.iter().find(|(python, _)| text[found..].starts_with(python)) {
            text[found..][..json.len()].copy_from_slice(json);
        }
    }
    text
}
