//! Splits PTX into tokens.

use super::{Result, SyntaxError};

/// Deeper brackets are refused, so that no input can overflow the parser's stack.
pub(super) const MAX_NESTING: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    /// A string, without its quotes.
    Text(&'a str),
    Mark(u8),
    End,
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    /// The token that comes next.
    pub token: Token<'a>,
    /// Where that token ends.
    pub end: usize,
    pub line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, offset: usize, line: u32) -> Self {
        let mut lexer = Self { text, token: Token::End, end: offset, line };
        lexer.advance();
        lexer
    }

    /// Moves on, and returns the token that it leaves.
    pub fn advance(&mut self) -> Token<'a> {
        self.skip_blanks();
        let (start, bytes) = (self.end, self.text.as_bytes());
        let next = match bytes.get(start) {
            None => Token::End,
            Some(b'"') => Token::Text(self.string()),
            Some(b'0'..=b'9') => Token::Number(self.number()),
            Some(b'.') => Token::Dotted(self.modifier()),
            Some(&byte) if is_name_byte(byte) || byte == b'%' => {
                self.end = self.end_of_name(start + 1);
                Token::Name(&self.text[start..self.end])
            }
            Some(&byte) => {
                self.end += 1;
                Token::Mark(byte)
            }
        };
        std::mem::replace(&mut self.token, next)
    }

    fn end_of_name(&self, start: usize) -> usize {
        start + self.text.as_bytes()[start..].iter().take_while(|byte| is_name_byte(**byte)).count()
    }

    fn modifier(&mut self) -> &'a str {
        let start = self.end + 1;
        self.end = self.end_of_name(start);
        while self.text[self.end..].starts_with("::") {
            self.end = self.end_of_name(self.end + 2);
        }
        &self.text[start..self.end]
    }

    fn number(&mut self) -> &'a str {
        let start = self.end;
        loop {
            self.end = self.end_of_name(self.end + 1);
            let so_far = &self.text[start..self.end];
            let is_in_exponent = so_far
                .strip_suffix(['e', 'E'])
                .is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_digit() || it == b'.'));
            match self.text.as_bytes().get(self.end) {
                Some(b'.') => {}
                Some(b'+' | b'-') if is_in_exponent => {}
                _ => return so_far,
            }
        }
    }

    fn string(&mut self) -> &'a str {
        let (rest, mut is_escaped) = (&self.text[self.end + 1..], false);
        let len = rest.bytes().position(|byte| {
            let ends = byte == b'\n' || (byte == b'"' && !is_escaped);
            is_escaped = byte == b'\\' && !is_escaped;
            ends
        });
        let text = &rest[..len.unwrap_or(rest.len())];
        self.end = (self.end + text.len() + 2).min(self.text.len());
        text
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = &self.text.as_bytes()[self.end..];
            let len = match rest {
                [b' ' | b'\t' | b'\r' | b'\n' | 0, ..] => 1,
                [b'/', b'/', ..] => rest.iter().take_while(|byte| **byte != b'\n').count(),
                [b'/', b'*', inside @ ..] => {
                    inside.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |at| at + 4)
                }
                _ => return,
            };
            self.line += rest[..len].iter().filter(|byte| **byte == b'\n').count() as u32;
            self.end += len;
        }
    }

    /// Takes the next token if it is `token`.
    pub fn take(&mut self, token: Token) -> bool {
        let is_next = self.token == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn take_mark(&mut self, mark: u8) -> bool {
        self.take(Token::Mark(mark))
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        match self.take_mark(mark) {
            true => Ok(()),
            false => Err(self.unexpected(&format!("`{}`", char::from(mark)))),
        }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(name)
    }

    /// Reads items with commas between them, and then the mark `close`.
    pub fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take_mark(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips everything up to and including `mark`.
    pub fn skip_past(&mut self, mark: u8) -> Result<()> {
        while !matches!(self.token, Token::End) && self.token != Token::Mark(mark) {
            self.advance();
        }
        self.expect(mark)
    }

    /// Skips the rest of the line `line`, for the directives that end with no semicolon.
    pub fn skip_line(&mut self, line: u32) {
        while self.line == line && self.token != Token::End {
            self.advance();
        }
    }

    /// Skips from a `{` to its `}`.
    pub fn skip_braces(&mut self) -> Result<()> {
        self.expect(b'{')?;
        let mut depth = 1_usize;
        while depth > 0 {
            match self.advance() {
                Token::Mark(b'{') => depth += 1,
                Token::Mark(b'}') => depth -= 1,
                Token::End => return Err(self.unexpected("`}`")),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, message: message.into() }
    }

    pub fn unexpected(&self, wanted: &str) -> SyntaxError {
        let found = match self.token {
            Token::Name(text) | Token::Number(text) | Token::Text(text) => format!("`{text}`"),
            Token::Dotted(text) => format!("`.{text}`"),
            Token::Mark(mark) => format!("`{}`", mark.escape_ascii()),
            Token::End => "the end".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}
