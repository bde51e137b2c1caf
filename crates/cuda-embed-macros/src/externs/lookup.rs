//! Finds the host function that a declaration names, or says why there is not exactly one.

use cuda_embed_manifest::{Function, Signature, Type};
use cuda_embed_names::nearest;
use proc_macro2::Span;
use syn::Error;

use super::Options;
use crate::cpp_names;
use crate::given::GivenType;
use crate::lookup::{at, kernels_named};
use crate::package::{Library, Package};

const NO_LIBRARY: &str = "this package's build script compiled no CUDA library
put `cuda-build` in [build-dependencies], and this in the `main` of build.rs:
    cuda_build::Build::new().library(cuda_build::Library::new(\"ops\").glob(\"kernels/*.cu\")).compile();";

/// Says once for a whole block what would be wrong with each of its functions.
pub fn validate(options: &Options) -> syn::Result<()> {
    let package = package()?;
    let libraries = libraries(&package, options)?;
    let is_unused = |given: &&GivenType| {
        libraries.iter().all(|library| library.is_described && named(given, library).is_empty())
    };
    crate::combined(options.types.iter().filter(is_unused).map(|given| {
        let (cpp, known) = (&given.cpp, names(libraries.iter().copied()));
        Error::new(given.cpp_span, format!("no host function of {known} uses a type `{cpp}`"))
    }))
}

/// Each entry of `types`, with each type of `library` that it names.
pub fn given<'a>(options: &'a Options, library: &Library) -> Vec<(&'a GivenType, Type)> {
    let pairs = |given| named(given, library).into_iter().map(move |ty| (given, ty));
    options.types.iter().flat_map(pairs).collect()
}

/// A name is a record's own, or a typedef or a number as a function's declaration spells it.
fn named(given: &GivenType, library: &Library) -> Vec<Type> {
    let records = given.keys(&library.types).into_iter().map(|key| Type::Record(key.to_owned()));
    let mut types = Vec::from_iter(records);
    let signatures = library.functions.iter().flat_map(|function| &function.signature);
    let wanted = given.cpp.rsplit("::").next().unwrap_or_default().trim();
    for value in signatures.flat_map(Signature::values) {
        let Some(spelling) = value.cpp.as_deref().filter(|it| it.contains(wanted)) else {
            continue;
        };
        let (mut spelling, mut ty) = (spelling.trim_start_matches("const "), &value.ty);
        while let (Some(inner), Type::Pointer { to, .. }) =
            (spelling.trim_end_matches(" const").strip_suffix(['*', '&']), ty)
            && spelling != wanted
        {
            (spelling, ty) = (inner, to);
        }
        if spelling == wanted && *ty != Type::Void && !types.contains(ty) {
            types.push(ty.clone());
        }
    }
    types
}

pub fn package() -> syn::Result<std::sync::Arc<Package>> {
    Package::current_or(Span::call_site(), NO_LIBRARY)
}

fn libraries<'a>(package: &'a Package, options: &Options) -> syn::Result<Vec<&'a Library>> {
    match &options.library {
        _ if package.libraries.is_empty() => Err(Error::new(Span::call_site(), NO_LIBRARY)),
        None => Ok(package.libraries.iter().collect()),
        Some(name) => package.library(&name.value()).map(|it| vec![it]).ok_or_else(|| {
            let (wanted, known) = (name.value(), names(&package.libraries));
            Error::new(
                name.span(),
                format!("build.rs makes no library `{wanted}`; it makes {known}"),
            )
        }),
    }
}

/// Gives each function the linker's name for it, where its library is versioned or left out.
pub fn relink<'a>(options: &Options, functions: impl Iterator<Item = &'a mut super::Function>) {
    let Ok(package) = package() else { return };
    let libraries = libraries(&package, options).unwrap_or_default();
    if libraries.iter().all(|library| library.keeps_names()) {
        return;
    }
    for function in functions {
        let Ok((symbol, _)) = function.symbol() else { continue };
        let defining = libraries.iter().find(|library| library.function(&symbol).is_some());
        // An unchecked function may come from elsewhere.
        let unknown =
            libraries.iter().find(|it| !it.is_described && !function.attrs.is_unchecked());
        if let Some(library) = defining.or(unknown).filter(|library| !library.keeps_names()) {
            function.attrs.set_link_name(&library.link_name(&symbol));
        }
    }
}

/// `None` if a library's types are not known, so that any declaration may be right.
pub fn function<'a>(
    package: &'a Package,
    options: &Options,
    (symbol, span): (String, Span),
) -> syn::Result<Option<(&'a Library, &'a Function)>> {
    let libraries = libraries(package, options)?;
    let found = libraries.iter().filter_map(|&library| Some((library, library.function(&symbol)?)));
    match found.collect::<Vec<_>>()[..] {
        [only] => Ok(Some(only)),
        [] if libraries.iter().any(|library| !library.is_described) => Ok(None),
        [] => Err(Error::new(span, unknown(package, &libraries, &symbol))),
        ref several => {
            let mut message = format!("several libraries define `{symbol}`; choose one with:");
            for (library, function) in several {
                message += &format!("\n`library = {:?}` for {}", library.name, cite(function));
            }
            Err(Error::new(span, message))
        }
    }
}

fn unknown(package: &Package, libraries: &[&Library], symbol: &str) -> String {
    let functions = || libraries.iter().flat_map(|library| &library.functions);
    let is_mangled = |it: &&Function| !it.is_extern_c && cpp_names::word(&it.name) == symbol;
    if let Some(mangled) = functions().find(is_mangled) {
        return format!(
            "`{}`{} has C++ linkage, so the linker knows it as `{}`\nput `extern \"C\"` before it",
            mangled.name,
            at(mangled.location.as_ref()),
            mangled.symbol
        );
    }
    if package.modules.iter().any(|module| !kernels_named(module, symbol).is_empty()) {
        return format!(
            "`{symbol}` is a kernel, not a host function: declare it with `#[cuda_kernel]`"
        );
    }
    let near = nearest(symbol, functions().filter(|it| it.is_extern_c), |it| &it.symbol);
    let mut message = format!(
        "no host function `{symbol}` was compiled into {}",
        names(libraries.iter().copied())
    );
    for (i, function) in near.iter().enumerate() {
        message += if i == 0 { "; the nearest are:\n" } else { "\n" };
        message += &format!("{}{}", function.name, at(function.location.as_ref()));
    }
    message + "\nif it comes from elsewhere, or only some builds have it, mark it `#[unchecked]`"
}

fn cite(function: &Function) -> String {
    format!("{}{}", function.declaration(), at(function.location.as_ref()))
}

fn names<'a>(libraries: impl IntoIterator<Item = &'a Library>) -> String {
    let quoted = libraries.into_iter().map(|library| format!("`{}`", library.name));
    quoted.collect::<Vec<_>>().join(", ")
}
