//! Finds declarations in C++ that has not been preprocessed, by its words alone.

use crate::base::text::{has_word, is_in_word};

pub(crate) fn words(text: &str) -> Vec<&str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()).collect()
}

/// Whether a file has the body of the class or enumeration `name`.
pub(crate) fn defines_type(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| {
        let (before, after) = (&text[..at], text[at + name.len()..].trim_start());
        let has_body = after.starts_with(['{', ':']) && !after.starts_with("::");
        let head = || words(before.rsplit([';', '{', '}', ':', '>']).next().unwrap_or_default());
        (has_body || after.starts_with("final"))
            && !before.ends_with(is_in_word)
            && head().iter().any(|word| ["struct", "class", "union", "enum"].contains(word))
    })
}

/// Whether a statement declares the variable `name`, and does not only use it.
fn is_declaration(statement: &str, name: &str) -> bool {
    let head = statement.split('=').next().unwrap_or_default();
    has_word(head, name) && ["static", "inline", "template"].iter().any(|it| has_word(head, it))
}

/// Whether a header declares the variable with this path. A macro may spell a namespace, so only
/// the two innermost names are looked for.
pub(crate) fn declares(header: &str, path: &[&str]) -> bool {
    let Some((name, scopes)) = path.split_last() else { return false };
    header.contains(name)
        && scopes.last().is_none_or(|scope| has_word(header, scope))
        && header.split([';', '{', '}']).any(|statement| is_declaration(statement, name))
}

/// The words that stand after the variable `name` in its declarations.
pub(crate) fn words_of_initialiser<'a>(header: &'a str, name: &str) -> Vec<&'a str> {
    let declarations = header
        .split(';')
        .filter_map(|it| it.rsplit(['{', '}']).find(|it| is_declaration(it, name)));
    declarations.flat_map(|it| words(it).into_iter().skip_while(|word| *word != name)).collect()
}

/// What follows each `#define`, up to the end of its line.
pub(crate) fn macro_definitions(text: &str) -> impl Iterator<Item = &str> {
    text.split("#define").skip(1).filter_map(|it| it.lines().next()).map(str::trim)
}
