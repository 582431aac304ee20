//! Splitting a filter's text into words, literals and signs.

use super::{Comparison, Constant, Place};
use crate::error::Result;
use crate::fields::Value;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) enum Token {
    /// A keyword or a name.
    Word(String),
    QuotedName(String),
    Constant(Constant),
    Comparison(Comparison),
    /// One of `(`, `)`, `,` and `?`.
    Sign(char),
    End,
}

/// Longer ones come before those that start them.
const COMPARISONS: [(&str, Comparison); 8] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<>", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

pub(super) struct Tokens {
    text: Arc<str>,
    position: usize,
}

impl Tokens {
    pub fn new(text: &str) -> Tokens {
        Tokens { text: text.into(), position: 0 }
    }

    pub fn next(&mut self) -> Result<(Token, Place)> {
        let rest = self.text[self.position..].trim_start();
        let start = self.text.len() - rest.len();
        let (token, bytes) = first_token(rest);
        let place = Place::new(&self.text, start..start + bytes);
        self.position = start + bytes;
        Ok((token.map_err(|problem| place.error(problem))?, place))
    }
}

/// The token with which `text` starts, or what is wrong with it, and its length.
fn first_token(text: &str) -> (Result<Token, &'static str>, usize) {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '.';
    let Some(first) = text.chars().next() else { return (Ok(Token::End), 0) };
    if let Some(&(sign, comparison)) = COMPARISONS.iter().find(|(sign, _)| text.starts_with(sign)) {
        return (Ok(Token::Comparison(comparison)), sign.len());
    }
    match first {
        '(' | ')' | ',' | '?' => (Ok(Token::Sign(first)), 1),
        '\'' | '"' | '`' => match unquoted(text, first) {
            Some((content, bytes)) if first == '\'' => {
                (Ok(Token::Constant(Constant::Value(content.into()))), bytes)
            }
            Some((content, bytes)) => (Ok(Token::QuotedName(content)), bytes),
            None => (Err("this quote is never closed; a quote within text is written twice"), 1),
        },
        '0'..='9' | '-' | '+' | '.' => {
            let bytes = text[1..]
                .find(|letter| !is_in_word(letter) && !"+-:".contains(letter))
                .map_or(text.len(), |end| end + 1);
            (number(&text[..bytes]).map(Token::Constant), bytes)
        }
        _ if is_in_word(first) => {
            let bytes = text.find(|letter| !is_in_word(letter)).unwrap_or(text.len());
            (Ok(Token::Word(text[..bytes].to_owned())), bytes)
        }
        '&' | '|' | '!' => (Err("write AND, OR and NOT as words"), 1),
        '*' | '/' | '%' => (Err("a filter has no arithmetic; a pattern goes in single quotes"), 1),
        '[' | ']' => (Err("a list of values goes in round brackets"), 1),
        '‘' | '’' | '“' | '”' => (Err("text goes in plain single quotes"), first.len_utf8()),
        _ => (Err("this character has no meaning here"), first.len_utf8()),
    }
}

/// What the quotes at the start of `text` hold, and their whole length.
fn unquoted(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut content, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest.split_once(quote)?;
        content.push_str(part);
        let Some(more) = after.strip_prefix(quote) else { return Some((content, text.len() - after.len())) };
        content.push(quote);
        rest = more;
    }
}

fn number(text: &str) -> Result<Constant, &'static str> {
    match (text.parse::<i128>(), text.parse::<f64>()) {
        (Ok(whole), _) => Ok(Constant::of_whole(whole)),
        (_, Ok(float)) if !float.is_nan() => Ok(Constant::Value(Value::Float(float))),
        _ => Err("this is no number; text and dates go in single quotes"),
    }
}
