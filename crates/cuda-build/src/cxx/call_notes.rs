//! What decides how a function is called, and shows in its source but not in its DWARF.

use std::collections::BTreeSet;

use super::host_functions::host_functions;
use super::tokens::{Token, end_of_group, tokens};

/// A function that has this attribute.
pub(crate) const MS_ABI: &str = "ms_abi";
/// A class that may be packed.
pub(crate) const PACKED: &str = "packed";
/// A class that may have an unnamed bit-field.
pub(crate) const UNNAMED_BITS: &str = "unnamed_bits";

const NOT_TYPES: [&str; 4] = ["public", "private", "protected", "final"];
const INTEGER_WORDS: [&str; 7] = ["int", "unsigned", "signed", "long", "short", "char", "bool"];

/// Each note is one of the constants above, a space and a name. A name has no scope and no template
/// arguments, and that of an unnamed class is empty.
pub(crate) fn call_notes(text: &str) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    if text.contains(MS_ABI) {
        let functions = host_functions(text.as_bytes()).into_iter();
        let marked = functions.filter(|function| function.has_ms_abi && function.may_be_exported);
        notes.extend(marked.map(|function| format!("{MS_ABI} {}", function.name)));
    }
    let (tokens, mut packings) = (tokens(text.as_bytes()), vec![false]);
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            [b'#', ..] => follow_pragma(&String::from_utf8_lossy(token.text), &mut packings),
            b"struct" | b"class" | b"union" => {
                let Some((name, open, end)) = definition(&tokens, at) else { continue };
                // An attribute may also follow the closing brace.
                let after = tokens[end..].iter().take_while(|token| token.text != b";");
                let mut all = tokens[at..end].iter().chain(after.take(32));
                let is_packed = packings.last() == Some(&true) || all.any(is_packing);
                notes.extend(is_packed.then(|| format!("{PACKED} {name}")));
                notes.extend(
                    has_unnamed_bits(&tokens[open + 1..end])
                        .then(|| format!("{UNNAMED_BITS} {name}")),
                );
            }
            _ => {}
        }
    }
    notes
}

fn is_packing(token: &Token) -> bool {
    match token.text {
        [b'#', directive @ ..] => directive.windows(4).any(|word| word == b"pack"),
        word => matches!(word, b"packed" | b"__packed__"),
    }
}

/// `packings` is the stack of `#pragma pack`, with whether each level sets a limit.
fn follow_pragma(directive: &str, packings: &mut Vec<bool>) {
    let mut words =
        directive.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    if (words.next(), words.next()) != (Some("pragma"), Some("pack")) {
        return;
    }
    let (words, current) = (Vec::from_iter(words), packings.last() == Some(&true));
    match words[..] {
        ["pop", ..] => _ = packings.pop(),
        ["push", ref limit @ ..] => packings.push(current || !limit.is_empty()),
        _ => {
            packings.pop();
            packings.push(!words.is_empty());
        }
    }
}

/// The name of the class whose keyword is at `keyword`, its opening brace, and the end of its body.
fn definition(tokens: &[Token], keyword: usize) -> Option<(String, usize, usize)> {
    let (mut name, mut is_named, mut at) = (&b""[..], false, keyword + 1);
    loop {
        let (token, next) = (tokens.get(at)?, tokens.get(at + 1)?);
        match token.text {
            b"{" => {
                return Some((
                    String::from_utf8_lossy(name).into_owned(),
                    at,
                    end_of_group(tokens, at)?,
                ));
            }
            b";" | b")" => return None,
            b"," | b">" | b"=" | b"*" | b"&" if !is_named => return None,
            b":" if next.text == b":" => at += 1,
            b":" | [b'<', ..] => is_named = true,
            b"final" => {}
            word if token.is_word() && !is_named && next.text != b"(" => name = word,
            _ => {}
        }
        at = if matches!(token.text, b"(" | b"[") { end_of_group(tokens, at)? } else { at + 1 };
    }
}

/// Looks for a colon straight after a type or a comma, outside any brackets.
fn has_unnamed_bits(body: &[Token]) -> bool {
    let mut at = 1;
    while let Some([before, token, after]) = body.get(at - 1..at + 2) {
        if token.text == b":" && before.text != b":" && after.text != b":" {
            let is_alone = at < 2 || body[at - 2].is_any(&[";", ":", "}", "const", "volatile"]);
            let is_type = before.is_any(&INTEGER_WORDS)
                || (before.is_word() && is_alone && !before.is_any(&NOT_TYPES));
            if is_type || before.text == b"," {
                return true;
            }
        }
        at = if matches!(token.text, b"(" | b"[" | b"{") {
            end_of_group(body, at).unwrap_or(body.len())
        } else {
            at + 1
        };
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_and_unnamed_bit_fields_are_noted_by_class() {
        let text = r#"
struct Plain : public n::Base<int, 2> { public: unsigned on : 1; int f(int x) { return x ? x : 1; } };
template <class T, class U> struct __attribute__((packed)) Early<T*, U> { T t; };
typedef union { int i; } __attribute__((__packed__)) Late;
#pragma pack(push, 4)
#pragma pack(push)
class alignas(8) Inside final { struct Nested { std::uint8_t : 3; } n; };
#pragma pack(pop)
#pragma pack(pop)
struct Gap { float a; unsigned int : 8; };
struct List { int a : 1, : 2; };
extern "C" __attribute__((ms_abi)) void f(struct Plain* p) {}
extern "C" int (__attribute__((ms_abi)) g)(int a) { return a; }"#;
        let expected = "ms_abi f, ms_abi g, packed , packed Early, packed Inside, packed Nested, \
            unnamed_bits Gap, unnamed_bits List, unnamed_bits Nested";
        assert_eq!(Vec::from_iter(call_notes(text)).join(", "), expected);
    }
}
