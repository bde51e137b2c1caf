//! The `extern` block of a library.

use std::collections::HashSet;

use cuda_embed_manifest::{Function, ID_VARIABLE};
use proc_macro2::TokenStream;
use syn::Error;

use super::constants;
use super::extern_fn::Externs;
use super::input::{Glob, Input};
use super::records::{Records, Side};
use crate::package::Library;
use crate::root::Root;

pub fn bind(root: Root, library: &Library, input: &Input) -> syn::Result<TokenStream> {
    if !library.is_described {
        return Err(input.error(format!(
            "`bind!` needs the functions' types, and this build compiled nothing of library `{0}`\n\
             publish them with `cargo cuda-embed prebuild --types-only`, or put this under `#[cfg(cuda_has = {0:?})]`",
            library.name
        )));
    }
    let mut functions: Vec<_> = library.functions.iter().filter(|it| it.is_extern_c).collect();
    let is_listed = |list: &[Glob], name: &str| list.iter().any(|glob| glob.matches(name));
    let globs = input.only.iter().flatten().chain(&input.except);
    let unused = globs.filter(|glob| !functions.iter().any(|it| glob.matches(&it.symbol)));
    crate::combined(unused.map(|Glob { text, span, .. }| {
        let name = &library.name;
        Error::new(*span, format!("library `{name}` has no `extern \"C\"` function `{text}`"))
    }))?;
    functions.retain(|Function { symbol, .. }| {
        input.only.as_ref().is_none_or(|only| is_listed(only, symbol))
            && !is_listed(&input.except, symbol)
    });
    let params = functions.iter().flat_map(|it| &it.signature).flat_map(|it| &it.params);
    super::launcher::expect_read_only(input, params)?;

    let mut records = Records::new(Side::Host(root), &library.types, HashSet::new());
    let mut code = records.use_given(input)?;
    let shared = constants::exports(&library.types, &mut records)
        + &constants::all(&library.types, &mut records);
    let mut externs = Externs::new(root, &library.types, input, &mut records);
    functions
        .into_iter()
        .for_each(|function| externs.add(function, &library.link_name(&function.symbol)));
    let functions = externs.code();
    let definitions = records.definitions();
    records.expect_features(input, &format!("library `{}` has functions", library.name))?;
    let id = format!("const _: &str = ::core::env!({ID_VARIABLE:?});");
    code.extend(super::copy::kept_tokens(input, &[id, shared, definitions, functions].join("\n"))?);
    Ok(code)
}
