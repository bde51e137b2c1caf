//! Names for template instances that leave out default arguments, as C++ lets a caller do.
//!
//! Neither DWARF nor a symbol says which arguments are defaults, so this reads the template's head.
//! A default that it cannot compare, such as an expression, only gives no shorter name.

use std::collections::HashMap;

use cuda_embed_manifest::Kernel;
use cuda_embed_names::{meaning, same_meaning, split, split_arguments, word};

use crate::base::text::is_in_word;

/// A template's parameters, each with its name and its default.
type Head<'a> = Vec<(&'a str, Option<&'a str>)>;

/// `source` is the preprocessed text that `kernels` were compiled from.
pub(super) fn add_short_names(kernels: &mut [Kernel], source: &str) {
    if !kernels.iter().any(|kernel| kernel.name().ends_with('>')) {
        return;
    }
    let heads = heads_with_defaults(source);
    for kernel in kernels {
        let Some(heads) = heads.get(word(kernel.name())) else { continue };
        let mut short = Vec::new();
        for (path, arguments) in kernel.names.iter().map(|name| split(name)) {
            let Some(arguments) = split_arguments(arguments) else { continue };
            // Overloads may have other defaults, and then only those count that all share.
            let needed = heads.iter().map(|head| needed_arguments(head, &arguments)).max();
            // The build script's own words for an instance show what the compiler filled in.
            let asked = split_arguments(split(kernel.name()).1).map(|it| it.len());
            let fewest = needed.into_iter().chain(asked).min().unwrap_or(arguments.len());
            let name = |count| format!("{path}<{}>", arguments[..count].join(", "));
            short.extend((fewest..arguments.len()).map(name));
        }
        for name in short {
            if !kernel.names.contains(&name) {
                kernel.names.push(name);
            }
        }
    }
}

/// How many of `arguments` are left without those at the end that equal their defaults.
fn needed_arguments(head: &Head, arguments: &[&str]) -> usize {
    let is_default = |at: &usize| {
        let Some((_, Some(default))) = head.get(*at) else { return false };
        // As in `template <class T, class Sum = T>`.
        let earlier = head[..*at].iter().position(|(name, _)| name == default);
        let default = earlier.map_or(*default, |earlier| arguments[earlier]);
        same_meaning(&meaning(default), &meaning(arguments[*at]))
    };
    arguments.len() - (0..arguments.len()).rev().take_while(is_default).count()
}

/// The heads of the kernel templates that have defaults, by the templates' names.
fn heads_with_defaults(source: &str) -> HashMap<&str, Vec<Head<'_>>> {
    let mut heads = HashMap::<_, Vec<_>>::new();
    let mark = if source.contains("(__global__)") { "(__global__)" } else { "((global))" };
    for (at, _) in source.match_indices(mark) {
        let start = source[..at].rfind([';', '{', '}']).unwrap_or(0);
        let end = source[at..].find([';', '{']).map_or(source.len(), |end| at + end);
        if let Some((head, rest)) = split_head(&source[start..end])
            && head.iter().any(|(_, default)| default.is_some())
        {
            // The name stands before a parenthesis, and so do a few attributes.
            for name in rest.split('(').map(last_word) {
                heads.entry(name).or_default().push(head.clone());
            }
        }
    }
    heads
}

/// The head of a template's declaration, and what follows it.
fn split_head(declaration: &str) -> Option<(Head<'_>, &str)> {
    let text = declaration.split_once("template")?.1;
    let text = &text[text.find('<')?..];
    let (mut angles, mut parentheses) = (0, 0);
    let end = text.find(|c| {
        parentheses += i32::from(c == '(') - i32::from(c == ')');
        angles += i32::from(parentheses == 0) * (i32::from(c == '<') - i32::from(c == '>'));
        angles == 0
    })?;
    let head =
        split_arguments(&text[..=end])?.into_iter().map(|param| match param.split_once('=') {
            Some((declared, default)) => (last_word(declared), Some(default.trim())),
            None => (last_word(param), None),
        });
    Some((head.collect(), &text[end..]))
}

fn last_word(text: &str) -> &str {
    text.trim_end().rsplit(|c| !is_in_word(c)).next().unwrap_or_default()
}
