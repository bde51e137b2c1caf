//! Kernels, parameters and variables in PTX. Each function starts after its directive.

use super::lexer::Lexer;
use crate::error::Result;
use crate::{Kernel, Param, Space, Variable};

/// `None` for a kernel that is only declared.
pub(super) fn kernel(lexer: &mut Lexer) -> Result<Option<Kernel>> {
    let token = lexer.next();
    let mut kernel = Kernel { name: name(lexer, token)?, ..Kernel::default() };
    if lexer.eat(b"(") && !lexer.eat(b")") {
        loop {
            lexer.expect(".param")?;
            kernel.params.push(param(lexer)?);
            if !lexer.eat(b",") {
                break lexer.expect(")")?;
            }
        }
    }
    loop {
        match lexer.next() {
            word @ (b".maxntid" | b".reqntid") => {
                kernel.max_threads = Some(dimensions(lexer)?);
                kernel.is_block_required = word == b".reqntid";
            }
            b".explicitcluster" => kernel.needs_cluster = true,
            b".maxclusterrank" => kernel.max_cluster = Some(dimensions(lexer)?[0]),
            b".reqnctapercluster" => kernel.cluster = Some(dimensions(lexer)?),
            b".blocksareclusters" => kernel.blocks_are_clusters = true,
            b".pragma" => while !matches!(lexer.next(), b";" | []) {},
            b"{" => return lexer.skip_block().map(|()| Some(kernel)),
            b";" => return Ok(None),
            end @ [] => return Err(lexer.expected("a kernel's body", end)),
            _ => {}
        }
    }
}

pub(super) fn skip_function(lexer: &mut Lexer) -> Result<()> {
    loop {
        match lexer.next() {
            b"{" => return lexer.skip_block(),
            b";" => return Ok(()),
            end @ [] => return Err(lexer.expected("a function's body", end)),
            _ => {}
        }
    }
}

pub(super) fn variables(lexer: &mut Lexer, constant: bool, out: &mut Vec<Variable>) -> Result<()> {
    let (element, mut token) = element(lexer)?;
    let space = match (constant, element.managed) {
        (true, _) => Space::Constant,
        (false, true) => Space::Managed,
        (false, false) => Space::Global,
    };
    loop {
        let name = name(lexer, token)?;
        let (mut size, open) = array(lexer, element.size)?;
        let (items, more) = initializer(lexer, open)?;
        if open {
            size = size.saturating_mul(items);
        }
        out.push(Variable { name, space, size, align: Some(element.align) });
        if !more {
            return Ok(());
        }
        token = lexer.next();
    }
}

/// Skips to the end of one variable. Gives the number of items in its outer braces, if asked to
/// `count` them, and whether another variable follows.
fn initializer(lexer: &mut Lexer, count: bool) -> Result<(u64, bool)> {
    let (mut items, mut depth) = (0, 0_usize);
    loop {
        match (lexer.next(), depth) {
            (b";", _) => return Ok((items, false)),
            (b",", 0) => return Ok((items, true)),
            (b",", 1) => items += 1,
            // Tables run to megabytes.
            (b"{", _) if !count => lexer.skip_block()?,
            (b"{", 0) => (items, depth) = (1, 1),
            (b"{", _) => depth += 1,
            (b"}", 1..) => depth -= 1,
            (end @ [], _) => return Err(lexer.expected("`;`", end)),
            _ => {}
        }
    }
}

fn param(lexer: &mut Lexer) -> Result<Param> {
    let (element, token) = element(lexer)?;
    name(lexer, token)?;
    let size = u32::try_from(array(lexer, element.size)?.0);
    let size = size.map_err(|_| lexer.expected("a parameter under 4 GiB", token))?;
    Ok(Param { size, align: Some(element.align), offset: None })
}

struct Element {
    size: u64,
    align: u32,
    managed: bool,
}

/// The type of a parameter or variable, and the token that follows it.
fn element<'a>(lexer: &mut Lexer<'a>) -> Result<(Element, &'a [u8])> {
    let (mut scalar, mut lanes, mut align) = (None, 1, None);
    let (mut pointer, mut managed) = (false, false);
    loop {
        let token = lexer.next();
        match token {
            b".ptr" => pointer = true,
            // After `.ptr` it is the alignment of what is pointed to.
            b".align" if pointer => _ = lexer.number::<u32>()?,
            b".align" => align = Some(lexer.number()?),
            b".attribute" => managed |= attribute_is_managed(lexer)?,
            b".v2" => lanes = 2,
            b".v4" => lanes = 4,
            b".v8" => lanes = 8,
            [b'.', kind @ ..] => scalar = scalar.or(scalar_size(kind)),
            _ => {
                let size: u32 = lanes * scalar.ok_or_else(|| lexer.expected("a type", token))?;
                let align = align.unwrap_or(size);
                return Ok((Element { size: size.into(), align, managed }, token));
            }
        }
    }
}

fn scalar_size(kind: &[u8]) -> Option<u32> {
    match kind {
        [b'b' | b's' | b'u', b'8'] | b"pred" => Some(1),
        [b'b' | b's' | b'u' | b'f', b'1', b'6'] | b"bf16" => Some(2),
        [b'b' | b's' | b'u' | b'f', b'3', b'2'] | b"f16x2" | b"bf16x2" => Some(4),
        [b'b' | b's' | b'u' | b'f', b'6', b'4'] | b"texref" | b"samplerref" | b"surfref" => Some(8),
        b"b128" => Some(16),
        _ => None,
    }
}

fn attribute_is_managed(lexer: &mut Lexer) -> Result<bool> {
    lexer.expect("(")?;
    let (mut managed, mut depth) = (false, 1_usize);
    while depth > 0 {
        match lexer.next() {
            b".managed" => managed = true,
            b"(" => depth += 1,
            b")" => depth -= 1,
            end @ [] => return Err(lexer.expected("`)`", end)),
            _ => {}
        }
    }
    Ok(managed)
}

/// The size with any `[n]` that follow, and whether one of them was left empty.
fn array(lexer: &mut Lexer, mut size: u64) -> Result<(u64, bool)> {
    let mut open = false;
    while lexer.eat(b"[") {
        if lexer.eat(b"]") {
            open = true;
        } else {
            size = size.saturating_mul(lexer.number()?);
            lexer.expect("]")?;
        }
    }
    Ok((size, open))
}

fn dimensions(lexer: &mut Lexer) -> Result<[u32; 3]> {
    let mut dimensions = [lexer.number()?, 1, 1];
    for dimension in &mut dimensions[1..] {
        if lexer.eat(b",") {
            *dimension = lexer.number()?;
        }
    }
    Ok(dimensions)
}

fn name(lexer: &Lexer, token: &[u8]) -> Result<String> {
    match (token, str::from_utf8(token)) {
        ([b'%' | b'$' | b'_' | b'a'..=b'z' | b'A'..=b'Z', ..], Ok(name)) => Ok(name.to_owned()),
        _ => Err(lexer.expected("a name", token)),
    }
}
