//! Splits preprocessed C or C++ into tokens.
//!
//! Build scripts are not optimised and the text has megabytes, so this indexes bytes in plain loops.

use super::markers::marker;

/// A word, a literal, a run of operator signs, a bracket, or a directive's whole line.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a [u8],
    /// Where the line markers place it. The name keeps its escapes.
    pub file: &'a [u8],
    pub line: u32,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        matches!(self.text[0], b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| word.as_bytes() == self.text)
    }
}

pub(super) fn tokens(text: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::with_capacity(text.len() / 8);
    for token in Tokens::new(text) {
        tokens.push(token);
    }
    tokens
}

pub(super) struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    file: &'a [u8],
    line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, file: b"", line: 1 }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let (text, mut at, len) = (self.text, self.at, self.text.len());
        while at < len {
            let start = at;
            at += 1;
            match text[start] {
                b'\n' => {
                    self.line = self.line.wrapping_add(1);
                    continue;
                }
                ..=b' ' => continue,
                b'#' => {
                    while at < len && text[at] != b'\n' && text[at] != b'\r' {
                        at += 1;
                    }
                    if let Some(marker) = marker(&text[start..at]) {
                        self.line = marker.line.wrapping_sub(1);
                        self.file = if marker.name.is_empty() { self.file } else { marker.name };
                        continue;
                    }
                }
                b'"' | b'\'' => at = end_of_literal(text, start),
                b'0'..=b'9' => {
                    while at < len
                        && matches!(text[at], b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'\'')
                    {
                        at += 1;
                    }
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => {
                    while at < len
                        && matches!(text[at], b'a'..=b'z' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'$' | 0x80..)
                    {
                        at += 1;
                    }
                    if at < len
                        && text[at] == b'"'
                        && matches!(&text[start..at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
                    {
                        at = end_of_raw_string(text, at);
                    }
                }
                // `- -x` is not `--x`.
                b'+' | b'-' | b'&' | b'|' | b'<' | b'>' | b'=' | b'!' | b'^' | b'/' | b'%' => {
                    while at < len
                        && matches!(text[at], b'+' | b'-' | b'&' | b'|' | b'<' | b'>' | b'=')
                    {
                        at += 1;
                    }
                }
                _ => {}
            }
            self.at = at;
            return Some(Token { text: &text[start..at], file: self.file, line: self.line });
        }
        None
    }
}

fn end_of_literal(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while at < text.len() && text[at] != text[start] && text[at] != b'\n' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

fn end_of_raw_string(text: &[u8], quote: usize) -> usize {
    let rest = &text[quote + 1..];
    let delimiter = rest.split(|byte| *byte == b'(').next().unwrap_or_default();
    let end = [b")", delimiter, b"\""].concat();
    let found = rest.windows(end.len()).position(|window| window == end);
    found.map_or(text.len(), |at| quote + 1 + at + end.len())
}

/// The index after the bracket that closes the one at `open`.
pub(super) fn end_of_group(tokens: &[Token], open: usize) -> Option<usize> {
    let (mut at, mut depth, len) = (open, 0, tokens.len());
    while at < len {
        match tokens[at].text[0] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth <= 0 {
            return Some(at);
        }
    }
    None
}

/// Whether the text has the type `long`, and not only `long long` or `long double`.
pub(crate) fn has_plain_long(text: &[u8]) -> bool {
    let tokens = tokens(text);
    let mut types = tokens
        .split(|token| !token.is_any(&["long", "double", "int", "unsigned", "signed", "const"]));
    types.any(|words| {
        words
            .iter()
            .filter(|word| word.is_any(&["long", "double"]))
            .map(|word| word.text)
            .eq([b"long"])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hide_brackets_and_markers_give_places() {
        let text =
            "# 7 \"a.cu\" 1\nf(\"\\\"}\", '{', 1'000, R\"x()\"})x\")\r\n#pragma unroll 2\r\n- -b";
        let tokens = tokens(text.as_bytes());
        let texts = Vec::from_iter(tokens.iter().map(|token| str::from_utf8(token.text).unwrap()));
        assert_eq!(
            texts.join("|"),
            r#"f|(|"\"}"|,|'{'|,|1'000|,|R"x()"})x"|)|#pragma unroll 2|-|-|b"#
        );
        assert_eq!(end_of_group(&tokens, 1), Some(10));
        assert_eq!((tokens[0].file, tokens[0].line, tokens[13].line), (&b"a.cu"[..], 7, 9));
    }
}
