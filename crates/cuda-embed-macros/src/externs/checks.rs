//! Compares a declaration with the compiled function: the count and the names here, the types in rustc.

use cuda_embed_manifest::{ID_VARIABLE, Signature};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ReturnType};

use super::function::{Function, Param};
use super::{Options, lookup};
use crate::check::{Comparison, host_type_of};
use crate::lookup::at;
use crate::param_names;
use crate::root::Root;
use crate::tables::Table;

/// An item for the `extern` block that fails to compile if `function` is wrong.
pub fn of(root: Root, options: &Options, function: &Function) -> syn::Result<TokenStream> {
    if function.is_unchecked() {
        return Ok(TokenStream::new());
    }
    let package = lookup::package()?;
    let mut checks = TokenStream::new();
    if let Some((library, compiled)) = lookup::function(&package, options, function.symbol()?)?
        && let Some(signature) = &compiled.signature
    {
        let place = at(compiled.location.as_ref());
        let cited = format!("function `{}`{place}\n{}", compiled.name, compiled.declaration());
        let params = same_count(function, signature, &cited)?;
        if !options.abi {
            same_order(&params, signature, &cited)?;
        }
        let types = signature.params.iter().chain([&signature.result]).map(|param| &param.ty);
        let table = Table::reaching(types, &library.types);
        checks = crate::tokens(&table.module(root, &library.types))?;

        let mut check = |name: &str, passed, rust: &syn::Type, cpp, blamed: &dyn ToTokens| {
            let (rust, cpp) = (host_type_of(root, rust), table.path_in_module(cpp));
            let passed = if options.abi { "Abi" } else { passed };
            let check = Comparison { root, name, passed, rust, cpp, ending: cited.clone() };
            check.expression(&blamed).map(|check| checks.extend(quote!(const _: () = #check;)))
        };
        for (ours, theirs) in params.iter().zip(&signature.params) {
            let Some(ty) = ours.ty.as_ref().filter(|_| !ours.is_unchecked()) else { continue };
            let name = Some(ours.name()).filter(|name| !name.is_empty());
            check(name.as_ref().unwrap_or(&theirs.name), "Value", ty, &theirs.ty, ty)?;
        }
        let (name, cpp) = (&format!("{}()", function.ident.unraw()), &signature.result.ty);
        match &function.result {
            ReturnType::Type(_, ty) => check(name, "Returned", ty, cpp, ty)?,
            _ => check(name, "Returned", &syn::parse_quote!(()), cpp, &function.ident)?,
        }
    }
    // Only functions and `static`s can stand in the block, so the checks go in an array's length.
    // `env!` tells rustc, and any cache in front of it, that they depend on the manifest.
    let name = format_ident!("__CUDA_EXTERN_{}", function.ident.unraw(), span = Span::call_site());
    Ok(quote! {
        #[allow(dead_code, non_upper_case_globals)]
        static #name: [u8; { const _: &str = ::core::env!(#ID_VARIABLE); #checks 0 }];
    })
}

/// The parameters before any `...`, which are as many as C++ has.
fn same_count<'a>(
    function: &'a Function,
    signature: &Signature,
    cited: &str,
) -> syn::Result<Vec<&'a Param>> {
    let params: Vec<_> = function.params.iter().filter(|param| param.ty.is_some()).collect();
    let (ours, theirs) = (params.len(), signature.params.len());
    let message = match (ours < function.params.len(), signature.is_variadic) {
        _ if ours != theirs => {
            let plural = if ours == 1 { "" } else { "s" };
            format!("{ours} parameter{plural} in Rust but {theirs} in {cited}")
        }
        (true, false) => format!("`...` in Rust but not in {cited}"),
        (false, true) => format!("no `...` in Rust, but there is in {cited}"),
        _ => return Ok(params),
    };
    Err(Error::new(function.parens.span(), message))
}

fn same_order(params: &[&Param], signature: &Signature, cited: &str) -> syn::Result<()> {
    let names: Vec<_> = params.iter().map(|param| param.name()).collect();
    let checked = params.iter().enumerate().filter(|(_, param)| !param.is_unchecked());
    crate::combined(checked.filter_map(|(index, param)| {
        let other = param_names::traded(&names, &signature.params, index)?;
        let message = param_names::complaint(&names[index], index, other, cited);
        Some(Error::new_spanned(&param.ident, message))
    }))
}
