//! The patterns of `LIKE`, which may be a whole text or a prefix.

use super::{Constant, Literal, Predicate};
use crate::error::Result;
use crate::fields::Value;

pub(super) fn like(Literal { constant, place }: Literal, escape: Option<char>) -> Result<Predicate> {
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
    Ok(if is_prefix { Predicate::StartsWith(literal) } else { Predicate::IsText(literal) })
}
