//! Folders depend one way. These tests read the paths in each source file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use proc_macro2::{TokenStream, TokenTree};

use crate::harness::files_of_type;

/// From the bottom up.
const LAYERS: [&str; 10] =
    ["base", "exec", "spec", "toolkit", "describe", "device", "host", "output", "build", "doctor"];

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
    assert!(arrows["host"].contains_key("device"));
    let height = |module: &str| LAYERS.iter().position(|layer| *layer == module);
    for (module, uses) in &arrows {
        for (used, file) in uses {
            assert!(height(used) < height(module), "{} uses `{used}`", file.display());
        }
    }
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
