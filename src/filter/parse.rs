//! The grammar of a filter's text. Each method reads one rule, from the current token on.

use super::like::like;
use super::tokens::{Token, Tokens};
use super::{
    Comparison, Constant, Literal, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, Name, Node, Parameter, Place,
    Predicate, between,
};
use crate::error::{Error, Result};
use crate::fields::{Timestamp, Value};

/// These are names only in quotes.
const RESERVED: [&str; 7] = ["and", "or", "not", "in", "is", "between", "like"];
const NO_NAME: &str = "expected a field; names go in double quotes or none";

pub(super) fn parse(text: &str, parameters: &[Parameter]) -> Result<Node> {
    if text.len() > MAX_FILTER_BYTES {
        return Err(Place::NONE
            .error(format!("it has {} bytes, and at most {MAX_FILTER_BYTES} are read", text.len())));
    }
    let mut tokens = Tokens::new(text);
    let (token, place) = tokens.next()?;
    let mut parser = Parser { tokens, token, place, parameters: parameters.iter(), depth: 0 };
    let node = parser.any()?;
    match (&parser.token, parser.parameters.len()) {
        (Token::End, 0) => Ok(node),
        (Token::End, spare) => {
            Err(parser.place.error(format!("{spare} of the parameters have no ? to stand for them")))
        }
        _ => Err(parser.place.error("expected AND, OR or the end")),
    }
}

struct Parser<'a> {
    tokens: Tokens,
    token: Token,
    place: Place,
    parameters: std::slice::Iter<'a, Parameter>,
    depth: usize,
}

enum Operand {
    Name(Name),
    Literal(Literal),
}

impl Parser<'_> {
    /// Returns the token that was current.
    fn advance(&mut self) -> Result<(Token, Place)> {
        let (token, place) = self.tokens.next()?;
        Ok((std::mem::replace(&mut self.token, token), std::mem::replace(&mut self.place, place)))
    }

    /// Passes over a keyword or a sign, if it is the current token.
    fn skip(&mut self, wanted: &str) -> Result<bool> {
        let is_there = match &self.token {
            Token::Word(word) => word.eq_ignore_ascii_case(wanted),
            Token::Sign(sign) => wanted.starts_with(*sign),
            _ => false,
        };
        if is_there { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.skip(wanted)? { Ok(()) } else { Err(self.place.error(format!("expected {wanted}"))) }
    }

    fn any(&mut self) -> Result<Node> {
        self.joined("OR", Node::Or, |parser| parser.joined("AND", Node::And, Parser::term))
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Node>) -> Node,
        part: fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut parts = vec![part(self)?];
        while self.skip(word)? {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn term(&mut self) -> Result<Node> {
        let opening = self.place.clone();
        Ok(if self.skip("NOT")? {
            !self.nested(&opening, Parser::term)?
        } else if self.skip("(")? {
            let inner = self.nested(&opening, Parser::any)?;
            self.expect(")").map(|()| inner)?
        } else {
            let is_quoted = matches!(self.token, Token::Constant(Constant::Value(Value::Text(_))));
            match self.operand()? {
                Operand::Name(name) => self.test_of_name(name)?,
                Operand::Literal(literal) => self.test_of_literal(literal, is_quoted)?,
            }
        })
    }

    fn nested(&mut self, opening: &Place, rule: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.depth == MAX_FILTER_DEPTH {
            return Err(opening.error(format!("it nests more than {MAX_FILTER_DEPTH} levels deep")));
        }
        self.depth += 1;
        rule(self).inspect(|_| self.depth -= 1)
    }

    fn operand(&mut self) -> Result<Operand> {
        let (token, place) = self.advance()?;
        let constant = match token {
            Token::Constant(constant) => constant,
            Token::Sign('?') => {
                let next =
                    self.parameters.next().ok_or_else(|| place.error("no parameter is left for this"))?;
                next.constant()
                    .ok_or_else(|| place.error("its parameter is a list, which only `IN ?` takes"))?
            }
            Token::QuotedName(text) => return Ok(Operand::Name(Name { text, place })),
            Token::Word(text) => match (text.to_ascii_lowercase().as_str(), &self.token) {
                ("null", _) => Constant::Value(Value::Null),
                (truth @ ("true" | "false"), _) => Constant::Value((truth == "true").into()),
                ("date" | "timestamp", Token::Constant(Constant::Value(Value::Text(time)))) => {
                    let time: Timestamp =
                        time.parse().map_err(|error| self.place.error(format!("{error}")))?;
                    self.advance().map(|_| Constant::Value(time.into()))?
                }
                (word, _) if RESERVED.contains(&word) => {
                    return Err(
                        place.error("expected a field or a value; a field of this name needs double quotes")
                    );
                }
                _ => return Ok(Operand::Name(Name { text, place })),
            },
            _ => return Err(place.error("expected a field or a value")),
        };
        Ok(Operand::Literal(Literal { constant, place }))
    }

    fn literal(&mut self) -> Result<Literal> {
        match self.operand()? {
            Operand::Literal(literal) => Ok(literal),
            Operand::Name(Name { text, place }) => {
                let text: String = text.chars().filter(|letter| !letter.is_control()).take(60).collect();
                let text = text.replace('\'', "''");
                Err(place.error(format!(
                    "expected a value, not a field; text goes in single quotes, as in '{text}'"
                )))
            }
        }
    }

    fn name(&mut self) -> Result<Name> {
        match self.operand()? {
            Operand::Name(name) => Ok(name),
            Operand::Literal(literal) => Err(literal.place.error(NO_NAME)),
        }
    }

    fn test_of_name(&mut self, name: Name) -> Result<Node> {
        if let Token::Comparison(comparison) = self.token {
            self.advance()?;
            return Ok(comparison.of(name, self.literal()?));
        } else if self.skip("IS")? {
            return self.negatable(|parser| parser.truth_test(name));
        }
        if self.ends_term() {
            return Ok(equals_truth(name, true));
        }
        self.negatable(|parser| {
            let predicate = if parser.skip("BETWEEN")? {
                let low = parser.literal()?;
                return Ok(between(name, low, parser.expect("AND").and_then(|()| parser.literal())?));
            } else if parser.skip("IN")? {
                Predicate::In(parser.list()?)
            } else if parser.skip("LIKE")? {
                let pattern = parser.literal()?;
                like(pattern, parser.skip("ESCAPE")?.then(|| parser.escape_character()).transpose()?)?
            } else if parser.skip("STARTS")? {
                Predicate::StartsWith(parser.expect("WITH").and_then(|()| parser.literal())?)
            } else if parser.skip("CONTAINS")? {
                Predicate::Contains(parser.literal()?)
            } else {
                return Err(parser.no_test_of(&name));
            };
            Ok(Node::Test(name, predicate))
        })
    }

    /// `is_quoted` if it was written as text, which is a misquoted name unless a field follows.
    fn test_of_literal(&mut self, literal: Literal, is_quoted: bool) -> Result<Node> {
        let place = literal.place.clone();
        if let Token::Comparison(comparison) = self.token {
            self.advance()?;
            let name = match self.operand()? {
                Operand::Name(name) => name,
                Operand::Literal(_) if is_quoted => return Err(place.error(NO_NAME)),
                Operand::Literal(right) => return comparison.of_literals(&literal, &right),
            };
            if comparison == Comparison::Equal && name.text.eq_ignore_ascii_case("ANY") && self.skip("(")? {
                let list = self.name()?;
                return self.expect(")").map(|()| Node::Test(list, Predicate::Contains(literal)));
            }
            return Ok(comparison.mirrored().of(name, literal));
        }
        let is_null = literal.constant.typed().is_none();
        match literal.constant {
            Constant::Value(Value::Boolean(truth)) if self.ends_term() => Ok(Node::Constant(Some(truth))),
            _ if is_null && self.ends_term() => Ok(Node::Constant(None)),
            _ if !is_quoted && self.skip("IS")? => {
                self.negatable(|parser| parser.expect("NULL").map(|()| Node::Constant(Some(is_null))))
            }
            _ => self.negatable(|parser| {
                if parser.skip("BETWEEN")? {
                    let low = Comparison::AtMost.of(parser.name()?, literal.clone());
                    parser.expect("AND")?;
                    Ok(Node::And(vec![low, Comparison::AtLeast.of(parser.name()?, literal)]))
                } else if parser.skip("IN")? && !matches!(parser.token, Token::Sign('(')) {
                    Ok(Node::Test(parser.name()?, Predicate::Contains(literal)))
                } else {
                    Err(place.error(NO_NAME))
                }
            }),
        }
    }

    fn ends_term(&self) -> bool {
        match &self.token {
            Token::Word(word) => ["and", "or"].iter().any(|joiner| word.eq_ignore_ascii_case(joiner)),
            token => matches!(token, Token::End | Token::Sign(')')),
        }
    }

    /// The error for a name that no test follows.
    fn no_test_of(&self, name: &Name) -> Error {
        const TESTS: &str = "expected a comparison, IN, BETWEEN, IS, LIKE, STARTS WITH or CONTAINS";
        match &self.token {
            _ if name.text.eq_ignore_ascii_case("WHERE") => name.place.error("leave out the word WHERE"),
            Token::Sign('(') => name.place.error("a filter has no functions"),
            Token::Word(word) if word.eq_ignore_ascii_case("ILIKE") => {
                self.place.error("letter case always counts in text; use LIKE")
            }
            Token::Word(_) => self.place.error(format!("{TESTS}; a name with spaces goes in double quotes")),
            _ => self.place.error(TESTS),
        }
    }

    fn negatable(&mut self, rule: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.skip("NOT")? { rule(self).map(|node| !node) } else { rule(self) }
    }

    /// What follows `IS`. Unlike a comparison, it is never null.
    fn truth_test(&mut self, name: Name) -> Result<Node> {
        let is_null = Node::Test(name.clone(), Predicate::IsNull);
        for (word, truth) in [("TRUE", true), ("FALSE", false)] {
            if self.skip(word)? {
                return Ok(Node::And(vec![!is_null, equals_truth(name, truth)]));
            }
        }
        if self.skip("NULL")? { Ok(is_null) } else { Err(self.place.error("expected NULL, TRUE or FALSE")) }
    }

    fn list(&mut self) -> Result<Vec<Literal>> {
        match (&self.token, self.parameters.as_slice().first()) {
            (Token::Sign('?'), Some(Parameter::Value(Value::List(_)))) => {
                return self.literal().map(items_of);
            }
            (Token::Sign('?'), Some(Parameter::Several(items))) => return self.several(items),
            _ => {}
        }
        self.expect("(")?;
        let (mut literals, mut is_first) = (Vec::new(), true);
        while !self.skip(")")? {
            if !std::mem::take(&mut is_first) && !self.skip(",")? {
                return Err(self.place.error("expected , or )"));
            }
            literals.extend(items_of(self.literal()?));
        }
        Ok(literals)
    }

    /// Passes over a `?` and its parameter, which holds `items`.
    fn several(&mut self, items: &[Parameter]) -> Result<Vec<Literal>> {
        let ((_, place), _) = (self.advance()?, self.parameters.next());
        let literal = |item: &Parameter| {
            let constant = item.constant().ok_or_else(|| place.error("its parameter is a list of lists"))?;
            Ok(Literal { constant, place: place.clone() })
        };
        items.iter().map(literal).collect()
    }

    fn escape_character(&mut self) -> Result<char> {
        match self.literal()? {
            Literal { constant: Constant::Value(Value::Text(text)), place } => {
                text.parse().map_err(|_| place.error("expected one character"))
            }
            other => Err(other.place.error("expected one character in quotes")),
        }
    }
}

/// A parameter that is a list stands for its items.
fn items_of(literal: Literal) -> Vec<Literal> {
    let Constant::Value(Value::List(items)) = literal.constant else { return vec![literal] };
    let item =
        |item: String| Literal { constant: Constant::Value(item.into()), place: literal.place.clone() };
    items.into_iter().map(item).collect()
}

fn equals_truth(name: Name, truth: bool) -> Node {
    let literal = Literal { constant: Constant::Value(truth.into()), place: name.place.clone() };
    Comparison::Equal.of(name, literal)
}
