//! `#[cuda_kernel]`: turns a declaration into a launcher, checked against the compiled kernel.

mod checks;
mod declaration;
mod inline;

use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::layout::empty_struct_size;
use crate::lookup;
use crate::options::Options;
use crate::package::Package;
use declaration::{Declaration, Kind, Param};

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut declaration: Declaration = syn::parse2(item)?;
    let mut errors = std::mem::take(&mut declaration.errors);
    // After an error the launcher still exists, so that its calls are checked and add no false errors.
    let mut body = body(options, &declaration, &mut errors).unwrap_or_else(|error| {
        errors.push(error);
        let names = declaration.params.iter().enumerate().map(binding);
        quote!(let _ = (#(#names,)*); ::core::unreachable!())
    });
    if let Err(errors) = crate::combined(errors) {
        let errors = errors.into_compile_error();
        body = quote!(const _: () = { #errors }; #body);
    }
    Ok(launcher(&declaration, body))
}

/// One `fn` and nothing else, so that it can stand wherever a function can.
fn launcher(declaration: &Declaration, body: TokenStream) -> TokenStream {
    let Declaration { attrs, visibility, unsafety, keyword, ident, generics, .. } = declaration;
    let (stream, launch) = leading_names();
    let params = declaration.params.iter().enumerate().map(|(index, param)| {
        let (attrs, name, ty) = (&param.attrs, binding((index, param)), launcher_type(param));
        quote!(#(#attrs)* #name: #ty)
    });
    // With the user's span, lints such as `dead_code` and `unsafe_code` treat the function as theirs.
    let mut body = Group::new(Delimiter::Brace, body);
    body.set_span(declaration.end);
    let where_clause = &generics.where_clause;
    let allow = quote_spanned!(keyword.span=> #[allow(clippy::too_many_arguments)]);
    quote! {
        #(#attrs)*
        #allow
        #visibility #unsafety #keyword #ident #generics(
            #stream: &::cuda_embed_runtime::cudarc::driver::CudaStream,
            #launch: ::cuda_embed_runtime::Launch,
            #(#params),*
        ) -> ::core::result::Result<(), ::cuda_embed_runtime::Error> #where_clause #body
    }
}

/// Hygienic, so that a kernel may have parameters of the same names.
fn leading_names() -> (Ident, Ident) {
    (Ident::new("stream", Span::mixed_site()), Ident::new("launch", Span::mixed_site()))
}

fn binding((index, param): (usize, &Param)) -> Ident {
    if param.ident == "_" {
        format_ident!("arg{index}", span = Span::mixed_site())
    } else {
        param.ident.clone()
    }
}

fn launcher_type(param: &Param) -> TokenStream {
    let (runtime, ty) = (quote!(::cuda_embed_runtime), param.device_type());
    match param.kind {
        Kind::Value | Kind::Invalid => quote!(#ty),
        Kind::Buffer { mutable: false, optional: false, .. } => quote!(&impl #runtime::Buffer<#ty>),
        Kind::Buffer { mutable: true, optional: false, .. } => {
            quote!(&mut impl #runtime::BufferMut<#ty>)
        }
        Kind::Buffer { mutable: false, optional: true, .. } => {
            quote!(impl #runtime::OptionalBuffer<#ty>)
        }
        Kind::Buffer { mutable: true, optional: true, .. } => {
            quote!(impl #runtime::OptionalBufferMut<#ty>)
        }
    }
}

fn body(
    options: TokenStream,
    declaration: &Declaration,
    errors: &mut Vec<syn::Error>,
) -> syn::Result<TokenStream> {
    let options = Options::parse(options, &declaration.ident)?;
    let package = Package::current(options.name_span)?;
    let mut found =
        lookup::kernel(&package, &options, |kernel| checks::could_be(declaration, kernel));
    if declaration.is_inline {
        found = inline::confirm(found, &package, &options, declaration.end);
    }
    let found = found?;
    let checks = checks::of(declaration, &found, errors)?;

    let private = quote!(::cuda_embed_runtime::__private);
    let args = declaration.params.iter().enumerate().map(|(index, param)| {
        let name = binding((index, param));
        let compiled = found.item.and_then(|kernel| kernel.params.get(index));
        let empty =
            compiled.and_then(|param| empty_struct_size(&found.module.interface, &param.ty));
        match (&param.kind, empty.map(Literal::u64_unsuffixed)) {
            // The driver reads a byte for an empty struct, and the Rust value may have none.
            (Kind::Value, Some(size)) => {
                quote!({ let _ = #name; #private::Arg::value(&[0u8; #size]) })
            }
            (Kind::Value | Kind::Invalid, _) => quote!(#private::Arg::value(&#name)),
            (Kind::Buffer { mutable: false, optional: false, .. }, _) => {
                quote!(#private::Arg::shared(#name))
            }
            (Kind::Buffer { mutable: true, optional: false, .. }, _) => {
                quote!(#private::Arg::unique(#name))
            }
            (Kind::Buffer { mutable: false, .. }, _) => quote!(#private::Arg::optional(#name)),
            (Kind::Buffer { mutable: true, .. }, _) => quote!(#private::Arg::optional_mut(#name)),
        }
    });
    let (same_manifest, module) =
        (crate::tokens(&package.same_manifest_check())?, crate::tokens(&found.module.path())?);
    let ((stream, launch), index) = (leading_names(), found.index);
    Ok(quote! {
        #same_manifest
        #checks
        unsafe { #private::launch(&#module, #index, #stream, #launch, [#(#args),*]) }
    })
}
