//! The `extern` block of a library.

use std::collections::HashSet;

use cuda_embed_manifest::{Function, ID_VARIABLE, Signature, Type};
use proc_macro2::TokenStream;
use syn::Error;

use super::input::{Glob, Input};
use super::records::{Records, Side};
use super::{constants, idents};
use crate::package::Library;
use crate::root::Root;

pub fn bind(root: Root, library: &Library, input: &Input) -> syn::Result<TokenStream> {
    if !library.is_described {
        return Err(input.error(format!(
            "`bind!` needs the functions' types, and this check-only build compiled nothing of library `{}`\n\
             declare the functions in a block under `#[cuda_extern]`, which needs no toolkit",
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
    let mut block = String::new();
    for function in functions {
        let Some(signature) = &function.signature else {
            return Err(input.error(format!(
                "`bind!` needs the types of `{}`, and the host compiler recorded none: MSVC writes no DWARF\n\
                 declare the functions in a block under `#[cuda_extern]`",
                function.name
            )));
        };
        block += &declaration(function, signature, input, &mut records);
    }
    let definitions = records.definitions();
    records.expect_features(input, &format!("library `{}` has functions", library.name))?;
    // With "C-unwind", a C++ exception that leaves a function is not undefined behaviour.
    code.extend(super::copy::kept_tokens(
        input,
        &format!(
            "const _: &str = ::core::env!({ID_VARIABLE:?});
        {shared}
        {definitions}
        #[allow(improper_ctypes)]
        unsafe extern \"C-unwind\" {{ {block} }}"
        ),
    )?);
    Ok(code)
}

fn declaration(
    function: &Function,
    signature: &Signature,
    input: &Input,
    records: &mut Records,
) -> String {
    let (symbol, mut taken) = (&function.symbol, HashSet::new());
    records.now_used_by(symbol);
    let mut params = Vec::new();
    for (position, param) in signature.params.iter().enumerate() {
        let name = idents::unique(&idents::parameter(&param.name, position), &mut taken);
        let mut ty = param.ty.clone();
        if let Type::Pointer { writable, .. } = &mut ty {
            *writable &= !super::launcher::is_read_only(input, param);
        }
        params.push(format!("{name}: {}", records.rust_type(&ty, 0)));
    }
    params.extend(signature.is_variadic.then(|| "...".to_owned()));
    let result = match &signature.result.ty {
        Type::Void => String::new(),
        ty => format!("-> {}", records.rust_type(ty, 0)),
    };
    let doc = format!("`{}` in C++.", function.declaration());
    let (name, params) = (idents::legal(symbol), params.join(", "));
    format!("#[doc = {doc:?}] #[link_name = {symbol:?}] pub fn {name}({params}) {result};\n")
}
