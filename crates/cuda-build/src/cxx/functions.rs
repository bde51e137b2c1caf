//! Finds the definitions of functions among the tokens of preprocessed C++, by their look.
//!
//! A definition that it misses is treated like any other text, which is slow but never stale.

use super::tokens::{Token, end_of_group};
use std::ops::Range;

/// A parenthesis after one of these holds no parameters.
const NOT_NAMES: [&str; 7] =
    ["__attribute__", "__attribute", "__declspec", "alignas", "decltype", "__typeof__", "typeof"];
const STATEMENTS: [&str; 7] = ["if", "for", "while", "switch", "catch", "return", "requires"];

pub(super) struct Function {
    /// With its braces.
    pub body: Range<usize>,
    /// Its body can give no type and no constant to other declarations.
    pub is_plain: bool,
}

/// Those inside another function's body are part of that one.
pub(super) fn defined_in(tokens: &[Token]) -> Vec<Function> {
    let (mut functions, mut at, mut start) = (Vec::new(), 0, 0);
    let after_group = |open: usize| end_of_group(tokens, open).unwrap_or(tokens.len());
    while let Some(token) = tokens.get(at) {
        let head = &tokens[start..at];
        if token.text == b"{"
            && let Some(name) = name_before_parameters(head)
        {
            let (body, is_for_device) = (at..after_group(at), is_for_device(head));
            let is_function = is_for_device || (name.is_word() && !name.is_any(&STATEMENTS));
            let is_plain = is_function && !may_be_constant(head);
            functions.push(Function { body: body.clone(), is_plain });
            (start, at) = (body.end, body.end);
        } else {
            at = if matches!(token.text, b"(" | b"[") { after_group(at) } else { at + 1 };
            start = if token.text == b";" { at } else { start };
        }
    }
    functions
}

/// `None` if a brace after `head` opens a class, a namespace or a list of values.
fn name_before_parameters<'a>(head: &[Token<'a>]) -> Option<Token<'a>> {
    let mut before =
        head.iter().rev().skip_while(|token| token.is_any(&["const", "noexcept", "override"]));
    let mut depth = 0;
    let open = before.by_ref().find(|token| {
        depth += i32::from(token.text == b")") - i32::from(token.text == b"(");
        depth == 0
    })?;
    before.next().copied().filter(|name| open.text == b"(" && !name.is_any(&NOT_NAMES))
}

fn is_for_device(head: &[Token]) -> bool {
    head.windows(3).any(|tokens| {
        matches!(tokens[1].text, b"global" | b"device" | b"__global__" | b"__device__")
            && (tokens[0].text, tokens[2].text) == (b"(", b")")
    })
}

/// A lambda is `constexpr` without saying so, and `auto` takes its type from the body.
fn may_be_constant(head: &[Token]) -> bool {
    let is_lambda = head
        .windows(2)
        .any(|pair| pair[1].text == b"[" && !pair[0].is_word() && !pair[0].is_any(&["]", "["]));
    is_lambda || head.iter().any(|token| token.is_any(&["constexpr", "consteval", "auto"]))
}
