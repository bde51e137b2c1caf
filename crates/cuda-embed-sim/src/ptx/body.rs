//! The body of a function, with every name resolved that it declares itself.

use std::collections::HashMap;
use std::sync::Arc;

use super::declaration::{self, Linkage, Space, Variable};
use super::expression::{self, Literal};
use super::lexer::{Lexer, MAX_NESTING, Token};
use super::{Function, Result, Type, Unit};

/// A line of a source file, or of the PTX where there is no line information.
#[derive(Debug, PartialEq)]
pub(crate) struct Place {
    pub file: Option<Arc<str>>,
    pub line: u32,
    /// The call through which this line was inlined.
    pub caller: Option<Arc<Place>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operand<'a> {
    /// An index into [`Body::registers`].
    Register(usize),
    Literal(Literal),
    /// An index into [`Body::variables`], and an offset.
    Variable(usize, i64),
    /// The index of an instruction.
    Label(usize),
    /// The labels of a `.branchtargets`.
    Labels(Vec<Operand<'a>>),
    /// A name from outside the function, and an offset.
    Name(&'a str, i64),
    /// A name with a selector, such as `%tid.x`.
    Component(&'a str, &'a str),
    /// `!p`
    Not(Box<Operand<'a>>),
    /// `[base+offset]`
    Address(Box<Operand<'a>>, i64),
    /// `{a, b}`, and the `(a, b)` of a call.
    Vector(Vec<Operand<'a>>),
    /// `a|b`
    Pair(Vec<Operand<'a>>),
    /// `_`
    Sink,
}

impl<'a> Operand<'a> {
    /// The operands directly inside this one.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Not(inner) | Self::Address(inner, _) => std::slice::from_ref(inner),
            Self::Vector(parts) | Self::Pair(parts) | Self::Labels(parts) => parts,
            _ => &[],
        }
    }

    fn parts_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Not(inner) | Self::Address(inner, _) => std::slice::from_mut(inner),
            Self::Vector(parts) | Self::Pair(parts) | Self::Labels(parts) => parts,
            _ => &mut [],
        }
    }
}

pub(crate) struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
    pub place: Arc<Place>,
    /// The compiler made it from several lines, so `place` is only the line before.
    pub is_merged: bool,
    scope: usize,
}

pub(crate) struct Body<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// The type of each register that an instruction names.
    pub registers: Vec<Type>,
    /// The parameters, then the results, then the body's own variables.
    pub variables: Vec<Variable>,
    /// The parameters and results that are declared with `.reg`, each with its register.
    pub register_params: Vec<(usize, usize)>,
}

/// What a pair of braces declares.
#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    variables: HashMap<String, usize>,
    labels: HashMap<&'a str, Operand<'a>>,
}

struct Parser<'a> {
    unit: &'a Unit,
    lexer: Lexer<'a>,
    body: Body<'a>,
    scopes: Vec<Scope<'a>>,
    /// Each register by its declaration and its number.
    registers: HashMap<(usize, u32), usize>,
    /// Each `.loc` so far, by file, line and column.
    places: HashMap<[u32; 3], Arc<Place>>,
    place: Option<Arc<Place>>,
    is_merged: bool,
}

impl<'a> Body<'a> {
    pub fn parse(
        unit: &'a Unit,
        function: &Function,
        (offset, line): (usize, u32),
    ) -> Result<Self> {
        let (instructions, registers, variables) = (Vec::new(), Vec::new(), Vec::new());
        let mut parser = Parser {
            unit,
            lexer: Lexer::new(&unit.text, offset, line),
            body: Body { instructions, registers, variables, register_params: Vec::new() },
            scopes: vec![Scope::default()],
            registers: HashMap::new(),
            places: HashMap::new(),
            place: None,
            is_merged: false,
        };
        for (index, param) in function.params.iter().chain(&function.results).enumerate() {
            parser.declare(0, param.clone());
            if param.space == Space::Register {
                let register = parser.register(index, 0);
                parser.body.register_params.push((index, register));
            }
        }
        parser.statements()?;
        let mut instructions = std::mem::take(&mut parser.body.instructions);
        for Instruction { guard, operands, scope, .. } in &mut instructions {
            guard.iter_mut().chain(operands).for_each(|operand| parser.resolve(*scope, operand));
        }
        Ok(Body { instructions, ..parser.body })
    }
}

impl<'a> Parser<'a> {
    fn statements(&mut self) -> Result<()> {
        let (mut scope, mut depth) = (0, 0);
        loop {
            if self.lexer.take_mark(b'{') {
                self.scopes.push(Scope { parent: Some(scope), ..Scope::default() });
                (scope, depth) = (self.scopes.len() - 1, depth + 1);
                if depth > MAX_NESTING {
                    return Err(self.lexer.error("braces are nested too deeply"));
                }
            } else if self.lexer.token == Token::Mark(b'}') {
                let Some(parent) = self.scopes[scope].parent else {
                    // Running off the end of a function returns from it.
                    self.push(scope, self.lexer.line, None, "ret", Vec::new(), Vec::new());
                    return Ok(());
                };
                (scope, depth) = (parent, depth - 1);
                self.lexer.advance();
            } else if let Token::Dotted(directive) = self.lexer.token {
                self.directive(scope, directive)?;
            } else if !self.lexer.take_mark(b';') {
                self.label_or_instruction(scope)?;
            }
        }
    }

    fn directive(&mut self, scope: usize, directive: &str) -> Result<()> {
        match directive {
            "loc" => self.location(),
            "pragma" => self.lexer.skip_past(b';'),
            _ => {
                let is_extern = self.lexer.take(Token::Dotted("extern"));
                let linkage = if is_extern { Linkage::Extern } else { Linkage::Internal };
                let variables = declaration::statement(&mut self.lexer, linkage)?;
                variables.into_iter().for_each(|variable| self.declare(scope, variable));
                Ok(())
            }
        }
    }

    fn declare(&mut self, scope: usize, variable: Variable) {
        // The mark keeps `%r<8>` apart from a register that is called `%r`.
        let key = variable.name.clone() + if variable.numbered.is_some() { "<" } else { "" };
        self.scopes[scope].variables.insert(key, self.body.variables.len());
        self.body.variables.push(variable);
    }

    /// Reads `.loc 2 107 3, function_name f, inlined_at 1 11 2`.
    fn location(&mut self) -> Result<()> {
        let triple = |lexer: &mut Lexer| -> Result<[u32; 3]> {
            Ok([expression::count(lexer)?, expression::count(lexer)?, expression::count(lexer)?])
        };
        self.lexer.advance();
        let (key, mut caller) = (triple(&mut self.lexer)?, None);
        while self.lexer.take_mark(b',') {
            if self.lexer.name()? == "inlined_at" {
                caller = self.places.get(&triple(&mut self.lexer)?).cloned();
            } else {
                self.lexer.advance();
                expression::offset(&mut self.lexer)?;
            }
        }
        let [file, line, _] = key;
        self.is_merged = line == 0;
        if let Some(file) = self.unit.files.get(&file).filter(|_| line > 0) {
            // The cut bounds the chain, which is dropped by recursion.
            let depth = std::iter::successors(caller.as_ref(), |it| it.caller.as_ref()).count();
            let caller = caller.filter(|_| depth < 4 * MAX_NESTING as usize);
            let place = Arc::new(Place { file: Some(file.clone()), line, caller });
            self.places.insert(key, place.clone());
            self.place = Some(place);
        }
        Ok(())
    }

    fn label_or_instruction(&mut self, scope: usize) -> Result<()> {
        let line = self.lexer.line;
        let guard = self.lexer.take_mark(b'@').then(|| simple(&mut self.lexer)).transpose()?;
        let opcode = self.lexer.name()?;
        if self.lexer.take_mark(b':') {
            return self.label(scope, opcode);
        }
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.lexer.token {
            modifiers.push(modifier);
            self.lexer.advance();
        }
        let operands = self.lexer.list(b';', |lexer| operand(lexer, opcode == "call"))?;
        self.push(scope, line, guard, opcode, modifiers, operands);
        Ok(())
    }

    fn push(
        &mut self,
        scope: usize,
        line: u32,
        guard: Option<Operand<'a>>,
        opcode: &'a str,
        modifiers: Vec<&'a str>,
        operands: Vec<Operand<'a>>,
    ) {
        let in_ptx = || Arc::new(Place { file: None, line, caller: None });
        let (place, is_merged) = (self.place.clone().unwrap_or_else(in_ptx), self.is_merged);
        let new = Instruction { guard, opcode, modifiers, operands, place, is_merged, scope };
        self.body.instructions.push(new);
    }

    fn label(&mut self, scope: usize, name: &'a str) -> Result<()> {
        let label = match self.lexer.token {
            Token::Dotted("branchtargets") => {
                self.lexer.advance();
                Operand::Labels(self.lexer.list(b';', simple)?)
            }
            Token::Dotted("callprototype" | "calltargets") => {
                self.lexer.skip_past(b';')?;
                Operand::Sink
            }
            _ => Operand::Label(self.body.instructions.len()),
        };
        self.scopes[scope].labels.insert(name, label);
        Ok(())
    }

    fn resolve(&mut self, scope: usize, operand: &mut Operand<'a>) {
        let Operand::Name(name, offset) = *operand else {
            return operand.parts_mut().iter_mut().for_each(|part| self.resolve(scope, part));
        };
        match self.look_up(scope, name, offset) {
            Some(Operand::Labels(names)) => {
                let label = |name: &Operand<'a>| match *name {
                    Operand::Name(name, _) => self.look_up(scope, name, 0).unwrap_or(Operand::Sink),
                    _ => Operand::Sink,
                };
                *operand = Operand::Labels(names.iter().map(label).collect());
            }
            Some(found) => *operand = found,
            None => {}
        }
    }

    fn look_up(&mut self, mut scope: usize, name: &str, offset: i64) -> Option<Operand<'a>> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let (family, number) = (format!("{stem}<"), name[stem.len()..].parse::<u32>().ok());
        loop {
            let Scope { parent, variables, labels } = &self.scopes[scope];
            let numbered = variables.get(&family).zip(number);
            let numbered = numbered.filter(|(at, n)| Some(*n) < self.body.variables[**at].numbered);
            if let Some((&index, number)) = numbered.or(variables.get(name).zip(Some(0))) {
                return match self.body.variables[index].space {
                    Space::Register if offset != 0 => None,
                    Space::Register => Some(Operand::Register(self.register(index, number))),
                    _ => Some(Operand::Variable(index, offset)),
                };
            }
            if let Some(label) = labels.get(name) {
                return Some(label.clone());
            }
            scope = (*parent)?;
        }
    }

    fn register(&mut self, declaration: usize, number: u32) -> usize {
        *self.registers.entry((declaration, number)).or_insert_with(|| {
            self.body.registers.push(self.body.variables[declaration].element);
            self.body.registers.len() - 1
        })
    }
}

fn operand<'a>(lexer: &mut Lexer<'a>, is_in_call: bool) -> Result<Operand<'a>> {
    let first = if lexer.take_mark(b'{') {
        Operand::Vector(lexer.list(b'}', simple)?)
    } else if is_in_call && lexer.take_mark(b'(') {
        Operand::Vector(lexer.list(b')', simple)?)
    } else if lexer.take_mark(b'[') {
        address(lexer)?
    } else {
        simple(lexer)?
    };
    Ok(if lexer.take_mark(b'|') { Operand::Pair(vec![first, simple(lexer)?]) } else { first })
}

fn address<'a>(lexer: &mut Lexer<'a>) -> Result<Operand<'a>> {
    let (base, offset) = match simple(lexer)? {
        Operand::Name(name, offset) => (Operand::Name(name, 0), offset),
        other => (other, 0),
    };
    if lexer.take_mark(b']') {
        return Ok(Operand::Address(Box::new(base), offset));
    }
    // Only the coordinates of a texture or a tensor follow, and those instructions are refused.
    lexer.skip_past(b']').map(|()| Operand::Sink)
}

fn simple<'a>(lexer: &mut Lexer<'a>) -> Result<Operand<'a>> {
    if lexer.take_mark(b'!') {
        return Ok(Operand::Not(Box::new(Operand::Name(lexer.name()?, 0))));
    }
    if !matches!(lexer.token, Token::Name(name) if name != "WARP_SZ") {
        return expression::literal(lexer).map(Operand::Literal);
    }
    Ok(match (lexer.name()?, lexer.token) {
        ("_", _) => Operand::Sink,
        (name, Token::Dotted(selector)) => {
            lexer.advance();
            Operand::Component(name, selector)
        }
        (name, _) => Operand::Name(name, expression::offset(lexer)?),
    })
}
