//! Rust identifiers for C++ names.

use std::collections::HashSet;

/// Words of any edition that are identifiers only with `r#`.
const KEYWORDS: [&str; 48] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// `name`, changed as little as Rust allows.
pub fn legal(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
    match name.as_str() {
        "" | "_" | "crate" | "self" | "Self" | "super" => name + "__",
        word if KEYWORDS.binary_search(&word).is_ok() => format!("r#{name}"),
        word if word.starts_with(char::is_numeric) => format!("_{name}"),
        _ => name,
    }
}

/// A legal form of `name` that was not in `taken`, and now is.
pub fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let mut ident = legal(name);
    let mut number = 1;
    while !taken.insert(ident.clone()) {
        number += 1;
        ident = legal(&format!("{name}_{number}"));
    }
    ident
}

/// For parameters: one called `N` would be taken for a constant of that name, if the user has one.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_uppercase() {
            snake.extend(after_lower.then_some('_').into_iter().chain(c.to_lowercase()));
        } else {
            snake.push(c);
        }
        after_lower = c.is_lowercase();
    }
    snake
}

/// A parameter's name, which C++ may have left out.
pub fn parameter(name: &str, position: usize) -> String {
    if name.is_empty() { format!("arg{position}") } else { snake_case(name) }
}

/// `fill_rows` is `FillRows`.
pub fn camel_case(name: &str) -> String {
    let words = name.trim_start_matches("r#").split(|c: char| !c.is_alphanumeric()).map(str::chars);
    words
        .flat_map(|mut word| word.next().into_iter().flat_map(char::to_uppercase).chain(word))
        .collect()
}
