//! `#[cuda_extern]`: compares the functions of an `extern "C"` block with a library's.
//!
//! On a block, it only puts itself on each function. rustc then applies that function's `#[cfg]` and
//! `#[cfg_attr]` before it calls the macro again, so they mean what they always do.

mod block;
mod checks;
mod function;
mod lookup;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::{Error, LitStr};

use crate::root::Root;
use block::Block;
use function::Function;

const WRONG_PLACE: &str =
    "`#[cuda_extern]` goes on an `extern \"C\"` block, or on a function in one";

#[derive(Default)]
struct Options {
    /// Whether only what the calling convention sees is compared.
    abi: bool,
    library: Option<LitStr>,
}

impl Options {
    fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("abi") {
                options.abi = true;
            } else if option.path.is_ident("library") {
                options.library = Some(option.value()?.parse()?);
            } else {
                return Err(option.error("the options are `abi` and `library = \"...\"`"));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

/// The declarations stay after an error, so that their uses add no more errors.
pub fn expand(root: Root, options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = quote!(#[#root::cuda_extern(#options)]);
    let options = Options::parse(options);
    match (syn::parse2::<Function>(item.clone()), syn::parse2::<Block>(item.clone())) {
        (Ok(function), _) => function.split_on_cfg(&attribute).unwrap_or_else(|| {
            let checks = options.and_then(|options| checks::of(root, &options, &function));
            let (function, checks) =
                (function.plain(), checks.unwrap_or_else(Error::into_compile_error));
            quote!(#function #checks)
        }),
        (_, Ok(block)) => match options.and_then(|options| lookup::libraries_exist(&options)) {
            Ok(()) => block.with(Some(&attribute)),
            Err(error) => [block.with(None), error.into_compile_error()].into_iter().collect(),
        },
        (_, Err(error)) => [item, error.into_compile_error()].into_iter().collect(),
    }
}
