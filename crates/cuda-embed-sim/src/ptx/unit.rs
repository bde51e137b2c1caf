//! One PTX file: its variables, and where its functions are.

use std::collections::HashMap;
use std::sync::Arc;

use super::declaration::{self, Linkage, Space, Variable};
use super::lexer::{Lexer, Token};
use super::{Result, expression};

pub(crate) struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub params: Vec<Variable>,
    pub results: Vec<Variable>,
    /// The offset and the line just after its `{`. A prototype has none.
    pub body: Option<(usize, u32)>,
}

#[derive(Default)]
pub(crate) struct Unit {
    pub(super) text: String,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// The two names of each `.alias`: the new one, then the function's own.
    pub aliases: Vec<(String, String)>,
    /// The source files that `.loc` refers to by number.
    pub(super) files: HashMap<u32, Arc<str>>,
}

impl Unit {
    pub fn parse(text: &str) -> Result<Self> {
        let mut unit = Self { text: text.to_owned(), ..Self::default() };
        let mut lexer = Lexer::new(text, 0, 1);
        while lexer.token != Token::End {
            unit.statement(&mut lexer)?;
        }
        Ok(unit)
    }

    fn statement(&mut self, lexer: &mut Lexer) -> Result<()> {
        let linkage = linkage(lexer);
        let (Token::Dotted(directive), line) = (lexer.token, lexer.line) else {
            return Err(lexer.unexpected("a directive"));
        };
        if Space::named(directive).is_some() {
            self.variables.extend(declaration::statement(lexer, linkage)?);
            return Ok(());
        }
        lexer.advance();
        match directive {
            "version" => _ = lexer.advance(),
            "target" => while lexer.name().is_ok() && lexer.take_mark(b',') {},
            "address_size" if expression::count(lexer)? == 64 => {}
            "address_size" => return Err(lexer.error("only 64-bit addresses are simulated")),
            "entry" | "func" => {
                self.functions.push(function(lexer, linkage, directive == "entry")?)
            }
            "file" => {
                let number = expression::count(lexer)?;
                let Token::Text(name) = lexer.token else { return Err(lexer.unexpected("a path")) };
                self.files.insert(number, unescape(name).into());
                lexer.skip_line(line);
            }
            "alias" => {
                let alias = lexer.name()?.to_owned();
                lexer.expect(b',')?;
                self.aliases.push((alias, lexer.name()?.to_owned()));
                lexer.expect(b';')?;
            }
            "section" => {
                lexer.advance();
                lexer.skip_braces()?;
            }
            "pragma" => lexer.skip_past(b';')?,
            _ => return Err(lexer.error(format!("the directive `.{directive}` is not known"))),
        }
        Ok(())
    }
}

fn linkage(lexer: &mut Lexer) -> Linkage {
    let linkage = match lexer.token {
        Token::Dotted("visible") => Linkage::Visible,
        Token::Dotted("weak" | "common") => Linkage::Weak,
        Token::Dotted("extern") => Linkage::Extern,
        _ => return Linkage::Internal,
    };
    lexer.advance();
    linkage
}

fn function(lexer: &mut Lexer, linkage: Linkage, is_kernel: bool) -> Result<Function> {
    let results = declaration::parameters(lexer)?;
    let name = lexer.name()?.to_owned();
    let params = declaration::parameters(lexer)?;
    // The driver reads `.maxntid` and its like, so they are passed over here.
    while !matches!(lexer.token, Token::Mark(b'{' | b';') | Token::End) {
        if lexer.advance() == Token::Dotted("pragma") {
            lexer.skip_past(b';')?;
        }
    }
    let mut body = None;
    if !lexer.take_mark(b';') {
        body = Some((lexer.end, lexer.line));
        lexer.skip_braces()?;
    }
    Ok(Function { name, linkage, is_kernel, params, results, body })
}

/// cicc writes a path's bytes beyond ASCII in octal, and puts a backslash before `\` and `"`.
fn unescape(path: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), path.as_bytes());
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}
