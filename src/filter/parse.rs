//! The grammar of a filter's text. Each method reads one rule, from the current token on.

use super::tokens::{Token, Tokens};
use super::{
    Comparison, Constant, Literal, MAX_FILTER_BYTES, MAX_FILTER_DEPTH, Name, Node, Place, Predicate, between,
};
use crate::error::Result;
use crate::fields::{Timestamp, Value};

/// These are names only in quotes.
const RESERVED: [&str; 7] = ["and", "or", "not", "in", "is", "between", "like"];

pub(super) fn parse(text: &str, parameters: &[Value]) -> Result<Node> {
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
    parameters: std::slice::Iter<'a, Value>,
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
        if self.depth > MAX_FILTER_DEPTH {
            return Err(self.place.error(format!("it nests more than {MAX_FILTER_DEPTH} levels deep")));
        }
        self.depth += 1;
        let node = if self.skip("NOT")? {
            !self.term()?
        } else if self.skip("(")? {
            let inner = self.any()?;
            self.expect(")").map(|()| inner)?
        } else {
            match self.operand()? {
                Operand::Name(name) => self.test_of_name(name)?,
                Operand::Literal(literal) => self.test_of_literal(literal)?,
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn operand(&mut self) -> Result<Operand> {
        let (token, place) = self.advance()?;
        let constant = match token {
            Token::Constant(constant) => constant,
            Token::Sign('?') => Constant::Value(
                self.parameters.next().ok_or_else(|| place.error("no parameter is left for this"))?.clone(),
            ),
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
                let text: String = text.replace('\'', "''").escape_debug().take(60).collect();
                Err(place.error(format!("expected a value; text goes in single quotes, as in '{text}'")))
            }
        }
    }

    fn name(&mut self) -> Result<Name> {
        match self.operand()? {
            Operand::Name(name) => Ok(name),
            Operand::Literal(literal) => {
                Err(literal.place.error("expected a field; names go in double quotes or none"))
            }
        }
    }

    fn test_of_name(&mut self, name: Name) -> Result<Node> {
        if let Token::Comparison(comparison) = self.token {
            self.advance()?;
            return Ok(comparison.of(name, self.literal()?));
        } else if self.skip("IS")? {
            return self.negatable(|parser| parser.truth_test(name));
        }
        let is_bare = match &self.token {
            Token::Word(word) => ["and", "or"].iter().any(|joiner| word.eq_ignore_ascii_case(joiner)),
            token => matches!(token, Token::End | Token::Sign(')')),
        };
        if is_bare {
            return Ok(equals_truth(name, true));
        }
        self.negatable(|parser| {
            let predicate = if parser.skip("BETWEEN")? {
                let low = parser.literal()?;
                return Ok(between(name, low, parser.expect("AND").and_then(|()| parser.literal())?));
            } else if parser.skip("IN")? {
                Predicate::In(parser.list()?)
            } else if parser.skip("LIKE")? {
                parser.like()?
            } else if parser.skip("STARTS")? {
                Predicate::StartsWith(parser.expect("WITH").and_then(|()| parser.literal())?)
            } else if parser.skip("CONTAINS")? {
                Predicate::Contains(parser.literal()?)
            } else {
                return Err(parser
                    .place
                    .error("expected a comparison, IN, BETWEEN, IS, LIKE, STARTS WITH or CONTAINS"));
            };
            Ok(Node::Test(name, predicate))
        })
    }

    fn test_of_literal(&mut self, literal: Literal) -> Result<Node> {
        if let Token::Comparison(comparison) = self.token {
            self.advance()?;
            let name = self.name()?;
            if comparison == Comparison::Equal && name.text.eq_ignore_ascii_case("ANY") && self.skip("(")? {
                let list = self.name()?;
                return self.expect(")").map(|()| Node::Test(list, Predicate::Contains(literal)));
            }
            return Ok(comparison.mirrored().of(name, literal));
        }
        match literal.constant {
            Constant::Value(Value::Boolean(truth)) => Ok(Node::Constant(Some(truth))),
            Constant::Value(Value::Null) if !matches!(&self.token, Token::Word(word) if word.eq_ignore_ascii_case("IN")) => {
                Ok(Node::Constant(None))
            }
            _ => self.negatable(|parser| match parser.skip("IN")? {
                true => Ok(Node::Test(parser.name()?, Predicate::Contains(literal))),
                false => Err(parser.place.error("expected a comparison or IN")),
            }),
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
        if let (Token::Sign('?'), [Value::List(items), ..]) = (&self.token, self.parameters.as_slice()) {
            let place = self.literal()?.place;
            return Ok(items
                .iter()
                .map(|item| Literal { constant: Constant::Value(item.into()), place: place.clone() })
                .collect());
        }
        self.expect("(")?;
        let mut literals = Vec::new();
        while !self.skip(")")? {
            if !literals.is_empty() && !self.skip(",")? {
                return Err(self.place.error("expected , or )"));
            }
            literals.push(self.literal()?);
        }
        Ok(literals)
    }

    fn like(&mut self) -> Result<Predicate> {
        let Literal { constant, place } = self.literal()?;
        let escape = self.skip("ESCAPE")?.then(|| self.escape_character()).transpose()?;
        let Constant::Value(Value::Text(pattern)) = constant else {
            return Ok(Predicate::StartsWith(Literal { constant, place }));
        };
        let (mut letters, mut fixed, mut is_prefix) = (pattern.chars(), String::new(), false);
        while let Some(letter) = letters.next() {
            let is_escape = Some(letter) == escape;
            match letter {
                '%' if !is_escape => is_prefix = true,
                _ if is_prefix => return Err(place.error("LIKE takes only a prefix, with % at the end")),
                '_' if !is_escape => {
                    return Err(
                        place.error("LIKE takes only a prefix, and _ would be a wildcard; use STARTS WITH")
                    );
                }
                _ if is_escape => {
                    fixed.push(letters.next().ok_or_else(|| place.error("it ends in the escape character"))?)
                }
                _ => fixed.push(letter),
            }
        }
        let literal = Literal { constant: Constant::Value(fixed.into()), place };
        Ok(if is_prefix { Predicate::StartsWith(literal) } else { Predicate::In(vec![literal]) })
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

fn equals_truth(name: Name, truth: bool) -> Node {
    let literal = Literal { constant: Constant::Value(truth.into()), place: name.place.clone() };
    Comparison::Equal.of(name, literal)
}
