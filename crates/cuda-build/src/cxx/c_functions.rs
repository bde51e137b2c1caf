//! Finds the `extern "C"` functions that a source defines, with no preprocessor and no compiler.
//! Those that a macro writes are missed.

use super::tokens::{Token, tokens};

/// Words before a parenthesis that are no function's name.
const KEYWORDS: [&str; 6] =
    ["__attribute__", "__declspec", "noexcept", "throw", "decltype", "alignas"];
/// A declaration with one of these gives the linker no host function.
const PRIVATE_WORDS: [&str; 6] = ["static", "inline", "__global__", "__device__", "typedef", "="];

/// `is_c` says that every function has C linkage.
pub(crate) fn defined_c_functions(source: &str, is_c: bool) -> Vec<String> {
    let text = without_comments(source);
    let (mut names, mut head) = (Vec::new(), Vec::<Token>::new());
    // For each open brace, whether functions in it have C linkage. `None` is a body.
    let mut scopes = vec![Some(is_c)];
    for token in tokens(text.as_bytes()).into_iter().filter(|token| token.text[0] != b'#') {
        match token.text {
            b"{" => {
                let scope = scopes.last().copied().flatten();
                let says_c =
                    head.windows(2).any(|it| it[0].text == b"extern" && it[1].text == b"\"C\"");
                let inner = match head.last() {
                    Some(last) if says_c && last.text == b"\"C\"" => scope.map(|_| true),
                    _ if head.iter().any(|word| word.text == b"namespace") => scope,
                    _ => None,
                };
                let is_public = !head.iter().any(|word| word.is_any(&PRIVATE_WORDS));
                if is_public && inner.is_none() && scope.is_some_and(|is_c| is_c || says_c) {
                    names.extend(function_name(&head));
                }
                scopes.push(inner);
            }
            b"}" => _ = scopes.pop(),
            b";" => {}
            _ => {
                head.push(token);
                continue;
            }
        }
        head.clear();
    }
    names
}

/// The word before the last parenthesis that is inside no other.
fn function_name(head: &[Token]) -> Option<String> {
    let (mut depth, mut name) = (0, None);
    for pair in head.windows(2) {
        if depth == 0 && pair[1].text == b"(" && pair[0].is_word() && !pair[0].is_any(&KEYWORDS) {
            name = str::from_utf8(pair[0].text).ok();
        }
        depth += i32::from(pair[1].text == b"(") - i32::from(pair[1].text == b")");
    }
    name.map(str::to_owned)
}

/// Also joins the lines that a backslash continues.
fn without_comments(source: &str) -> String {
    let source = source.replace("\r\n", "\n").replace("\\\n", "");
    let (mut text, mut rest) = (String::new(), source.trim_start_matches('\u{feff}'));
    while let Some(at) = rest.find(['/', '"']) {
        let (before, from) = rest.split_at(at);
        let end = |mark: &str, skip: usize| {
            from[skip..].find(mark).map_or(from.len(), |it| skip + it + mark.len())
        };
        let (kept, length) = match from.as_bytes() {
            [b'/', b'/', ..] => ("\n", end("\n", 2)),
            [b'/', b'*', ..] => (" ", end("*/", 2)),
            [b'/', ..] => ("/", 1),
            _ => (&from[..end("\"", 1).min(end("\n", 1))], end("\"", 1).min(end("\n", 1))),
        };
        text.extend([before, kept]);
        rest = &from[length..];
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_with_c_linkage_are_found() {
        let source = r#"
            #define MAKE(n) extern "C" void n() { \
                }
            // extern "C" void commented() {}
            extern "C" int declared(int);
            extern "C" __global__ void kernel() {}
            int mangled() { if (1) { puts("// {"); } }
            extern "C" int /* { */ plain(void (*f)(int)) noexcept(true) { return f(1); }
            namespace a { extern "C" {
                struct S { int method() { return 1; } };
                static int hidden() { return 0; }
                __attribute__((cold)) float* in_block() { return 0; }
            } }
            int after() {}"#;
        assert_eq!(defined_c_functions(source, false), ["plain", "in_block"]);
        assert_eq!(defined_c_functions("int a[] = {1}; int f(void) {}", true), ["f"]);
    }
}
