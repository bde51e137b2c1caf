//! PTX as tokens. Build scripts run this unoptimised, so the hot loops use no iterators.

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// Where `text` starts in the input.
    base: usize,
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], base: usize) -> Self {
        Self { text, base, rest: text }
    }

    /// The next directive, word, string or punctuation mark. Empty at the end.
    pub fn next(&mut self) -> &'a [u8] {
        loop {
            let start = self.rest;
            self.rest = match start {
                [] => return start,
                [b' ' | b'\t'..=b'\r', rest @ ..] => {
                    self.rest = rest;
                    continue;
                }
                [b'/', b'/', rest @ ..] | [b'#', rest @ ..] => {
                    self.rest = after_line(rest);
                    continue;
                }
                [b'/', b'*', rest @ ..] => {
                    self.rest = after_comment(rest);
                    continue;
                }
                [b'"', rest @ ..] => after_string(rest),
                [
                    b'.' | b'%' | b'$' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z',
                    rest @ ..,
                ] => after_word(rest),
                [_, rest @ ..] => rest,
            };
            return &start[..start.len() - self.rest.len()];
        }
    }

    /// Takes the next token if it is `token`.
    pub fn eat(&mut self, token: &[u8]) -> bool {
        let mut ahead = self.clone();
        let found = ahead.next() == token;
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.next();
        if found == token.as_bytes() {
            Ok(())
        } else {
            Err(self.expected(&format!("`{token}`"), found))
        }
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let token = self.next();
        let (digits, radix) = match token.strip_suffix(b"U").unwrap_or(token) {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
            digits @ [b'0', ..] => (digits, 8),
            digits => (digits, 10),
        };
        let number = str::from_utf8(digits).ok().and_then(|d| u64::from_str_radix(d, radix).ok());
        number.and_then(|n| n.try_into().ok()).ok_or_else(|| self.expected("a number", token))
    }

    /// Skips to just after the `}` that closes the `{` last taken. Nearly all PTX goes by here.
    pub fn skip_block(&mut self) -> Result<()> {
        let mut depth = 1_usize;
        let mut rest = self.rest;
        while let [byte, tail @ ..] = after_plain_code(rest) {
            rest = tail;
            match *byte {
                b'{' => depth += 1,
                b'}' if depth == 1 => {
                    self.rest = rest;
                    return Ok(());
                }
                b'}' => depth -= 1,
                b'"' => rest = after_string(rest),
                b'/' => match rest {
                    [b'/', tail @ ..] => rest = after_line(tail),
                    [b'*', tail @ ..] => rest = after_comment(tail),
                    _ => {}
                },
                _ => {}
            }
        }
        Err(self.error(ErrorKind::Truncated, 1, "the text ends before this `{` is closed"))
    }

    #[cfg(feature = "host")]
    pub fn skip_line(&mut self) {
        self.rest = after_line(self.rest);
    }

    pub fn position(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// The error for `found`, the token last taken.
    pub fn expected(&self, what: &str, found: &[u8]) -> Error {
        if found.is_empty() {
            return self.error(ErrorKind::Truncated, 0, &format!("the text ends before {what}"));
        }
        let shown = found[..found.len().min(40)].escape_ascii();
        self.error(ErrorKind::Corrupt, found.len(), &format!("expected {what}, found `{shown}`"))
    }

    fn error(&self, kind: ErrorKind, back: usize, message: &str) -> Error {
        let at = self.position().saturating_sub(back);
        let line = 1 + self.text[..at].iter().filter(|&&byte| byte == b'\n').count();
        Error::new(kind, self.base + at, format!("line {line} of the PTX: {message}"))
    }
}

/// Skips, eight bytes at a time, to the first byte that could be a brace, a quote or a slash.
fn after_plain_code(mut rest: &[u8]) -> &[u8] {
    const EACH: u64 = u64::MAX / 0xFF;
    const LOW: u64 = EACH * 0x7F;
    const HIGH: u64 = EACH * 0x80;
    const QUOTES: u64 = EACH * b'"' as u64;
    const SLASHES: u64 = EACH * b'/' as u64;
    const BRACE_TO_HIGH: u64 = EACH * (0x80 - b'{' as u64);
    while let [a, b, c, d, e, f, g, h, tail @ ..] = rest {
        // With each top bit clear, no sum below carries into the next byte.
        let word = u64::from_le_bytes([*a, *b, *c, *d, *e, *f, *g, *h]) & LOW;
        let neither = ((word ^ QUOTES) + LOW) & ((word ^ SLASHES) + LOW);
        let found = (!neither | (word + BRACE_TO_HIGH)) & HIGH;
        if found != 0 {
            return &rest[found.trailing_zeros() as usize / 8..];
        }
        rest = tail;
    }
    rest
}

fn after_word(mut rest: &[u8]) -> &[u8] {
    while let [b'$' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z', tail @ ..] = rest {
        rest = tail;
    }
    rest
}

fn after_line(mut rest: &[u8]) -> &[u8] {
    loop {
        match rest {
            [] | [b'\n' | b'\r', ..] => return rest,
            [_, tail @ ..] => rest = tail,
        }
    }
}

fn after_comment(mut rest: &[u8]) -> &[u8] {
    loop {
        match rest {
            [] => return rest,
            [b'*', b'/', tail @ ..] => return tail,
            [_, tail @ ..] => rest = tail,
        }
    }
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    loop {
        match rest {
            [] => return rest,
            [b'"' | b'\n', tail @ ..] => return tail,
            [b'\\', _, tail @ ..] | [_, tail @ ..] => rest = tail,
        }
    }
}
