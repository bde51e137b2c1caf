//! `#[cuda_global]`: gives a `static` with no value the device variable of its name.

use cuda_embed_syntax::Options;
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Ident, Token, Type, Visibility};

use crate::check::Comparison;
use crate::lookup::{self, Found, Item};
use crate::package::Package;
use crate::root::Root;

struct Declaration {
    attrs: Vec<Attribute>,
    visibility: Visibility,
    keyword: Token![static],
    ident: Ident,
    ty: Type,
    end: Token![;],
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let parts = || {
            let (attrs, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
            let (keyword, ident) = (input.parse()?, input.parse()?);
            input.parse::<Token![:]>()?;
            Ok(Self { attrs, visibility, keyword, ident, ty: input.parse()?, end: input.parse()? })
        };
        parts().map_err(|error: syn::Error| {
            let form = "`#[cuda_global]` goes on a `static` with no `mut` and no value: \
                        `static COEFFS: Global<[f32; 16]>;`";
            syn::Error::new(error.span(), form)
        })
    }
}

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let declaration: Declaration = syn::parse2(item)?;
    // After an error the `static` still exists, so that its uses add no more errors.
    let value = value(options, &declaration).unwrap_or_else(syn::Error::into_compile_error);
    let Declaration { attrs, visibility, keyword, ident, ty, end } = declaration;
    Ok(quote!(#(#attrs)* #visibility #keyword #ident: #ty = { #value } #end))
}

fn value(
    options: TokenStream,
    Declaration { ident, ty, .. }: &Declaration,
) -> syn::Result<TokenStream> {
    let options = Options::parse(options, ident)?;
    options.expect_single()?;
    let package = Package::current(options.name_span)?;
    let Found { module, index, item } = lookup::global(&package, &options)?;

    let rust = quote!(<#ty as ::cuda_embed_runtime::__private::Variable>::TYPE);
    let check = match item {
        Some(global) => {
            let (name, cpp) = (&ident.to_string(), module.type_path(&global.ty));
            Comparison {
                root: Root::Runtime,
                name,
                passed: "Stored",
                rust,
                cpp,
                ending: global.cite(),
            }
            .expression(ty)?
        }
        None => quote!({ #rust; }),
    };
    let (same_manifest, path) =
        (crate::tokens(&package.same_manifest_check())?, crate::tokens(&module.path())?);
    Ok(quote! {
        #same_manifest
        const _: () = #check;
        ::cuda_embed_runtime::__private::global(&#path, #index)
    })
}
