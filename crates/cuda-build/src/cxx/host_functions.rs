//! Finds the functions at namespace scope of a preprocessed source, for what DWARF does not tell.

use std::ops::Range;

use super::tokens::{Token, end_of_group, tokens};
use crate::base::text::unescape;

/// A parenthesis after one of these holds an attribute.
const ATTRIBUTES: [&str; 6] =
    ["__attribute__", "__attribute", "__declspec", "__pragma", "alignas", "__asm__"];
const TYPE_OPERATORS: [&str; 3] = ["decltype", "__typeof__", "typeof"];
/// These words of a declaration's head are no part of the result's type.
const SPECIFIERS: [&str; 7] =
    ["extern", "\"C\"", "__extension__", "__cdecl", "__stdcall", "__fastcall", "constexpr"];

/// A declaration or a definition.
pub(crate) struct HostFunction {
    pub name: String,
    pub file: String,
    pub line: u32,
    /// Where it starts in the text.
    pub start: usize,
    pub result: String,
    /// Without the parentheses and any `...`.
    pub params: String,
    pub is_variadic: bool,
    /// In the text, with its braces.
    pub body: Option<Range<usize>>,
    /// Whether it says `extern "C"` or stands in such a block.
    pub says_extern_c: bool,
    /// False for device code and for inline functions, such as the `printf` of Microsoft's headers.
    pub may_be_exported: bool,
    /// Whether other declarations may need its body.
    pub may_be_constant: bool,
    pub has_ms_abi: bool,
}

/// Templates and methods are left out.
pub(crate) fn host_functions(text: &[u8]) -> Vec<HostFunction> {
    let tokens = tokens(text);
    let (mut functions, mut scopes, mut start, mut at) = (Vec::new(), vec![false], 0, 0);
    while let Some(token) = tokens.get(at) {
        let (head, is_in_c) = (&tokens[start..at], scopes.last() == Some(&true));
        let mut next = at + 1;
        match token.text {
            b"(" | b"[" => {
                at = end_of_group(&tokens, at).unwrap_or(tokens.len());
                continue;
            }
            b"{" if head.iter().any(|word| word.text == b"namespace") => scopes.push(is_in_c),
            b"{" if head.last().is_some_and(|last| last.text[0] == b'"') => {
                scopes.push(tokens[at - 1].text == b"\"C\"")
            }
            b"{" => {
                next = end_of_group(&tokens, at).unwrap_or(tokens.len());
                let body = offset(text, token)..offset(text, &tokens[next - 1]) + 1;
                functions.extend(function(text, head, Some(body), is_in_c));
            }
            b";" => functions.extend(function(text, head, None, is_in_c)),
            b"}" => _ = scopes.pop(),
            [b'#', ..] if head.is_empty() => {}
            _ => {
                at = next;
                continue;
            }
        }
        (start, at) = (next, next);
    }
    functions
}

fn offset(text: &[u8], token: &Token) -> usize {
    token.text.as_ptr().addr() - text.as_ptr().addr()
}

/// `head` is all of a declaration before its body or its `;`.
fn function(
    text: &[u8],
    head: &[Token],
    body: Option<Range<usize>>,
    is_in_c: bool,
) -> Option<HostFunction> {
    let (mut words, mut attributes, mut params, mut at) =
        (Vec::<&Token>::new(), Vec::new(), None, 0);
    while let Some(token) = head.get(at) {
        let has_list = token.is_word() && head.get(at + 1).is_some_and(|next| next.text == b"(");
        let end = end_of_group(head, at + usize::from(has_list))?;
        if token.text == b"[" || token.is_any(&ATTRIBUTES) {
            attributes.extend(&head[at..end]);
        } else if let [inner @ .., name, close] = &head[at + usize::from(has_list)..end]
            && (params.is_none() && close.text == b")" && name.is_word())
            && head.get(end).is_some_and(|next| next.text == b"(")
            && !inner.iter().any(|token| token.is_any(&["*", "&"]))
        {
            // The name stands in parentheses with its attributes, as in `int (WINAPI f)(int)`.
            words.extend(has_list.then_some(token));
            attributes.extend(inner);
            at = end_of_group(head, end)?;
            params = Some((name, head.get(end + 1..at - 1)?, words.len()));
            continue;
        } else if has_list && params.is_none() && !token.is_any(&TYPE_OPERATORS) {
            params = Some((token, &head[at + 2..end - 1], words.len()));
        } else if token.is_any(&["template", "typedef", "using", "=", "operator"])
            && params.is_none()
        {
            return None;
        } else {
            words.extend(&head[at..end]);
        }
        at = end;
    }
    let (name, mut params, before_name) = params?;
    let (before, after) = words.split_at(before_name);
    // Its name has a scope, or it has no result.
    before.last().filter(|last| last.text != b":" && last.text != b"~")?;

    let is_variadic = params.last().is_some_and(|last| last.text == b".");
    while let [rest @ .., last] = params
        && last.is_any(&[".", ","])
    {
        params = rest;
    }
    let trailing = after.iter().position(|word: &&Token| word.text == b"->");
    let result = trailing.map_or(before, |arrow| &after[arrow + 1..]);
    let has = |list: &[&Token], wanted: &[&str]| list.iter().any(|word| word.is_any(wanted));
    let is_for_device = has(&attributes, &["global", "__global__"])
        || (has(&attributes, &["device", "__device__"])
            && !has(&attributes, &["host", "__host__"]));
    Some(HostFunction {
        name: String::from_utf8_lossy(name.text).into_owned(),
        file: unescape(name.file),
        line: name.line,
        start: offset(text, &head[0]),
        result: spelled(
            result.iter().copied().filter(|word| !word.is_any(&SPECIFIERS) && word.text != b"try"),
        ),
        params: spelled(params.iter()),
        is_variadic,
        body,
        says_extern_c: has(before, &["\"C\""]) || (is_in_c && !has(before, &["\"C++\""])),
        may_be_exported: !is_for_device
            && !has(before, &["static", "inline", "__inline", "__forceinline"]),
        may_be_constant: has(before, &["constexpr", "consteval", "auto"]),
        has_ms_abi: has(&attributes, &["ms_abi", "__ms_abi__"]),
    })
}

/// Tokens that touch in the source, as the two of `::` do, still touch.
fn spelled<'a, 't: 'a>(tokens: impl Iterator<Item = &'a Token<'t>>) -> String {
    let (mut text, mut end) = (String::new(), std::ptr::null());
    for token in tokens {
        text.extend((token.text.as_ptr() != end && !text.is_empty()).then_some(' '));
        text += &String::from_utf8_lossy(token.text);
        end = token.text.as_ptr_range().end;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_and_specifiers_are_no_part_of_a_signature() {
        let text = r#"# 3 "a.cu"
struct S { int method(int) { return 1; } };
template <class T> T same(T x) { return x; }
int S2::other() { return 2; }
namespace n { extern "C" {
#pragma once
__declspec(dllexport) const std::size_t* __cdecl a(int (*f)(int) __attribute__((ms_abi)), ...) noexcept;
[[gnu::ms_abi]] auto b(void) -> n::T { return {}; }
} }
__attribute__((global)) void c(float* y) {}
extern "C" decltype(0) d() try { return 0; } catch (...) { return 1; }"#;
        let summary = |it: &HostFunction| {
            let flags = [
                it.is_variadic,
                it.says_extern_c,
                it.may_be_exported,
                it.has_ms_abi,
                it.body.is_some(),
            ];
            format!(
                "{}: {} {}({}) {:?}",
                it.line,
                it.result,
                it.name,
                it.params,
                flags.map(u8::from)
            )
        };
        let expected = [
            "8: const std::size_t* a(int (*f)(int) __attribute__((ms_abi))) [1, 1, 1, 0, 0]",
            "9: n::T b(void) [0, 1, 1, 1, 1]",
            "11: void c(float* y) [0, 0, 0, 0, 1]",
            "12: decltype(0) d() [0, 1, 1, 0, 1]",
        ];
        assert_eq!(Vec::from_iter(host_functions(text.as_bytes()).iter().map(summary)), expected);
    }
}
