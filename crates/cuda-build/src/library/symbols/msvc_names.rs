//! What the names that MSVC gives its symbols say. They follow clang's `MicrosoftMangle.cpp`.

use super::definitions::Scope;
use super::shared_variables::VariableName;
use crate::cxx::declarations::words;

/// Strings and the descriptors of types are named after all that they hold.
const SELF_DESCRIBING_PREFIXES: [&str; 2] = ["??_C@", "??_R0"];
/// These start the tables of a class, and the records by which an exception is caught and copied.
const TABLE_PREFIXES: [&str; 5] = ["??_7", "??_8", "??_R", "_TI", "_CT"];
/// These start the flags that say whether a function's variables have been initialised.
const GUARD_PREFIXES: [&str; 4] = ["?$TSS", "?$S", "??_B", "??__J"];
/// In the name of a function's variable, one of these ends the name of that function.
const FUNCTION_ENDS: [&str; 4] = ["Z@4", "Z@5", "@9@4", "@9@5"];

fn starts_with_any(symbol: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// The scope of a definition of which the linker would keep any one copy.
pub(super) fn scope_of_mergeable(symbol: &str, is_function: bool, is_variable: bool) -> Scope {
    match () {
        _ if starts_with_any(symbol, &SELF_DESCRIBING_PREFIXES) => Scope::Program,
        _ if starts_with_any(symbol, &TABLE_PREFIXES) => Scope::Library,
        // The C runtime's inline functions and the compiler's constants have plain names.
        _ if symbol.starts_with('_') || symbol.contains("?__local_stdio") => Scope::Program,
        _ if is_function => Scope::Library,
        _ if is_standard(symbol) && is_variable => Scope::Program,
        _ if is_standard(symbol) => Scope::Library,
        _ => Scope::Header,
    }
}

/// Whether the outermost namespace is `std`. That of a template's argument does not count.
pub(super) fn is_standard(symbol: &str) -> bool {
    // The list of scopes ends with an empty name, and a code for the kind of symbol follows.
    let is_kind = |c: char| c.is_ascii_digit() || "AEIMQSUY".contains(c);
    let own = enclosing_function(symbol).unwrap_or(symbol);
    own.match_indices("@std@@").any(|(at, end)| {
        let (name, rest) = (&own[..at], &own[at + end.len()..]);
        let is_in_arguments = name.matches("?$").count() > name.matches("@@").count() + 1;
        let is_in_type = ["@@Y", "@@Q", "@@S", "@@2", "@@3"].iter().any(|it| name.contains(it));
        rest.starts_with(is_kind) && !is_in_arguments && !is_in_type
    })
}

pub(super) fn is_template(symbol: &str) -> bool {
    symbol.starts_with("??$")
}

/// A class's table names this destructor through an alias, which the linker resolves by name.
pub(super) fn is_array_destructor(symbol: &str) -> bool {
    symbol.starts_with("??_E")
}

fn enclosing_function(symbol: &str) -> Option<&str> {
    let end = FUNCTION_ENDS.iter().filter_map(|end| symbol.find(end)).min()?;
    let after_name = symbol.get(2..end)?;
    Some(&after_name[after_name.find("??")? + 1..])
}

/// All variables of one function go by the name of the first of them, since a guard's name does
/// not say which variable it guards. `others` are the library's symbols.
pub(super) fn variable_name<'a>(
    symbol: &'a str,
    others: impl Iterator<Item = &'a str>,
) -> Option<VariableName> {
    // Such a template's argument is an address, and each library has its own inline functions.
    if symbol.contains("$1?") || symbol.contains("$E?") {
        return None;
    }
    let (path, with_types) = match enclosing_function(symbol) {
        Some(function) => {
            // A digit can stand for an earlier name, and a guard's are numbered differently.
            let shape = |function: &str| function.replace(|c: char| c.is_ascii_digit(), "");
            let siblings = others.filter(|it| !starts_with_any(it, &GUARD_PREFIXES)).filter(|it| {
                enclosing_function(it).is_some_and(|other| {
                    plain_name(other) == plain_name(function) && shape(other) == shape(function)
                })
            });
            (vec![plain_name(function)?, siblings.filter_map(plain_name).min()?], function)
        }
        None => (vec![plain_name(symbol)?], symbol),
    };
    Some(VariableName {
        path: path.into_iter().map(str::to_owned).collect(),
        types: words(with_types).into_iter().flat_map(possible_types).map(str::to_owned).collect(),
    })
}

/// The first identifier, which for a constructor or an operator is its class.
fn plain_name(symbol: &str) -> Option<&str> {
    let operator = symbol.strip_prefix("??").filter(|_| !is_template(symbol));
    let rest = operator.map_or(Some(symbol), |it| it.trim_start_matches('_').get(1..))?;
    words(rest).first().copied()
}

/// A type's name follows a letter for its kind, which nothing separates from earlier codes.
fn possible_types(word: &str) -> impl Iterator<Item = &str> {
    let after_codes = word.match_indices(['T', 'U', 'V', '4']).map(|(at, _)| &word[at + 1..]);
    after_codes.chain([word]).filter(|name| !name.is_empty())
}
