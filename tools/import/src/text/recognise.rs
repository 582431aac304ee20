//! Telling the text formats apart by their first bytes.

use std::io::Read;

use super::blocks::{Block, cut_lines, decoded};
use super::numbers::is_number;
use super::shapes::SAMPLE_ROWS;
use super::svmlight;
use super::words::{FASTTEXT_MAGIC, Header, split_numbers};
use crate::{Format, Source};

/// Binary formats have zeros in their headers, while a cell further down may hold anything.
const TEXT_TEST_BYTES: usize = 256;

/// The format that the first bytes show. It is asked where no binary format's magic number matches and
/// the extension is unknown or shared, such as .txt, .bin or .json.
pub fn recognise(source: &Source) -> Option<Format> {
    if source.head().starts_with(&FASTTEXT_MAGIC) {
        return Some(Format::Word2vecBinary);
    }
    let mut text = Vec::new();
    decoded(source.head()).read_to_end(&mut text).ok()?;
    if !source.is_all_in_head() {
        // The last line is not whole. If it is the only one, its last field is not.
        let whole = Some(cut_lines(&text)).filter(|&length| length > TEXT_TEST_BYTES);
        text.truncate(whole.or_else(|| memchr::memrchr(b' ', &text)).unwrap_or(text.len()));
    }
    let head = Block { text, first_line: 1, is_last: false };
    let lines: Vec<&[u8]> = head.lines().take(SAMPLE_ROWS).map(|line| line.text).collect();
    if let Some(format) =
        Header::parse(lines.first()?).and_then(|header| word2vec(header, &lines[1..], &head.text))
    {
        return Some(format);
    }
    let is_delimited = |line: &&[u8]| line.iter().any(|byte| b",;\t|".contains(byte));
    match () {
        () if has_control_bytes(&head.text[..head.text.len().min(TEXT_TEST_BYTES)]) => None,
        () if source.extension() == "json" || is_json(&head.text, lines[0]) => Some(Format::Json),
        () if svmlight::recognise(&head) => Some(Format::Svmlight),
        () if is_glove(&lines) => Some(Format::Glove),
        () if lines.iter().any(is_delimited) || lines.last().is_some_and(|line| ends_in_number(line)) => {
            Some(Format::Csv)
        }
        () => None,
    }
}

fn has_control_bytes(text: &[u8]) -> bool {
    text.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != 0x1b)
}

fn ends_in_number(line: &[u8]) -> bool {
    line.trim_ascii().rsplit(|&byte| byte == b' ').next().is_some_and(is_number)
}

/// None if the first line is not a header after all, but a row of two numbers.
fn word2vec(header: Header, lines: &[&[u8]], text: &[u8]) -> Option<Format> {
    let Some(first) = lines.first() else { return (header.rows != 1).then_some(Format::Word2vec) };
    let (word, count) = split_numbers(first, header.dim);
    let is_text = !has_control_bytes(text) && str::from_utf8(text).is_ok();
    match () {
        () if count == header.dim && count > 0 => Some(Format::Word2vec),
        () if !is_text => Some(Format::Word2vecBinary),
        () => (count > 1 || !is_number(word.trim_ascii()) && header.dim > 0).then_some(Format::Word2vec),
    }
}

fn is_json(text: &[u8], first_line: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [b'"' | b'}', ..]),
        // A bracket is also a word, but then only numbers follow it.
        [b'[', ..] => !matches!(split_numbers(first_line, usize::MAX), (word, 1..) if !word.contains(&b',')),
        _ => false,
    }
}

/// Whether the lines are words with numbers after them, and neither numbers alone nor cells with separators.
fn is_glove(lines: &[&[u8]]) -> bool {
    let entries: Vec<(&[u8], usize)> = lines.iter().map(|line| split_numbers(line, usize::MAX)).collect();
    let is_entry = |&&(word, count): &&(&[u8], usize)| {
        count > 0 && (word.len() == 1 || !word.iter().any(|byte| b",;\t".contains(byte)))
    };
    let are_tab_separated = lines.iter().all(|line| line.contains(&b'\t'));
    // NumPy writes its header after this sign, which is also a word.
    let is_remark = lines[0].starts_with(b"# ") && entries.get(1).is_none_or(|next| next.1 != entries[0].1);
    entries[0].1 > 0
        && !is_remark
        && !are_tab_separated
        && entries.iter().filter(is_entry).count() * 2 > entries.len()
        && entries.iter().any(|(word, _)| !word.trim_ascii().is_empty() && !is_number(word.trim_ascii()))
}
