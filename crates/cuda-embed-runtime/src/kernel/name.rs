//! Compares a name that a program asks for with the compiler's spelling of it.

/// A kernel's name as a program gave it.
pub(super) struct Name<'a> {
    text: &'a str,
    /// What comes before the template arguments.
    template: &'a str,
    arguments: Vec<Token<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// The value of an integer, a character or a `bool`.
    Number(u64),
    /// An integer type.
    Integer {
        bits: u8,
        is_unsigned: bool,
    },
    Text(&'a str),
}

impl<'a> Name<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let (template, arguments) = split(text);
        Self { text, template, arguments: tokens(arguments) }
    }

    /// Whether `known` is the same text, but for spaces.
    pub(super) fn spells(&self, known: &str) -> bool {
        without_spaces(self.text).eq(without_spaces(known))
    }

    /// Whether `known` is the same template with arguments of the same values.
    pub(super) fn means(&self, known: &str) -> bool {
        let (template, arguments) = split(known);
        without_spaces(self.template).eq(without_spaces(template))
            && self.arguments == tokens(arguments)
    }
}

fn split(name: &str) -> (&str, &str) {
    name.split_at(name.find('<').unwrap_or(name.len()))
}

fn without_spaces(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !c.is_whitespace())
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];
    let is_integer = |word: &&str| INTEGER_WORDS.contains(word);
    let words = words(text);
    let runs = words.chunk_by(|a, b| is_integer(a) && is_integer(b));
    let all: Vec<_> = runs
        .map(|run| if is_integer(&run[0]) { integer_type(run) } else { token(run[0]) })
        .collect();
    without_casts(&all)
}

/// The compiler writes a value of a small integer type with a cast: `(short)4`, `(short)(-3)`.
fn without_casts<'a>(mut rest: &[Token<'a>]) -> Vec<Token<'a>> {
    use Token::{Number, Text};
    let mut kept = Vec::new();
    while let [first, others @ ..] = rest {
        rest = match rest {
            [Text("("), _, Text(")"), Number(_) | Text("-" | "("), ..] => &rest[3..],
            [Text("("), Text("-"), Number(_), Text(")"), after @ ..] => {
                kept.extend(&rest[1..3]);
                after
            }
            _ => {
                kept.push(*first);
                others
            }
        };
    }
    kept
}

/// Identifiers, numbers and character literals whole, and every other character on its own.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let len = match first {
            '\'' => text.get(2..).and_then(|rest| rest.find('\'')).map_or(0, |end| end + 3),
            _ => text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()),
        };
        let (word, rest) = text.split_at(len.max(first.len_utf8()));
        if !first.is_whitespace() {
            words.push(word);
        }
        text = rest;
    }
    words
}

/// `long` counts as 64 bits, as it does on Linux.
fn integer_type<'a>(words: &[&'a str]) -> Token<'a> {
    if words == ["char"] {
        return Token::Text("char");
    }
    let sizes = [("char", 8), ("short", 16), ("long", 64)];
    let bits = sizes.iter().find(|(word, _)| words.contains(word)).map_or(32, |size| size.1);
    Token::Integer { bits, is_unsigned: words.contains(&"unsigned") }
}

fn token(word: &str) -> Token<'_> {
    let integer = |bits| Token::Integer { bits, is_unsigned: word.starts_with(['u', 's']) };
    match word {
        "false" => Token::Number(0),
        "true" => Token::Number(1),
        "half" => Token::Text("__half"),
        "nv_bfloat16" => Token::Text("__nv_bfloat16"),
        "int8_t" | "uint8_t" => integer(8),
        "int16_t" | "uint16_t" => integer(16),
        "int32_t" | "uint32_t" => integer(32),
        "int64_t" | "uint64_t" | "size_t" => integer(64),
        _ => number(word).map_or(Token::Text(word), Token::Number),
    }
}

fn number(word: &str) -> Option<u64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match digits.as_bytes() {
        [b'\'', plain, b'\''] => return Some((*plain).into()),
        [b'\'', b'\\', .., b'\''] => (&digits[2..digits.len() - 1], 8),
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
