//! What template arguments and parameter lists mean, as far as that shows without a compiler.

use std::borrow::Cow;

use crate::parts::char_literal;

/// A name, a value or a mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// The namespaces and classes before a name.
    scopes: Vec<String>,
    /// A scalar type has its name in Rust. An integer, a character or a `bool` is a decimal number.
    pub text: String,
}

impl Token {
    /// Whether the two can be one thing. Either may leave out scopes, as nvcc does.
    pub fn fits(&self, other: &Self) -> bool {
        let is_among = |few: &Self, many: &Self| {
            let mut many = many.scopes.iter();
            few.scopes.iter().all(|scope| many.any(|other| other == scope))
        };
        self.text == other.text && (is_among(self, other) || is_among(other, self))
    }
}

/// Whether each token [fits](Token::fits) the other's.
pub fn same_meaning(a: &[Token], b: &[Token]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.fits(b))
}

/// The tokens of `text`, with one spelling for each scalar type and each value.
pub fn meaning(text: &str) -> Vec<Token> {
    let text = with_numbers_for_characters(text);
    let text = text.replace(crate::pattern::UNNAMED_NAMESPACE, "");
    let mut tokens = Vec::<Token>::new();
    for (scopes, word) in scoped(&text) {
        let mut text = number(word).map_or_else(|| word.to_owned(), |value| value.to_string());
        if is_number(&text) {
            if tokens.pop_if(|last| last.text == "-").is_some() {
                text.insert(0, '-');
            }
        } else if let [.., open, value] = &tokens[..]
            && (&*open.text, word) == ("(", ")")
            && is_number(&value.text)
        {
            // The compiler writes `(short)(-3)`.
            text = value.text.clone();
            tokens.truncate(tokens.len() - 2);
        }
        if is_number(&text) {
            drop_cast(&mut tokens);
        }
        tokens.push(Token { scopes: scopes.into_iter().map(str::to_owned).collect(), text });
    }
    tokens
}

/// Removes the cast that `tokens` end in, if they do.
fn drop_cast(tokens: &mut Vec<Token>) {
    if tokens.last().is_some_and(|last| last.text == ")") {
        let mut depth = 0;
        let open = tokens.iter().rposition(|token| {
            depth += i32::from(token.text == ")") - i32::from(token.text == "(");
            depth == 0
        });
        tokens.truncate(open.unwrap_or(tokens.len()));
    }
}

fn is_number(text: &str) -> bool {
    text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
}

fn number(word: &str) -> Option<u128> {
    let (digits, radix) = match word.as_bytes() {
        b"false" => return Some(0),
        b"true" => return Some(1),
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u128::from_str_radix(digits, radix).ok()
}

fn with_numbers_for_characters(mut text: &str) -> Cow<'_, str> {
    let mut plain = String::new();
    while let Some(at) = text.find('\'') {
        let literal = char_literal(&text[at..]).unwrap_or("'");
        match character(literal) {
            Some(value) => {
                let before = text[..at].trim_end_matches("u8").trim_end_matches(['L', 'u', 'U']);
                plain += &format!("{before} {value} ");
            }
            None => plain += &text[..at + literal.len()],
        }
        text = &text[at + literal.len()..];
    }
    if plain.is_empty() { text.into() } else { (plain + text).into() }
}

fn character(literal: &str) -> Option<u32> {
    let inside = literal.get(1..literal.len() - 1)?;
    match inside.as_bytes() {
        [plain] => Some((*plain).into()),
        [b'\\', b'0'..=b'7', ..] => u32::from_str_radix(&inside[1..], 8).ok(),
        [b'\\', b'x', ..] => u32::from_str_radix(&inside[2..], 16).ok(),
        // The letters stand for the codes from 7 on.
        [b'\\', letter] => Some(
            (7..).zip(b"abtnvfr").find(|it| it.1 == letter).map_or((*letter).into(), |it| it.0),
        ),
        _ => None,
    }
}

/// Equal for two spellings of a type. Scopes are dropped, and values stay as they are written.
///
/// `bind!` makes names from a hash of this, so its result for a text must never change.
pub fn key(text: &str) -> Vec<&str> {
    scoped(text).into_iter().map(|(_, word)| word).collect()
}

/// Each word with its scopes.
fn scoped(text: &str) -> Vec<(Vec<&str>, &str)> {
    let (mut scoped, mut scopes) = (Vec::<(Vec<&str>, &str)>::new(), Vec::new());
    for word in words(text) {
        let word = match word {
            "::" => {
                if let Some((outer, inner)) = scoped.pop_if(|(_, last)| is_word(last)) {
                    scopes = outer;
                    scopes.push(inner);
                }
                continue;
            }
            "usize" => "u64",
            "isize" => "i64",
            _ => word,
        };
        // `T const` is `const T`.
        let is_late = word == "const" && scoped.last().is_some_and(|(_, last)| is_word(last));
        scoped.insert(scoped.len() - usize::from(is_late), (std::mem::take(&mut scopes), word));
    }
    scoped
}

/// Words and marks, with Rust's names for the scalar types, and integers without their suffixes.
pub fn words(mut text: &str) -> Vec<&str> {
    let mut raw = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c| !is_word_char(c)).unwrap_or(text.len());
        let len = if text.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
        raw.extend((!first.is_whitespace()).then_some(&text[..len]));
        text = &text[len..];
    }
    let is_integer =
        |word: &str| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word);
    let runs = raw.chunk_by(|a, b| is_integer(a) && is_integer(b));
    runs.map(|run| if is_integer(run[0]) { integer(run) } else { single(run[0]) }).collect()
}

fn integer(words: &[&str]) -> &'static str {
    let has = |word| words.contains(&word);
    let [signed, unsigned] = match () {
        () if words == ["char"] => return "char",
        () if has("char") => ["i8", "u8"],
        () if has("short") => ["i16", "u16"],
        () if has("long") => ["i64", "u64"],
        () => ["i32", "u32"],
    };
    if has("unsigned") { unsigned } else { signed }
}

fn single(token: &str) -> &str {
    match token {
        "float" => "f32",
        "double" => "f64",
        "half" | "__half" => "f16",
        "nv_bfloat16" | "__nv_bfloat16" => "bf16",
        "__nv_fp8_e4m3" => "f8e4m3",
        "__nv_fp8_e5m2" => "f8e5m2",
        "size_t" => "usize",
        "ptrdiff_t" => "isize",
        "int8_t" => "i8",
        "int16_t" => "i16",
        "int32_t" => "i32",
        "int64_t" => "i64",
        "uint8_t" => "u8",
        "uint16_t" => "u16",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
            token.trim_end_matches(['u', 'U', 'l', 'L'])
        }
        _ => token,
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instance_have_one_meaning() {
        for (a, b) in [
            ("<size_t,ns::A, 4U, W<half> >", "< unsigned long int, A,4,W<__half>>"),
            ("<std::uint32_t, f32>", "<unsigned, float>"),
            ("<n::Q const*>", "<const Q *>"),
            ("<cub::_V_3::Policy>", "<cub::Policy>"),
            ("<(anonymous namespace)::A>", "<A>"),
            ("<(short)(-3), (unsigned char)200, (n::Mode)1>", "<-3, 0xC8, true>"),
            (r"<'a', ',', '\n', '\310', '\x41', '\'', L'b', ' '>", "<97,44,10,200,65,39,98,32>"),
            ("<0400, 0b11, (W<int>::E)-1>", "<256UL, 3, (-1)>"),
        ] {
            assert!(same_meaning(&meaning(a), &meaning(b)), "{a} and {b}");
        }
        for (a, b) in [
            ("<char>", "<signed char>"),
            ("<int, long>", "<long>"),
            ("<a::T>", "<b::T>"),
            ("<-3>", "<3>"),
            ("<void(int)>", "<void>"),
            ("<'é'>", "<'\\'>"),
        ] {
            assert!(!same_meaning(&meaning(a), &meaning(b)), "{a} and {b}");
        }
    }
}
