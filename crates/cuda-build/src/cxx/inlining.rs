//! Keeps a types pass or a planning pass from inlining.
//!
//! Even with no optimiser, cicc copies each `__forceinline__` function into its callers. For code such
//! as CUB's, that takes longer than the real compile. So the pass gets another attribute in its place,
//! which does nothing there, but still shows in the lowered C.

use std::io::BufRead;

use super::tokens::Token;

/// Each spelling of the attribute, and its stand-in, which leaves every column where it was.
const STAND_INS: [[&str; 2]; 2] = [
    ["((always_inline))", "((hot          ))"],
    ["((__always_inline__))", "((hot              ))"],
];
/// How many tokens the lowered C has for one attribute, as in `__attribute__((hot))`.
pub(super) const TOKENS_OF_AN_ATTRIBUTE: usize = 6;

/// The text must have no raw string, since a line of one would pass for code.
pub(crate) fn disable(text: &mut [u8]) {
    let mut searched = 0;
    // The standard library's search for one byte is optimised, and this letter is rare.
    while let Ok(step @ 1..) = (&text[searched..]).skip_until(b'w') {
        searched += step;
        if !text[searched..].starts_with(b"ays_inline") {
            continue;
        }
        for [attribute, stand_in] in STAND_INS {
            let start = searched.saturating_sub(attribute.find("ays").unwrap_or(0));
            let mut line = text[..start].iter().rev().take_while(|byte| **byte != b'\n');
            if text[start..].starts_with(attribute.as_bytes()) && line.all(|byte| *byte != b'"') {
                text[start..][..stand_in.len()].copy_from_slice(stand_in.as_bytes());
            }
        }
    }
}

/// The compiler's messages, with the lines that they quote as the source has them.
pub(crate) fn restored(messages: &str) -> String {
    let restore =
        |text: String, [attribute, stand_in]: [&str; 2]| text.replace(stand_in, attribute);
    STAND_INS.into_iter().fold(messages.to_owned(), restore)
}

/// Whether the lowered C has the attribute or its stand-in here.
pub(super) fn starts_attribute(tokens: &[Token]) -> bool {
    matches!(tokens, [keyword, _, _, name, close, _, ..]
        if keyword.text == b"__attribute__"
            && matches!(name.text, b"hot" | b"__always_inline__")
            && close.text == b")")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_attributes_change_and_messages_show_them_again() {
        let source = "__attribute__((always_inline)) int always_inline;\n\
                      const char* text = \"((always_inline))\"; w\n\
                      __attribute__ ((__always_inline__)) void f(); w";
        let mut text = source.as_bytes().to_vec();
        disable(&mut text);
        let text = String::from_utf8(text).unwrap();
        let expected = source.replacen("always_inline", "hot          ", 1);
        assert_eq!(text, expected.replace("__always_inline__", "hot              "));
        assert_eq!(restored(&text), source);
    }
}
