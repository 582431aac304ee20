//! Lists of text in one cell, as JSON, Python, NumPy and Postgres write them.

use std::str::Chars;

/// The items of `["a", "b"]`, `['a', 'b']` or `['a' 'b']`: the forms that ordinary text does not take.
pub fn quoted_items(text: &str) -> Option<Vec<String>> {
    let mut rest = text.strip_prefix('[')?.strip_suffix(']')?;
    if let Ok(items) = serde_json::from_str(text) {
        return Some(items);
    }
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start();
        if rest.is_empty() {
            return Some(items);
        }
        let (item, after) = quoted(rest)?;
        items.push(item);
        rest = after.trim_start().strip_prefix(',').unwrap_or(after);
    }
}

/// The items of a cell that is known to be a list. It may also be `[a, b]`, `{a,"b c"}` or `a, b`.
pub fn items(text: &str) -> Vec<String> {
    if let Some(items) = quoted_items(text) {
        return items;
    }
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let mut rest = inside('[', ']').or_else(|| inside('{', '}')).unwrap_or(text).trim();
    let (mut items, mut quotes_close) = (Vec::new(), true);
    while !rest.is_empty() {
        let opens = quotes_close && rest.starts_with(['"', '\'']);
        let closed = opens.then(|| quoted(rest)).flatten();
        // Looking for the end of each of many open quotes would take quadratic time.
        quotes_close &= !opens || closed.is_some();
        let (mut item, after) = closed.unwrap_or((String::new(), rest));
        let (bare, after) = after.split_once(',').unwrap_or((after, ""));
        item.push_str(bare.trim_end());
        items.push(item);
        rest = after.trim_start();
    }
    items
}

/// The string in quotes with which `text` begins, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let quote = letters.next().filter(|letter| matches!(letter, '"' | '\''))?;
    let mut item = String::new();
    loop {
        match letters.next()? {
            '\\' => item.push(escaped(&mut letters)?),
            letter if letter == quote => return Some((item, letters.as_str())),
            letter => item.push(letter),
        }
    }
}

/// What the letters after a backslash stand for in Python.
fn escaped(letters: &mut Chars) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        letter => return Some(letter).filter(|letter| matches!(letter, '\\' | '"' | '\'')),
    };
    let (code, rest) = letters.as_str().split_at_checked(digits)?;
    *letters = rest.chars();
    char::from_u32(u32::from_str_radix(code, 16).ok()?)
}
