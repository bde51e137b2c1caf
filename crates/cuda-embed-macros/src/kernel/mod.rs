//! `#[cuda_kernel]`: turns a declaration into a launcher, checked against the compiled kernel.

mod checks;
mod family;
mod inline;
mod pattern;

use cuda_embed_manifest::Kernel;
use cuda_embed_syntax::{Declaration, Kind, Options, Param};
use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Generics};

use crate::layout::empty_struct_size;
use crate::lookup::{self, Found};
use crate::package::Package;
use family::Family;

/// After an error the launcher still exists, so that its calls are checked and add no false errors.
pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut declaration: Declaration = syn::parse2(item)?;
    let mut errors = std::mem::take(&mut declaration.errors);
    let (mut generics, mut items) = (declaration.generics.clone(), TokenStream::new());
    let body = Options::parse(options, &declaration.ident).and_then(|options| {
        if !options.is_family() {
            return single_body(&options, &declaration, &mut errors);
        }
        let family = Family::new(&declaration, &options);
        let parts = family_parts(&family, &options, &declaration, &mut errors)?;
        (generics, items) =
            (family.generics(), [family.definition(), parts.items].into_iter().collect());
        Ok(parts.body)
    });
    let mut body = body.unwrap_or_else(|error| {
        errors.push(error);
        let names = declaration.params.iter().enumerate().map(binding);
        quote!(let _ = (#(#names,)*); ::core::unreachable!())
    });
    if let Err(errors) = crate::combined(errors) {
        let errors = errors.into_compile_error();
        body = quote!(const _: () = { #errors }; #body);
    }
    items.extend(launcher(&declaration, &generics, body));
    Ok(items)
}

/// One `fn` and nothing else, so that it can stand wherever a function can.
fn launcher(declaration: &Declaration, generics: &Generics, body: TokenStream) -> TokenStream {
    let Declaration { attrs, visibility, unsafety, keyword, ident, .. } = declaration;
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

/// They are hygienic, so a kernel may have parameters of the same names.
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

fn single_body(
    options: &Options,
    declaration: &Declaration,
    errors: &mut Vec<Error>,
) -> syn::Result<TokenStream> {
    options.expect_single()?;
    let package = Package::current(options.name_span)?;
    let mut found =
        lookup::kernel(&package, options, |kernel| checks::could_be(declaration, kernel));
    if declaration.body.is_some() {
        found = inline::confirm(found, &package, options, declaration.end);
    }
    let found = found?;
    let checks = checks::of(declaration, &declaration.generics, &found, errors)?;
    let (module, index) = (crate::tokens(&found.module.path())?, found.index);
    let launch = launch(&package, declaration, quote!((&#module, #index)), &[&found])?;
    Ok(quote!(#checks #launch))
}

struct FamilyParts {
    /// What stands beside the launcher.
    items: TokenStream,
    body: TokenStream,
}

fn family_parts(
    family: &Family,
    options: &Options,
    declaration: &Declaration,
    errors: &mut Vec<Error>,
) -> syn::Result<FamilyParts> {
    if declaration.body.is_some() {
        let why = "an inline kernel cannot be generic: put a template in a `.cu` file";
        return Err(options.error(why.to_owned()));
    }
    let package = Package::current(options.name_span)?;
    let (mut items, mut kernels) = (TokenStream::new(), Vec::new());
    let members = family.members(&package)?;
    match &members {
        Ok(members) => {
            for member in members {
                // A wrong count or order would be reported again for every member.
                let mut own = Vec::new();
                items.extend(family.implementation(member, &mut own)?);
                if kernels.is_empty() || errors.is_empty() {
                    errors.append(&mut own);
                }
                kernels.push(&member.found);
            }
        }
        Err(unbuilt) => {
            let module = crate::tokens(&unbuilt.path())?;
            items = family.blanket(quote!((&#module, 0)));
        }
    }
    Ok(FamilyParts { items, body: launch(&package, declaration, family.kernel(), &kernels)? })
}

/// The statements that launch `kernel`, which is an expression for a module and an index. It stands
/// for one of `candidates`.
fn launch(
    package: &Package,
    declaration: &Declaration,
    kernel: TokenStream,
    candidates: &[&Found<Kernel>],
) -> syn::Result<TokenStream> {
    let arg = quote!(::cuda_embed_runtime::__private::Arg);
    let args = declaration.params.iter().enumerate().map(|(index, param)| {
        let name = binding((index, param));
        let empty = candidates.iter().filter_map(|found| {
            empty_struct_size(&found.module.interface, &found.item?.params.get(index)?.ty)
        });
        match (&param.kind, empty.max().map(Literal::u64_unsuffixed)) {
            // The driver reads a byte for an empty struct, and the Rust value may have none.
            (Kind::Value, Some(size)) => quote! {
                if ::core::mem::size_of_val(&#name) == 0 { #arg::value(&[0u8; #size]) } else { #arg::value(&#name) }
            },
            (Kind::Value | Kind::Invalid, _) => quote!(#arg::value(&#name)),
            (Kind::Buffer { mutable: false, optional: false, .. }, _) => quote!(#arg::shared(#name)),
            (Kind::Buffer { mutable: true, optional: false, .. }, _) => quote!(#arg::unique(#name)),
            (Kind::Buffer { mutable: false, .. }, _) => quote!(#arg::optional(#name)),
            (Kind::Buffer { mutable: true, .. }, _) => quote!(#arg::optional_mut(#name)),
        }
    });
    let same_manifest = crate::tokens(&package.same_manifest_check())?;
    let ((stream, launch), found) = (leading_names(), Ident::new("__kernel", Span::mixed_site()));
    Ok(quote! {
        #same_manifest
        let #found = #kernel;
        unsafe {
            ::cuda_embed_runtime::__private::launch(#found.0, #found.1, #stream, #launch, [#(#args),*])
        }
    })
}
