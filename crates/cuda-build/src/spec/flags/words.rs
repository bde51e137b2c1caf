//! Turns text into words. Each place that flags come from has its own rules for quotes.

use crate::base::text::split_words;

/// Text as an editor may have saved it, without the BOM and the carriage returns.
fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Splits as a shell does, without expanding anything. `None` if a quote is not closed.
pub(super) fn as_a_shell(text: &str) -> Option<Vec<String>> {
    split_words(&clean(text))
}

/// The words of one `.flag`: `"-Xptxas -v"` is two, `"-DNAME=a b"` one.
pub(super) fn of_method(flag: &str) -> Option<Vec<String>> {
    let flag = flag.trim_start_matches('\u{feff}').trim();
    match flag.split_once(char::is_whitespace) {
        _ if flag.is_empty() => Some(Vec::new()),
        Some((first, rest)) if first.starts_with('-') => {
            let has_value = first.contains('=') || (first.starts_with("-I") && first.len() > 2);
            if has_value && !rest.trim_start().starts_with('-') {
                Some(vec![flag.to_owned()])
            } else {
                as_a_shell(flag)
            }
        }
        _ => Some(vec![flag.to_owned()]),
    }
}

/// Splits `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS` as nvcc does: the quotes stay in the words.
pub(super) fn of_nvcc_variable(text: &str) -> Option<Vec<String>> {
    split(&clean(text), char::is_whitespace, Backslash::Stays)
}

/// Splits an option file as NVIDIA's tools do. Only double quotes count, and they are removed.
pub(super) fn of_option_file(text: &str) -> Option<Vec<String>> {
    let backslash = if cfg!(windows) { Backslash::Stays } else { Backslash::Escapes };
    let without_quotes = |word: &String| {
        let pieces = word.split(r#"\""#).map(|piece| piece.replace('"', ""));
        pieces.collect::<Vec<_>>().join(r#"\""#)
    };
    Some(split(&clean(text), char::is_whitespace, backslash)?.iter().map(without_quotes).collect())
}

/// The items of a value such as `a,b`. Their quotes stay.
pub(super) fn of_list(value: &str) -> Option<Vec<String>> {
    let backslash = if cfg!(windows) { Backslash::Stays } else { Backslash::Escapes };
    split(value, |c| c == ',', backslash)
}

/// The items of a list of files or folders.
pub(super) fn of_path_list(value: &str) -> Option<Vec<String>> {
    // nvcc leaves the backslashes of a path alone.
    let paths = split(value, |c| c == ',', Backslash::Stays)?;
    Some(paths.iter().map(|path| path.replace('"', "")).collect())
}

/// The words that a tool gets from the value of `-Xptxas` or the like. nvcc writes the list's
/// items into a shell line as they are.
pub(super) fn for_tool(value: &str) -> Option<Vec<String>> {
    as_a_shell(&of_list(value)?.join(" "))
}

/// The value that makes nvcc give a tool exactly `word`. `None` if it holds a NUL.
pub(super) fn quoted_for_tool(word: &str) -> Option<String> {
    if cfg!(windows) {
        let is_plain = !word.contains([' ', ',', '"']);
        let quoted = format!("\"{}\"", word.replace('"', r#"\""#));
        return Some(if is_plain { word.to_owned() } else { quoted });
    }
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+./:".contains(c));
    let quoted = if is_plain { word.into() } else { shlex::try_quote(word).ok()? };
    Some(quoted.replace('\\', r"\\").replace(',', r"\,").replace('"', r#"\""#))
}

#[derive(PartialEq)]
enum Backslash {
    /// It is removed, and the next character is an ordinary one.
    Escapes,
    Stays,
}

/// Splits at separators outside double quotes, and leaves out empty pieces.
fn split(text: &str, is_separator: fn(char) -> bool, backslash: Backslash) -> Option<Vec<String>> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut is_quoted = false;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if backslash == Backslash::Escapes => piece.extend(chars.next()),
            '\\' => piece.extend(std::iter::once(c).chain(chars.next_if_eq(&'"'))),
            _ if is_separator(c) && !is_quoted => pieces.push(std::mem::take(&mut piece)),
            _ => {
                is_quoted ^= c == '"';
                piece.push(c);
            }
        }
    }
    pieces.push(piece);
    pieces.retain(|piece| !piece.is_empty());
    (!is_quoted).then_some(pieces)
}
