//! Reads the declarations of a `.cudafe1.gpu` file: the device code, lowered to C.
//!
//! cicc writes this file on its way. Its format is not documented, so whatever has an unknown shape
//! is an error here, and the caller then compiles everything.

use super::program::Obstacle;
use super::tokens::{Token, end_of_group};

/// These take parentheses, and say nothing about what is being declared.
const ANNOTATIONS: [&str; 5] =
    ["__attribute__", "__declspec", "___device__", "__launch_bounds__", "__align__"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Type,
    Function,
    Kernel,
    /// Each image would have its own copy of it.
    Variable,
    /// Each block has its own copy in any case.
    SharedMemory,
}

pub(super) struct Declaration<'a> {
    pub kind: Kind,
    /// One name, but for an enum, which also declares its values.
    pub names: Vec<&'a [u8]>,
    pub tokens: &'a [Token<'a>],
    /// Where a function's body starts among the tokens.
    pub body: Option<usize>,
    /// The `#pragma pack` in force.
    pub packing: &'a [u8],
}

impl Declaration<'_> {
    /// Whether it is more than a prototype, or than the name of an incomplete type.
    pub fn defines_something(&self) -> bool {
        match self.kind {
            Kind::Function | Kind::Kernel => self.body.is_some(),
            Kind::Type => !matches!(self.tokens, [_keyword, _name, _semicolon]),
            Kind::Variable | Kind::SharedMemory => true,
        }
    }
}

pub(super) fn declarations<'a>(
    mut tokens: &'a [Token<'a>],
) -> Result<Vec<Declaration<'a>>, Obstacle> {
    let (mut all, mut packing) = (Vec::new(), &b""[..]);
    while let [first, rest @ ..] = tokens {
        match first.text {
            // The first pair surrounds the declarations of built-in functions.
            b"#if !defined(__CUDABE__)"
            | b"#endif"
            | b";"
            | b"#include \"crt/device_runtime.h\""
            | b"#include \"common_functions.h\"" => tokens = rest,
            b"#pragma pack()" => (packing, tokens) = (b"", rest),
            text if text.starts_with(b"#pragma pack(") => (packing, tokens) = (text, rest),
            [b'#', ..] => return Err(unknown(&tokens[..1])),
            _ => {
                let (len, body) = extent(tokens).ok_or_else(|| unknown(tokens))?;
                let own;
                (own, tokens) = tokens.split_at(len);
                // This precedes each member function.
                if matches!(own, [_, _, text, _, _] if text.text == b"\".align 2\"") {
                    continue;
                }
                if first.is_any(&["__asm__", "__asm", "asm"]) {
                    let why = "it has assembly outside of any function";
                    return Err(Obstacle::at(first, why.to_owned()));
                }
                let (kind, names) =
                    identify(&own[..body.unwrap_or(len)]).ok_or_else(|| unknown(own))?;
                all.push(Declaration { kind, names, tokens: own, body, packing });
            }
        }
    }
    Ok(all)
}

fn unknown(tokens: &[Token]) -> Obstacle {
    let start = tokens.iter().take(12).map(|token| String::from_utf8_lossy(token.text));
    let start = Vec::from_iter(start).join(" ");
    Obstacle::at(&tokens[0], format!("nvcc lowers it to something unknown: `{start}`"))
}

/// The length of the first declaration, and the start of its body if it defines a function.
fn extent(tokens: &[Token]) -> Option<(usize, Option<usize>)> {
    let (mut at, mut has_parameters, mut has_value) = (0, false, false);
    loop {
        match tokens.get(at)?.text {
            b";" => return Some((at + 1, None)),
            b"{" if has_parameters && !has_value => {
                return Some((end_of_group(tokens, at)?, Some(at)));
            }
            b"(" | b"[" | b"{" => {
                has_parameters |=
                    tokens[at].text == b"(" && !tokens[at.checked_sub(1)?].is_any(&ANNOTATIONS);
                at = end_of_group(tokens, at)?;
            }
            b")" | b"]" | b"}" => return None,
            text => (at, has_value) = (at + 1, has_value || text == b"="),
        }
    }
}

/// What a declaration declares. `head` lacks a function's body.
fn identify<'a>(head: &[Token<'a>]) -> Option<(Kind, Vec<&'a [u8]>)> {
    let has = |word: &str| {
        head.iter().take_while(|token| token.text != b"=").any(|token| token.is_any(&[word]))
    };
    let plain = without_annotations(head)?;
    let mut names = declared_names(&plain)?;
    let kind = match () {
        _ if has("__global__") => Kind::Kernel,
        _ if has("___device__") => Kind::Function,
        _ if has("__shared__") => Kind::SharedMemory,
        _ if has("__device__") || has("__constant__") || has("__managed__") => Kind::Variable,
        _ if plain.first()?.is_any(&["struct", "union", "enum", "typedef"]) => Kind::Type,
        _ => return None,
    };
    if kind == Kind::Type && plain[0].text == b"enum" {
        let values =
            plain.windows(2).filter(|pair| pair[0].is_any(&["{", ","]) && pair[1].is_word());
        names.extend(values.map(|pair| pair[1].text));
    }
    (kind == Kind::Type || names.len() == 1).then_some((kind, names))
}

fn without_annotations<'a>(head: &[Token<'a>]) -> Option<Vec<Token<'a>>> {
    let (mut plain, mut at) = (Vec::new(), 0);
    let is_enum = head[0].text == b"enum";
    while let Some(token) = head.get(at).filter(|token| is_enum || token.text != b"=") {
        at += 1;
        match token.text[0] == b'_' && token.is_any(&ANNOTATIONS) {
            true => at = end_of_group(head, at)?,
            false => plain.push(*token),
        }
    }
    Some(plain)
}

/// The words that stand where C puts a declared name, as in `float (*name)[3]` or `struct name {`.
fn declared_names<'a>(plain: &[Token<'a>]) -> Option<Vec<&'a [u8]>> {
    let is_pointer = |at: usize| plain.get(at).is_some_and(|token| token.text == b"*");
    let (mut names, mut at) = (Vec::new(), 0);
    while let Some(token) = plain.get(at) {
        let opens_declarator = |at: usize| {
            plain[at].text == b"("
                && (is_pointer(at + 1) || plain.get(at + 1).is_some_and(|next| next.text == b"("))
        };
        if token.is_any(&["(", "[", "{"]) && !opens_declarator(at) {
            at = end_of_group(plain, at)?;
            continue;
        }
        at += 1;
        let is_specifier = plain
            .get(at)
            .is_some_and(|next| next.is_word() || is_pointer(at) || opens_declarator(at));
        if token.is_word() && !is_specifier {
            names.push(token.text);
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::super::tokens::tokens;
    use super::*;

    fn read(text: &str) -> Result<Vec<(Kind, String)>, String> {
        let tokens = tokens(text.as_bytes());
        let named = |it: &Declaration| (it.kind, String::from_utf8(it.names.join(&b' ')).unwrap());
        Ok(declarations(&tokens).map_err(|it| it.why)?.iter().map(named).collect())
    }

    #[test]
    fn each_shape_of_declaration_has_its_kind_and_name() {
        for (text, kind, names) in [
            ("struct S;", Kind::Type, "S"),
            ("struct S {int a; int (*f)(int);} __attribute__((__aligned__(16)));", Kind::Type, "S"),
            ("enum E {A = 1,\nB};", Kind::Type, "E A B"),
            ("typedef unsigned long size_t;", Kind::Type, "size_t"),
            ("typedef int (*F)(int x);", Kind::Type, "F"),
            (
                "__device_builtin__ ___device__(extern __no_sc__) int printf(const char *, ...);",
                Kind::Function,
                "printf",
            ),
            ("___device__(static) struct S (*f(int x))[3]{ { return 0; }}", Kind::Function, "f"),
            (
                "__launch_bounds__(128,4) __global__ __var_used__ void k(\nint *p){{}}",
                Kind::Kernel,
                "k",
            ),
            (
                "static __constant__ __var_used__ struct S t[2] = {{1,f(2)},{.a = 3}};",
                Kind::Variable,
                "t",
            ),
            ("__device__ float (*v)[3] __attribute__((__aligned__(64)));", Kind::Variable, "v"),
            ("extern __shared__ float s[];", Kind::SharedMemory, "s"),
        ] {
            assert_eq!(read(text), Ok(vec![(kind, names.to_owned())]), "{text}");
        }
    }

    #[test]
    fn an_unknown_shape_is_an_error() {
        for text in [
            "#define A 1",
            "__new__(1) __global__ void k(void){}",
            "int host;",
            "__global__ void k(void){",
            "}",
        ] {
            assert!(read(text).is_err_and(|why| why.contains("unknown")), "{text}");
        }
    }
}
