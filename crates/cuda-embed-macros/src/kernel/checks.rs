//! Compares a declaration with the compiled kernel: the count and the names here, the types in rustc.

use cuda_embed_manifest::{Kernel, Scalar, Type};
use cuda_embed_syntax::{Declaration, Kind, Param, bare, mentions};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Generics};

use crate::check::{Comparison, type_of};
use crate::lookup::{Found, Item};
use crate::package::Module;
use crate::param_names;
use crate::root::Root;

/// Statements that compare the types. A wrong count or order goes to `errors`. A type that mentions
/// `generics` is known only at each call.
pub fn of(
    declaration: &Declaration,
    generics: &Generics,
    found: &Found<Kernel>,
    errors: &mut Vec<Error>,
) -> syn::Result<TokenStream> {
    let params = declaration
        .params
        .iter()
        .enumerate()
        .filter(|(_, param)| !matches!(param.kind, Kind::Invalid));
    let Some(kernel) = found.item else {
        // With nothing to compare with, at least each type must be one that a kernel can take.
        let checked = params.filter(|(_, param)| !param.unchecked && !is_generic(generics, param));
        let types = checked.map(|(_, param)| type_of(param.device_type()));
        return Ok(quote!(#(let _ = #types;)*));
    };
    let (declared, compiled) = (declaration.params.len(), kernel.params.len());
    if declared != compiled {
        let plural = if declared == 1 { "" } else { "s" };
        let message =
            format!("{declared} parameter{plural} in Rust but {compiled} in {}", kernel.cite());
        errors.push(Error::new(declaration.parens, message));
        return Ok(TokenStream::new());
    }

    let mut checks = TokenStream::new();
    let names: Vec<_> = declaration.params.iter().map(Param::name).collect();
    for (index, param) in params {
        match param_names::misplaced(&names, &kernel.params, index).filter(|_| !param.unchecked) {
            Some(other) => {
                let message = param_names::complaint(&names[index], index, other, &kernel.cite());
                errors.push(Error::new(param.ident.span(), message));
            }
            None => {
                checks.extend(type_check(param, generics, found.module, kernel, index)?);
                checks.extend(handle_check(param, generics, kernel, index));
            }
        }
    }
    Ok(checks)
}

fn type_check(
    param: &Param,
    generics: &Generics,
    module: &Module,
    kernel: &Kernel,
    index: usize,
) -> syn::Result<TokenStream> {
    let cpp = &kernel.params[index].ty;
    let is_buffer = matches!(param.kind, Kind::Buffer { .. });
    let takes_any = matches!(cpp, Type::Pointer { to, .. } if **to == Type::Void);
    let ty = param.device_type();
    let (passed, ty) = match param.kind {
        Kind::Buffer { .. } if param.unchecked => ("Unchecked", quote!(u64)),
        Kind::Buffer { mutable, .. } => (
            match (mutable, param.read_only) {
                (true, _) => "Unique",
                (false, true) => "ReadOnly",
                (false, false) => "Shared",
            },
            if takes_any { quote!(::core::ffi::c_void) } else { quote!(#ty) },
        ),
        _ => (if param.unchecked { "Unchecked" } else { "Value" }, quote!(#ty)),
    };
    let rust = match passed {
        "Unchecked" => quote!(::cuda_embed_runtime::__private::sized::<#ty>()),
        _ => type_of(&ty),
    };

    let mut ending = kernel.cite();
    if passed == "Shared" && matches!(cpp, Type::Pointer { writable: true, .. }) {
        ending += "\ndeclare it `&mut [T]`; if the kernel only reads it, add `const` in C++ or `#[read_only]` here";
    }
    let name = &param.name();
    let check =
        Comparison { root: Root::Runtime, name, passed, rust, cpp: module.type_path(cpp), ending }
            .expression(&param.ty)?;

    Ok(if is_generic(generics, param) && !(is_buffer && (takes_any || param.unchecked)) {
        // Runs for each type that the launcher is called with, so in `cargo build` only.
        quote!(const { #check };)
    } else if mentions(ty, &|ident| ident == "Self") {
        // An item cannot see `Self`. An array's length can, and `cargo check` evaluates it too.
        quote!(let _: [(); { #check; 0 }];)
    } else {
        quote!(const _: () = #check;)
    })
}

/// Keeps a texture from a surface's parameter, and the reverse. Only their spellings differ in C++.
fn handle_check(
    param: &Param,
    generics: &Generics,
    kernel: &Kernel,
    index: usize,
) -> Option<TokenStream> {
    let cpp = kernel.params[index].cpp.as_deref()?;
    let (rust, described_as) = match cpp.trim_start_matches("const ") {
        "cudaSurfaceObject_t" | "CUsurfObject" => ("TextureObject", "cudaTextureObject_t"),
        "cudaTextureObject_t" | "CUtexObject" => ("SurfaceObject", "cudaSurfaceObject_t"),
        _ => return None,
    };
    let has_self = mentions(param.ty.to_token_stream(), &|ident| ident == "Self");
    if param.unchecked || has_self || is_generic(generics, param) {
        return None;
    }
    let message = format!("`{}` is {rust} in Rust but {cpp} in {}", param.name(), kernel.cite());
    let ty = type_of(param.device_type());
    let is_wrong = quote!(::cuda_embed_runtime::__private::equal(#ty.get().name, #described_as));
    Some(
        quote_spanned!(param.ty.span()=> const _: () = ::core::assert!(!#is_wrong, "{}", #message);),
    )
}

fn is_generic(generics: &Generics, param: &Param) -> bool {
    mentions(param.device_type().to_token_stream(), &|ident| {
        generics.type_params().any(|p| p.ident == *ident)
            || generics.const_params().any(|p| p.ident == *ident)
    })
}

/// Whether the declaration could be of this overload, going by how its types are spelled.
pub fn could_be(declaration: &Declaration, kernel: &Kernel) -> bool {
    let fits = |param: &Param, cpp: &Type| {
        let cpp = match (&param.kind, cpp) {
            (Kind::Buffer { .. }, Type::Pointer { to, .. }) => to,
            (Kind::Buffer { .. }, _) => return false,
            _ => cpp,
        };
        match (spelled_scalar(param.device_type()), cpp) {
            (Some(ours), Type::Scalar(Scalar::Char)) => matches!(ours, Scalar::I8 | Scalar::U8),
            (Some(ours), Type::Scalar(theirs)) => ours.fixed_width() == theirs.fixed_width(),
            (Some(_), Type::Pointer { .. } | Type::Array { .. }) => false,
            _ => true,
        }
    };
    declaration.params.len() == kernel.params.len()
        && declaration
            .params
            .iter()
            .zip(&kernel.params)
            .all(|(ours, theirs)| ours.unchecked || fits(ours, &theirs.ty))
}

fn spelled_scalar(ty: &syn::Type) -> Option<Scalar> {
    let syn::Type::Path(path) = bare(ty) else { return None };
    Scalar::named(&path.path.segments.last()?.ident.to_string())
}
