//! Folders depend one way. These tests read the paths in each source file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::harness::files_of_type;

/// From the bottom up.
const LAYERS: [&str; 14] = [
    "base", "exec", "spec", "toolkit", "cxx", "describe", "product", "sources", "kernels",
    "module", "library", "output", "build", "doctor",
];
/// The builders have more, but take them from macros, which this test does not expand.
const MOST_METHODS: usize = 30;

/// For each top-level module, those that it uses, each with a file that does so.
type Arrows = BTreeMap<String, BTreeMap<String, PathBuf>>;

fn words(tokens: TokenStream) -> Vec<TokenTree> {
    tokens
        .into_iter()
        .filter(|token| !matches!(token, TokenTree::Punct(p) if p.as_char() == ':'))
        .collect()
}

/// The first name of each path in `a` or `{a::b, c}`.
fn first_names(tree: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = tree else { return vec![tree.to_string()] };
    let inside = words(group.stream());
    let paths = inside.split(|token| token.to_string() == ",");
    paths.filter_map(<[_]>::first).flat_map(first_names).collect()
}

/// What the code takes from the crate's root, which is `depth` times `super` away.
fn taken_from_root(tokens: TokenStream, depth: usize) -> Vec<String> {
    let (tokens, mut names, mut climbed) = (words(tokens), Vec::new(), 0);
    let word = |at: usize| tokens.get(at).filter(|t| matches!(t, TokenTree::Ident(_)));
    let is = |at: usize, text: &str| word(at).is_some_and(|word| word.to_string() == text);
    for (at, token) in tokens.iter().enumerate() {
        climbed = if is(at, "super") { climbed + 1 } else { 0 };
        if is(at, "crate") || (climbed > 0 && climbed == depth) {
            names.extend(tokens.get(at + 1).into_iter().flat_map(first_names));
        }
        if let TokenTree::Group(group) = token {
            let is_module = at >= 2 && is(at - 2, "mod");
            names.extend(taken_from_root(group.stream(), depth + usize::from(is_module)));
        }
    }
    names
}

fn arrows(package: &str) -> Arrows {
    let src = test_support::root().join("crates").join(package).join("src");
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let mut files = Vec::new();
    for path in files_of_type(&src, "rs").into_iter().filter(|path| *path != src.join("lib.rs")) {
        let inner = path.strip_prefix(&src).unwrap().with_extension("");
        let module = inner.iter().next().unwrap().to_str().unwrap().to_owned();
        files.push((module, inner.iter().filter(|part| *part != "mod").count(), path));
    }
    let modules = BTreeSet::from_iter(files.iter().map(|(module, ..)| module.clone()));
    // A name that the root re-exports stands for the module that it comes from.
    let mut homes = BTreeMap::new();
    for export in root.split("\npub use ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let names = export.split(|c: char| !c.is_alphanumeric() && c != '_');
        let names = Vec::from_iter(names.filter(|name| !["", "crate", "self"].contains(name)));
        homes.extend(names.iter().map(|name| (name.to_string(), names[0].to_owned())));
    }
    homes.extend(modules.iter().map(|module| (module.clone(), module.clone())));
    let mut arrows = Arrows::from_iter(modules.iter().map(|m| (m.clone(), BTreeMap::new())));
    for (module, depth, path) in files {
        let tokens = fs::read_to_string(&path).unwrap().parse().unwrap();
        let used = taken_from_root(tokens, depth).into_iter().filter_map(|name| homes.get(&name));
        let used = used.filter(|used| **used != module && modules.contains(*used));
        arrows.get_mut(&module).unwrap().extend(used.map(|used| (used.clone(), path.clone())));
    }
    arrows
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let code = "use crate::{a::B, c}; use super::super::d; use super::e; pub(crate) fn f() { \
                crate::g::h() } mod tests { use super::super::i; }";
    assert_eq!(taken_from_root(code.parse().unwrap(), 2), ["a", "c", "d", "g"]);
}

#[test]
fn each_folder_of_cuda_build_uses_only_those_below_it() {
    let arrows = arrows("cuda-build");
    assert_eq!(BTreeSet::from_iter(arrows.keys().map(String::as_str)), BTreeSet::from(LAYERS));
    assert!(arrows["library"].contains_key("kernels") && !arrows["library"].contains_key("module"));
    let height = |module: &str| LAYERS.iter().position(|layer| *layer == module);
    for (module, uses) in &arrows {
        for (used, file) in uses {
            assert!(height(used) < height(module), "{} uses `{used}`", file.display());
        }
    }
}

/// The `impl` blocks of a file: the names before the braces, and the number of methods.
fn impl_blocks(tokens: TokenStream) -> Vec<(Vec<String>, usize)> {
    let tokens = Vec::from_iter(tokens);
    let is_braces = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let block = |item: &[TokenTree]| {
        let at =
            item.iter().position(|token| ["impl", "fn", "type"].contains(&&*token.to_string()))?;
        let TokenTree::Group(body) = item.last().filter(|_| item[at].to_string() == "impl")? else {
            return None;
        };
        let mut depth = 0;
        let names = item[at + 1..item.len() - 1].iter().map(ToString::to_string).filter(|word| {
            depth += i32::from(word == "<") - i32::from(word == ">");
            depth == 0 && word.starts_with(char::is_uppercase)
        });
        Some((
            names.collect(),
            body.stream().into_iter().filter(|it| it.to_string() == "fn").count(),
        ))
    };
    tokens
        .split_inclusive(|token| is_braces(token) || token.to_string() == ";")
        .filter_map(block)
        .collect()
}

#[test]
fn an_impl_lies_in_the_folder_of_its_type_or_trait_and_no_type_has_too_many_methods() {
    let sample = "fn f(a: impl B) {} impl<T: C> D<T> for E<'_> { fn g() {} fn h() {} }";
    assert_eq!(impl_blocks(sample.parse().unwrap()), [(vec!["D".into(), "E".into()], 2)]);

    let paths = files_of_type(&test_support::root().join("crates/cuda-build/src"), "rs");
    let files = Vec::from_iter(
        paths
            .iter()
            .map(|path| (path, fs::read_to_string(path).unwrap().parse::<TokenStream>().unwrap())),
    );
    let mut homes = BTreeSet::new();
    for (path, tokens) in &files {
        let words = Vec::from_iter(tokens.clone().into_iter().map(|token| token.to_string()));
        let declared =
            words.windows(2).filter(|pair| ["struct", "enum", "trait"].contains(&&*pair[0]));
        homes.extend(declared.map(|pair| (pair[1].clone(), path.parent().unwrap())));
    }
    let mut methods = BTreeMap::new();
    for (path, tokens) in files {
        for (names, count) in impl_blocks(tokens) {
            let home =
                homes.iter().rfind(|(name, dir)| names.contains(name) && path.starts_with(dir));
            let home =
                home.unwrap_or_else(|| panic!("{} has an impl of {names:?}", path.display()));
            *methods.entry(home).or_insert(0) += count;
        }
    }
    assert!(methods.iter().any(|((name, _), count)| name == "Product" && *count > 5));
    methods.retain(|_, count| *count > MOST_METHODS);
    assert!(methods.is_empty(), "{methods:?}");
}

#[test]
fn only_the_entry_points_lie_beside_lib_rs() {
    let src = fs::read_dir(test_support::root().join("crates/cuda-build/src")).unwrap();
    let files = src.map(Result::unwrap).filter(|entry| entry.path().is_file());
    let names = BTreeSet::from_iter(files.map(|entry| entry.file_name().into_string().unwrap()));
    assert_eq!(Vec::from_iter(names), ["doctor.rs", "lib.rs"]);
}

#[test]
fn the_runtimes_modules_form_no_circle() {
    let mut left = arrows("cuda-embed-runtime");
    assert!(left["kernel"].contains_key("module") || left["module"].contains_key("kernel"));
    loop {
        let before = left.clone();
        left.retain(|_, uses| uses.keys().any(|used| before.contains_key(used)));
        if left.len() == before.len() {
            break;
        }
    }
    assert!(left.is_empty(), "these are in a circle, or use one: {left:#?}");
}
