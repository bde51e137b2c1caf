//! Literals and constant expressions.

use super::Result;
use super::lexer::{Lexer, MAX_NESTING, Token};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Literal {
    Integer(i64),
    /// The bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Literal {
    /// Its bits as a value of `width` bits.
    pub fn bits(self, width: u32, is_float: bool) -> u64 {
        let from_double = |value: f64| match width {
            64 => value.to_bits(),
            _ => (value as f32).to_bits().into(),
        };
        match self {
            Self::Integer(value) if is_float => from_double(value as f64),
            Self::Integer(value) => value as u64,
            Self::Single(bits) if width == 64 && is_float => {
                from_double(f32::from_bits(bits).into())
            }
            Self::Single(bits) => bits.into(),
            Self::Double(value) => from_double(value),
        }
    }
}

pub(super) fn literal(lexer: &mut Lexer) -> Result<Literal> {
    binary(lexer, 0, 0)
}

pub(super) fn integer(lexer: &mut Lexer) -> Result<i64> {
    let value = literal(lexer)?;
    as_integer(value, lexer)
}

/// A size, a count or a line number.
pub(super) fn count(lexer: &mut Lexer) -> Result<u32> {
    let value = integer(lexer)?;
    u32::try_from(value).map_err(|_| lexer.error(format!("{value} is out of range")))
}

/// The `+8` or `-8` that may follow a name.
pub(super) fn offset(lexer: &mut Lexer) -> Result<i64> {
    if matches!(lexer.token, Token::Mark(b'+' | b'-')) { integer(lexer) } else { Ok(0) }
}

fn as_integer(value: Literal, lexer: &Lexer) -> Result<i64> {
    match value {
        Literal::Integer(value) => Ok(value),
        _ => Err(lexer.error("expected an integer, found a floating-point number")),
    }
}

/// Reads the operators that bind more tightly than `weakest`.
fn binary(lexer: &mut Lexer, weakest: u8, depth: u32) -> Result<Literal> {
    let mut left = unary(lexer, depth)?;
    while let Token::Mark(operator) = lexer.token {
        let strength = match operator {
            b'|' => 1,
            b'^' => 2,
            b'&' => 3,
            b'<' | b'>' if is_doubled(lexer) => 4,
            b'+' | b'-' => 5,
            b'*' | b'/' => 6,
            _ => 0,
        };
        if strength <= weakest {
            break;
        }
        lexer.advance();
        if strength == 4 {
            lexer.advance();
        }
        let right = binary(lexer, strength, depth + 1)?;
        let (a, b) = (as_integer(left, lexer)?, as_integer(right, lexer)?);
        left = Literal::Integer(match operator {
            b'|' => a | b,
            b'^' => a ^ b,
            b'&' => a & b,
            b'<' => a.wrapping_shl(b as u32),
            b'>' => a.wrapping_shr(b as u32),
            b'+' => a.wrapping_add(b),
            b'-' => a.wrapping_sub(b),
            b'*' => a.wrapping_mul(b),
            _ => a.checked_div(b).ok_or_else(|| lexer.error("a constant is divided by zero"))?,
        });
    }
    Ok(left)
}

fn is_doubled(lexer: &Lexer) -> bool {
    let mut ahead = lexer.clone();
    ahead.advance() == ahead.token
}

fn unary(lexer: &mut Lexer, depth: u32) -> Result<Literal> {
    if depth > MAX_NESTING {
        return Err(lexer.error("an expression is nested too deeply"));
    }
    let value = match lexer.token {
        Token::Number(text) => number(text),
        Token::Name("WARP_SZ") => Some(Literal::Integer(32)),
        Token::Mark(b'(') => {
            lexer.advance();
            let inner = binary(lexer, 0, depth + 1)?;
            return lexer.expect(b')').map(|()| inner);
        }
        Token::Mark(operator @ (b'+' | b'-' | b'~')) => {
            lexer.advance();
            return Ok(match (operator, unary(lexer, depth + 1)?) {
                (b'+', value) => value,
                (b'-', Literal::Integer(value)) => Literal::Integer(value.wrapping_neg()),
                (b'-', Literal::Single(bits)) => Literal::Single(bits ^ 1 << 31),
                (b'-', Literal::Double(value)) => Literal::Double(-value),
                (_, value) => Literal::Integer(!as_integer(value, lexer)?),
            });
        }
        _ => None,
    };
    let value = value.ok_or_else(|| lexer.unexpected("a number"))?;
    lexer.advance();
    Ok(value)
}

fn number(text: &str) -> Option<Literal> {
    let digits = |text: &str, radix| u64::from_str_radix(text.trim_end_matches('U'), radix).ok();
    let bits = match text.split_at_checked(2) {
        Some(("0f" | "0F", hex)) => return u32::from_str_radix(hex, 16).ok().map(Literal::Single),
        Some(("0d" | "0D", hex)) => {
            return digits(hex, 16).map(f64::from_bits).map(Literal::Double);
        }
        Some(("0x" | "0X", hex)) => digits(hex, 16),
        Some(("0b" | "0B", binary)) => digits(binary, 2),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Literal::Double),
        _ => digits(text, if text.starts_with('0') { 8 } else { 10 }),
    };
    bits.map(|bits| Literal::Integer(bits as i64))
}
