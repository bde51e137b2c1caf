//! C++ names. nvcc's DWARF has no namespaces, so they come from the front of the mangled symbol.

use std::collections::BTreeMap;

use cuda_fatbin::cpp_name;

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

/// A template instance's `name` with its true type arguments. DWARF has the typedefs that were in scope
/// at its first use, so `k<T>` can be the name of many instances. It spells values better, as
/// `Op::Add` for the symbol's `(Op)0`, so those stay.
pub(super) fn without_typedefs(symbol: &str, name: &str) -> Option<String> {
    let (path, spelled) = template_arguments(name)?;
    let demangled = cpp_name(without_static_prefix(symbol))?;
    let (_, mut arguments) = template_arguments(&demangled)?;
    if arguments.len() == spelled.len() {
        let is_value =
            |argument: &str| argument.starts_with('(') && !argument.starts_with("(anonymous");
        for (argument, spelled) in arguments.iter_mut().zip(spelled).filter(|pair| is_value(pair.0))
        {
            *argument = spelled;
        }
    }
    Some(tidy(&format!("{path}<{}>", arguments.join(",").replace("(anonymous namespace)::", ""))))
}

/// `k<A<int, 2>, 3>` is `k`, then `A<int, 2>` and `3`.
fn template_arguments(name: &str) -> Option<(&str, Vec<&str>)> {
    let (path, list) = name.strip_suffix('>')?.split_once('<')?;
    let mut depth = 0;
    let arguments = list.split(|c| {
        depth += i32::from(matches!(c, '<' | '(')) - i32::from(matches!(c, '>' | ')'));
        c == ',' && depth == 0
    });
    Some((path, arguments.map(str::trim).collect()))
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
    name.replace(", ", ",").replace(',', ", ").replace(" >", ">").replace(" *", "*")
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

/// Under `-rdc`, a `static` item's symbol is `__nv_static_<length>_<file's id>_<symbol>`.
fn without_static_prefix(symbol: &str) -> &str {
    let inner = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    inner().unwrap_or(symbol)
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
