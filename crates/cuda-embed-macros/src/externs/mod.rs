//! `#[cuda_extern]`: compares the functions of an `extern "C"` block with a library's.
//!
//! A block's functions are checked together. One that has `#[cfg]` or `#[cfg_attr]` gets the attribute
//! for itself: rustc then applies those before it calls the macro again, so they mean what they always do.

mod attributes;
mod block;
mod checks;
mod function;
mod lookup;

use cuda_embed_syntax::bracketed_list;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Error, LitStr};

use crate::given::GivenType;
use crate::root::Root;
use block::{Block, Item};
use checks::Checks;
use function::Function;

const WRONG_PLACE: &str =
    "`#[cuda_extern]` goes on an `extern \"C\"` block, or on a function in one";

#[derive(Default)]
struct Options {
    /// Whether only sizes and registers are compared.
    abi: bool,
    library: Option<LitStr>,
    types: Vec<GivenType>,
}

impl Options {
    fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("abi") {
                options.abi = true;
            } else if option.path.is_ident("library") {
                options.library = Some(option.value()?.parse()?);
            } else if option.path.is_ident("types") {
                options.types.extend(bracketed_list(option.value()?)?);
            } else {
                return Err(option.error(
                    "the options are `abi`, `library = \"...\"` and `types = [Cpp = Rust]`",
                ));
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
    let options =
        Options::parse(options).and_then(|options| lookup::validate(&options).map(|()| options));
    let block = match block::items(item.clone()).1.pop() {
        Some(Item::Function(mut function)) => {
            return function.split_on_cfg(&attribute).unwrap_or_else(|| {
                let checks = options.and_then(|options| {
                    let checks = function_checks(root, &options, &function);
                    lookup::relink(&options, [&mut *function].into_iter());
                    checks
                });
                [function.plain(), checks.unwrap_or_else(Error::into_compile_error)]
                    .into_iter()
                    .collect()
            });
        }
        Some(Item::Other(attrs, tokens) | Item::Macro(attrs, tokens, _)) => {
            Block::new(&attrs, &tokens)
        }
        None => Err(Error::new(Span::call_site(), WRONG_PLACE)),
    };
    let (mut rewritten, has_options) = (None, options.is_ok());
    let checks = block.and_then(|mut block| {
        let checks = options.and_then(|options| {
            let checks = block_checks(root, &options, &block);
            lookup::relink(&options, block.unconditional_mut());
            checks
        });
        rewritten = block.rewritten(has_options.then_some(&attribute));
        checks
    });
    [rewritten.unwrap_or(item), checks.unwrap_or_else(Error::into_compile_error)]
        .into_iter()
        .collect()
}

/// Items for after the block.
fn block_checks(root: Root, options: &Options, block: &Block) -> syn::Result<TokenStream> {
    let package = lookup::package()?;
    let (mut checks, mut errors) = (Checks::new(root, options, &package), block.refusals());
    errors.extend(
        block.checked().filter_map(|it| checks.add(it).err()).map(Error::into_compile_error),
    );
    // Outside 32-bit x86, this is another name for "C".
    let (abi, twins) =
        (block.abi.replace("cdecl", "C"), [1, 2].map(|n| format_ident!("__cuda_extern_{n}")));
    let items = checks.items(&twins)?;
    Ok(quote! {
        #errors
        #[allow(dead_code, clashing_extern_declarations)]
        const _: () = { unsafe extern #abi { #(fn #twins();)* } #items };
    })
}

/// Items for inside the block, where only functions and `static`s can stand. So the checks go in an
/// array's length.
fn function_checks(root: Root, options: &Options, function: &Function) -> syn::Result<TokenStream> {
    if function.attrs.is_unchecked() {
        return Ok(TokenStream::new());
    }
    let package = lookup::package()?;
    let mut checks = Checks::new(root, options, &package);
    checks.add(function)?;
    let [first, second, holder] =
        [1, 2, 3].map(|n| format_ident!("__cuda_extern_{n}_{}", function.name));
    let items = checks.items(&[first.clone(), second.clone()])?;
    Ok(quote! {
        #[allow(dead_code, clashing_extern_declarations)] fn #first();
        #[allow(dead_code, clashing_extern_declarations)] fn #second();
        #[allow(dead_code, non_upper_case_globals)] static #holder: [u8; { #items 0 }];
    })
}
