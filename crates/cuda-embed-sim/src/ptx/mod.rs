//! Parses PTX. A file's declarations are read at once, and a function's body when it first runs.

mod body;
mod declaration;
mod expression;
mod lexer;
mod types;
mod unit;

use std::fmt;

pub(crate) use body::{Body, Instruction, Operand, Place};
pub(crate) use declaration::{Initial, Linkage, Space, Variable};
pub(crate) use expression::Literal;
pub(crate) use types::Type;
pub(crate) use unit::{Function, Unit};

/// Text that is not PTX, or not PTX that this parser knows.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    line: u32,
    message: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} of the PTX: {}", self.line, self.message)
    }
}

type Result<T> = std::result::Result<T, SyntaxError>;
