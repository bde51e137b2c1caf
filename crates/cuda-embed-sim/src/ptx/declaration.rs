//! Declarations of variables, parameters and registers.

use super::expression::{self, Literal};
use super::lexer::{Lexer, MAX_NESTING, Token};
use super::{Result, Type};

/// No variable is larger, which keeps every sum of sizes far from overflow.
const MAX_VARIABLE_BYTES: u64 = 1 << 35;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Register,
    Global,
    Constant,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Linkage {
    #[default]
    Internal,
    Visible,
    Weak,
    Extern,
}

/// One element of a variable's initial value.
#[derive(Clone, Debug)]
pub(crate) enum Initial {
    Literal(Literal),
    /// The address of `name` plus `offset`, shifted right by `shift` bits.
    Address {
        name: Box<str>,
        offset: i64,
        shift: u32,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub space: Space,
    pub linkage: Linkage,
    pub element: Type,
    pub size: u64,
    pub align: u64,
    pub is_managed: bool,
    /// The `8` of `%r<8>`, which declares `%r0` to `%r7`.
    pub numbered: Option<u32>,
    pub initial: Vec<Initial>,
}

/// Reads from the state space to the semicolon, which may declare several names.
pub(super) fn statement(lexer: &mut Lexer, linkage: Linkage) -> Result<Vec<Variable>> {
    let template = attributes(lexer, linkage)?;
    lexer.list(b';', |lexer| declarator(lexer, template.clone()))
}

/// Reads a list of parameters in brackets, if one comes next.
pub(super) fn parameters(lexer: &mut Lexer) -> Result<Vec<Variable>> {
    if !lexer.take_mark(b'(') {
        return Ok(Vec::new());
    }
    lexer.list(b')', |lexer| {
        let template = attributes(lexer, Linkage::Internal)?;
        declarator(lexer, template)
    })
}

/// Reads all that comes before the name.
fn attributes(lexer: &mut Lexer, linkage: Linkage) -> Result<Variable> {
    let (mut space, mut element, mut align, mut lanes) = (None, None, None, 1);
    let (mut is_managed, mut describes_pointee) = (false, false);
    while let Token::Dotted(word) = lexer.token {
        lexer.advance();
        match word {
            "align" if describes_pointee => _ = expression::count(lexer)?,
            "align" => align = Some(u64::from(expression::count(lexer)?)),
            "ptr" => describes_pointee = true,
            "v2" => lanes = 2,
            "v4" => lanes = 4,
            "attribute" => {
                lexer.expect(b'(')?;
                is_managed |= lexer.token == Token::Dotted("managed");
                lexer.skip_past(b')')?;
            }
            // A kernel that uses one of these is refused at its texture instruction.
            "texref" | "samplerref" | "surfref" => element = Some(Type::B64),
            _ if Space::named(word).is_some() => space = space.or(Space::named(word)),
            _ if Type::named(word).is_some() => element = Type::named(word),
            _ => return Err(lexer.error(format!("`.{word}` is not known in a declaration"))),
        }
    }
    let (Some(space), Some(element)) = (space, element) else {
        return Err(lexer.unexpected("a state space and a type"));
    };
    let size = u64::from(element.bytes()) * lanes;
    let align = align.unwrap_or(size);
    if !align.is_power_of_two() {
        return Err(lexer.error(format!("the alignment {align} is not a power of two")));
    }
    let (name, numbered, initial) = (String::new(), None, Vec::new());
    Ok(Variable { name, space, linkage, element, size, align, is_managed, numbered, initial })
}

fn declarator(lexer: &mut Lexer, mut variable: Variable) -> Result<Variable> {
    variable.name = lexer.name()?.to_owned();
    if lexer.take_mark(b'<') {
        variable.numbered = Some(expression::count(lexer)?);
        lexer.expect(b'>')?;
    }
    let mut lengths = Vec::new();
    while lexer.take_mark(b'[') {
        let is_open = lexer.token == Token::Mark(b']');
        lengths.push(if is_open { 0 } else { expression::integer(lexer)? as u64 });
        lexer.expect(b']')?;
    }
    variable.size = lengths.iter().fold(variable.size, |size, len| size.saturating_mul(*len));
    if variable.size > MAX_VARIABLE_BYTES {
        return Err(lexer.error(format!("`{}` is larger than 32 GiB", variable.name)));
    }
    if lexer.take_mark(b'=') {
        initial_values(lexer, &mut variable.initial, 0)?;
        let given = variable.initial.len() as u64 * u64::from(variable.element.bytes());
        if lengths.first() == Some(&0) {
            variable.size = given;
        }
        // A short row of a nested list would need padding, which nvcc never asks for.
        if given > variable.size || (lengths.len() > 1 && given < variable.size) {
            return Err(lexer.error(format!("the values do not fit `{}`", variable.name)));
        }
    }
    Ok(variable)
}

fn initial_values(lexer: &mut Lexer, values: &mut Vec<Initial>, depth: u32) -> Result<()> {
    if depth < MAX_NESTING && lexer.take_mark(b'{') {
        return lexer.list(b'}', |lexer| initial_values(lexer, values, depth + 1)).map(drop);
    }
    if matches!(lexer.token, Token::Name(_)) {
        values.push(address(lexer, 0)?);
        return Ok(());
    }
    values.push(match expression::literal(lexer)? {
        // `0xFF00(name)` is the second byte of an address.
        Literal::Integer(mask) if lexer.take_mark(b'(') => {
            let byte = address(lexer, mask.trailing_zeros().min(56))?;
            lexer.expect(b')')?;
            byte
        }
        literal => Initial::Literal(literal),
    });
    Ok(())
}

fn address(lexer: &mut Lexer, shift: u32) -> Result<Initial> {
    let mut name = lexer.name()?;
    if name == "generic" && lexer.take_mark(b'(') {
        name = lexer.name()?;
        lexer.expect(b')')?;
    }
    Ok(Initial::Address { name: name.into(), offset: expression::offset(lexer)?, shift })
}
