//! C++ names. nvcc's DWARF has no namespaces, so they come from the front of the mangled symbol.

use std::collections::BTreeMap;

use cuda_embed_names::{meaning, same_meaning, split, split_arguments};
use cuda_fatbin::{cpp_name, without_static_prefix};

/// `img::fill<float, 4>`, from the symbol and the `fill<float,4>` that DWARF has.
pub(super) fn qualified(symbol: &str, own: Option<&str>) -> String {
    let symbol = without_static_prefix(symbol);
    let (mut path, _) = segments(symbol);
    // The names that nvcc makes up for an unnamed namespace and for a `static` variable's scope.
    path.retain(|segment| !segment.starts_with("_GLOBAL__N") && !segment.starts_with("_INTERNAL_"));
    let mangled = path.pop();
    let own = tidy(own.or(mangled).unwrap_or(symbol));
    path.push(&own);
    path.join("::")
}

/// `ops::scale`, from a symbol of gcc, clang or MSVC. A C symbol is its own name.
pub(super) fn of_host_symbol(symbol: &str) -> String {
    match symbol.strip_prefix('?').and_then(|mangled| mangled.split_once("@@")) {
        Some((path, _)) => path.rsplit('@').collect::<Vec<_>>().join("::"),
        None => qualified(symbol, None),
    }
}

/// The names of a template's instance whose name in DWARF is `own`, the best first.
///
/// DWARF has the typedefs that were in scope at the first use, so `k<T>` can be the name of many
/// instances. It spells values better, as `Op::Add` for the symbol's `(Op)0`. So the first name has
/// the symbol's types and DWARF's values.
pub(super) fn of_instance(symbol: &str, own: &str) -> Vec<String> {
    let names = || {
        let (path, spelled) = split(own);
        let demangled = cpp_name(symbol)?.replace("(anonymous namespace)::", "");
        let (spelled, exact) = (split_arguments(spelled)?, split_arguments(split(&demangled).1)?);
        let mut best = exact.clone();
        if exact.len() == spelled.len() {
            for (best, spelled) in best.iter_mut().zip(spelled).filter(|it| it.0.starts_with('(')) {
                *best = spelled;
            }
        }
        let [best, exact] = [best, exact].map(|it| tidy(&format!("{path}<{}>", it.join(","))));
        // The symbol's values add a name only for an enum or a negative character.
        let adds_name = best != exact && !same_meaning(&meaning(&best), &meaning(&exact));
        Some([best, own.to_owned()].into_iter().chain(adds_name.then_some(exact)).collect())
    };
    names().unwrap_or_else(|| vec![own.to_owned()])
}

/// Whether it is a `static` variable inside a function.
pub(super) fn is_local(symbol: &str) -> bool {
    without_static_prefix(symbol).starts_with("_ZZ")
}

/// The last part of a type's or enumerator's name, which nvcc mangles when it is in a scope. `None`
/// for the names that it makes up for unnamed types.
pub(super) fn unqualified(name: Option<&str>) -> Option<&str> {
    let name = name?;
    if name.strip_prefix("__C").is_some_and(|number| number.parse::<u64>().is_ok()) {
        return None;
    }
    if !name.starts_with("_Z") {
        return Some(name);
    }
    if let (path, "" | "E") = segments(name) {
        return path.last().copied();
    }
    // Inside a template, whose arguments are not worth parsing: look from the end.
    let name = name.strip_suffix('E')?;
    // An unnamed type ends in `Ut_`, `Ut0_` and so on.
    if name
        .strip_suffix('_')
        .is_some_and(|it| it.trim_end_matches(char::is_numeric).ends_with("Ut"))
    {
        return None;
    }
    (0..name.len())
        .find_map(|start| segment(name.get(start..)?).filter(|s| s.1.is_empty()))
        .map(|s| s.0)
}

/// nvcc writes a base class as a member called `__b_4Base`.
pub(super) fn is_base(member: &str) -> bool {
    member.starts_with("__b_")
}

/// nvcc writes some padding as members.
pub(super) fn is_padding(member: &str) -> bool {
    member.starts_with("__nv_no_debug_dummy")
}

/// `W<int,W<char> >` as people write it: `W<int, W<char>>`.
pub(super) fn tidy(name: &str) -> String {
    let spaced = name.replace(", ", ",").replace(',', ", ").replace(" >", ">").replace(" *", "*");
    // A comma may also be a character.
    spaced.replace("<', '", "<','").replace(", ', '", ", ','")
}

/// `name`, or the first of `name#2`, `name#3`, ... that is not taken.
pub(super) fn free_key<T>(name: &str, taken: &BTreeMap<String, T>) -> String {
    let mut key = name.to_owned();
    let mut number = 1;
    while taken.contains_key(&key) {
        number += 1;
        key = format!("{name}#{number}");
    }
    key
}

/// The leading names of a mangled symbol, and what follows them.
fn segments(symbol: &str) -> (Vec<&str>, &str) {
    let Some(mangled) = symbol.strip_prefix("_Z") else { return (Vec::new(), symbol) };
    let nested = mangled.strip_prefix('N');
    let (mut path, mut rest) = (Vec::new(), nested.unwrap_or(mangled));
    while let Some((name, after)) = segment(rest.strip_prefix('L').unwrap_or(rest)) {
        path.push(name);
        rest = after;
        if nested.is_none() {
            break;
        }
    }
    (path, rest)
}

/// `3img...` is `img` and `...`.
fn segment(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}
