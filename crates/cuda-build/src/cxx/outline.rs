//! Covers what the lowered C leaves out, from the preprocessed source.
//!
//! The lowered C omits some things that shape the code, such as `__maxnreg__`, `__grid_constant__`
//! and columns. So only the attributes and pragmas listed here are trusted to show in it. With any
//! other, every fingerprint also covers the source's outline: all but the bodies of plain
//! functions, which can neither declare another function nor enter a constant expression.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use super::functions;
use super::functions::Function;
use super::markers::{Marker, marker};
use super::tokens::{Token, end_of_group, tokens};
use crate::base::digest::{Digest, Key};
use crate::base::text::unescape;

/// These show in the lowered C, or cannot change the code.
const TRUSTED_ATTRIBUTES: &str = "global device host shared constant managed always_inline noinline \
    aligned align packed pure launch_bounds noreturn unused maybe_unused deprecated nodiscard \
    warn_unused_result fallthrough format visibility";
const TRUSTED_PRAGMAS: &str = "unroll pack once message warning nv_exec_check_disable hd_warning_disable \
    nv_diagnostic nv_diag_suppress nv_diag_default nv_diag_warning nv_diag_error diagnostic system_header";
/// In a library's kernel template, these can take their values from the user's declarations.
const ATTRIBUTES_WITH_VALUES: [&str; 4] =
    ["launch_bounds", "maxnreg", "cluster_dims", "block_size"];

/// The user's lines by file and number. A macro from a system header can split a line in pieces.
pub(super) type Lines = BTreeMap<(Vec<u8>, u32), Vec<u8>>;

#[derive(Clone)]
pub(crate) struct Outline {
    /// Belongs in the fingerprint of every kernel.
    pub own: Digest,
    /// The headers of the toolkit and the system. No edit to the user's code changes them.
    pub foreign: Digest,
    /// The whole text, for a declaration whose code depends on its place in the file.
    pub whole_text: Digest,
    /// Only with line information, which records columns.
    pub lines: Option<Lines>,
}

impl Outline {
    /// The files that are not in `own_files` are the toolkit's or the system's, and count whole.
    pub fn of(mut text: &[u8], own_files: &BTreeSet<String>, has_line_info: bool) -> Self {
        let whole_text = blake3::hash(text);
        let (mut own, mut foreign) = (Vec::new(), Vec::with_capacity(text.len()));
        let (mut file, mut number, mut is_own) = (&b""[..], 1u32, true);
        let mut lines = has_line_info.then(Lines::new);
        while !text.is_empty() {
            let all = text;
            let line = &all[..text.skip_until(b'\n').unwrap_or(all.len())];
            if let Some(Marker { line: next, name, .. }) = marker(line) {
                if !name.is_empty() && name != file {
                    (file, is_own) = (name, own_files.contains(&unescape(name)));
                }
                number = next;
                continue;
            }
            if is_own { &mut own } else { &mut foreign }.extend_from_slice(line);
            if let Some(lines) = lines.as_mut().filter(|_| is_own && !line.trim_ascii().is_empty())
            {
                lines.entry((file.to_vec(), number)).or_default().extend_from_slice(line);
            }
            number = number.wrapping_add(1);
        }
        let mut key = Key::new("outline");
        let (own, foreign) = (tokens(&own), String::from_utf8_lossy(&foreign));
        if has_untrusted(&own) || ATTRIBUTES_WITH_VALUES.iter().any(|name| uses(&foreign, name)) {
            key.add(text_of(&without_plain_bodies(&own, &functions::defined_in(&own))));
        }
        Self { own: key.finish(), foreign: blake3::hash(foreign.as_bytes()), whole_text, lines }
    }
}

fn text_of(tokens: &[Token]) -> Vec<u8> {
    Vec::from_iter(tokens.iter().map(|token| token.text)).join(&b'\n')
}

fn uses(text: &str, attribute: &str) -> bool {
    // `contains` is much quicker than a search for the place.
    let forms = [format!("(({attribute}("), format!("(__{attribute}__(")];
    text.contains(attribute) && forms.iter().any(|form| text.contains(form))
}

fn is_listed(list: &str, word: &[u8]) -> bool {
    let word = String::from_utf8_lossy(word);
    list.split_whitespace().any(|known| known == word.trim_matches('_'))
}

fn has_untrusted(tokens: &[Token]) -> bool {
    let is_trusted_at = |at: usize| match tokens[at].text {
        b"__attribute__" | b"__attribute" => are_trusted(tokens, at + 2),
        b"__declspec" => are_trusted(tokens, at + 1),
        b"[" if tokens.get(at + 1).is_some_and(|next| next.text == b"[") => {
            are_trusted(tokens, at + 1)
        }
        b"__pragma" | b"_Pragma" => false,
        [b'#', directive @ ..] => {
            let mut words = directive.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
            let name = words.find(|word| !matches!(*word, b"" | b"pragma" | b"GCC" | b"clang"));
            name.is_some_and(|name| is_listed(TRUSTED_PRAGMAS, name))
        }
        _ => true,
    };
    !(0..tokens.len()).all(is_trusted_at)
}

/// Judges the list of attributes in the brackets at `open`.
fn are_trusted(tokens: &[Token], open: usize) -> bool {
    let Some(end) = end_of_group(tokens, open) else { return false };
    let mut at = open + 1;
    while at + 1 < end {
        let name = &tokens[at];
        at += 1;
        if name.text != b"," && !is_listed(TRUSTED_ATTRIBUTES, name.text) {
            return false;
        }
        if tokens[at].text == b"(" {
            let after = end_of_group(tokens, at).unwrap_or(end);
            // The lowered C has only the first two values of `__launch_bounds__`.
            if is_listed("launch_bounds", name.text) && count_values(&tokens[at + 1..after]) > 2 {
                return false;
            }
            at = after;
        }
    }
    true
}

/// A comma between template arguments counts too, which errs on the safe side.
fn count_values(list: &[Token]) -> usize {
    let (mut count, mut at) = (1, 0);
    while let Some(token) = list.get(at) {
        count += usize::from(token.text == b",");
        at = end_of_group(list, at).unwrap_or(list.len());
    }
    count
}

fn without_plain_bodies<'a>(tokens: &[Token<'a>], functions: &[Function]) -> Vec<Token<'a>> {
    let (mut kept, mut at) = (Vec::new(), 0);
    for Function { body, .. } in functions.iter().filter(|function| function.is_plain) {
        if !has_untrusted(&tokens[body.clone()]) {
            kept.extend_from_slice(&tokens[at..=body.start]);
            at = body.end;
        }
    }
    kept.extend_from_slice(&tokens[at..]);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "__attribute__((global)) void";
    const RARE: &str = "__attribute__((global)) void __attribute__((maxnreg(limit()))) rare();";

    /// Whether the digest changes when the `@` in `text` turns from 1 into 2.
    fn notices(text: &str) -> bool {
        let own_files = BTreeSet::from(["a.cu".to_owned()]);
        let digest = |n| {
            let outline = Outline::of(
                format!("# 1 \"a.cu\"\n{}", text.replace('@', n)).as_bytes(),
                &own_files,
                false,
            );
            (outline.own, outline.foreign)
        };
        digest("1") != digest("2")
    }

    #[test]
    fn trusted_code_is_left_to_the_lowered_c() {
        assert!(!notices(&format!(
            "int a = @; {KERNEL} __attribute__((launch_bounds(f(1, 2), @))) k() {{\n#pragma unroll @\n}}"
        )));
        assert!(notices("# 1 \"/usr/include/b.h\" 1 3\nint a = @;"));
    }

    #[test]
    fn anything_else_brings_in_all_that_can_give_it_a_value() {
        for text in [
            format!("{KERNEL} __attribute__((launch_bounds(1, 1, @))) k() {{}}"),
            format!("{KERNEL} k() {{ if (a) [[likely]] f(@); }}"),
            format!("{KERNEL} k() {{\n#pragma nv_abi preserve_n_data(@)\n}}"),
            format!("{RARE} constexpr int N = @;"),
            format!("{RARE} __attribute__((device)) constexpr int limit() {{ return @; }}"),
            format!("{RARE} __attribute__((device)) constexpr S::S() : a{{0}}, b(0) {{ a = @; }}"),
            format!("{RARE} constexpr int S::limit() & {{ if (a) {{ return @; }} }}"),
            format!("{RARE} template <class T> concept C = requires (T t) {{ t.a@; }};"),
            format!("{RARE} __attribute__((device)) const F limit = []() {{ return @; }};"),
            format!(
                "{RARE} __attribute__((device)) struct __attribute__((packed)) {{ int a[@]; }} v;"
            ),
            "# 1 \"$CUDA/b.h\"\n__attribute__((maxnreg(T::N)))\n# 2 \"a.cu\"\nconst int N = @;"
                .to_owned(),
        ] {
            assert!(notices(&text), "{text}");
        }
    }

    #[test]
    fn the_body_of_a_plain_function_is_never_in_the_outline() {
        assert!(!notices(&format!("{RARE} extern \"C\" int host() {{ return @; }}")));
        assert!(!notices(&format!(
            "{RARE} namespace n {{ template <int N = 3> {KERNEL} k(int a[2]) {{ f(@); }} }}"
        )));
        assert!(!notices(&format!(
            "{RARE} struct S {{ __attribute__((device)) int f() const {{ return @; }} }};"
        )));
    }
}
