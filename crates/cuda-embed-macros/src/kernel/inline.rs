//! Makes sure that a function's C++ body is what the build script compiled.

use std::env;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::Kernel;
use cuda_embed_syntax::Options;
use proc_macro2::Span;

use crate::lookup::{self, Found};
use crate::package::Package;

/// Refuses a kernel of the right name from another file, which would run in place of `body`.
pub fn confirm<'a>(
    found: syn::Result<Found<'a, Kernel>>,
    package: &Package,
    options: &Options,
    body: Span,
) -> syn::Result<Found<'a, Kernel>> {
    // An editor may not say which file it is expanding.
    let Some(file) = body.unwrap().local_file() else { return found };
    if let Some(module) = &options.module {
        package.module(module)?;
    }
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let is_from_here = |kernel: &Kernel| {
        kernel
            .location
            .as_ref()
            .is_none_or(|location| is_same_file(&root.join(&location.file), &file))
    };
    let is_compiled = match &found {
        Ok(found) => found.item.is_none_or(is_from_here),
        Err(_) => package.modules.iter().any(|module| {
            let namesakes = lookup::kernels_named(module, &options.name);
            namesakes.iter().any(|&(_, index)| is_from_here(&module.interface.kernels[index]))
        }),
    };
    if is_compiled {
        return found;
    }
    // rustc's path is relative to the workspace, and a build script's to the package.
    let file = std::path::absolute(&file).unwrap_or(file);
    Err(options.error(format!(
        "the body of `{}` was not compiled: give a module in build.rs `.inline({:?})`\n\
         the build script reads the file as it is written, so the function cannot come from a macro",
        options.name,
        file.strip_prefix(root).unwrap_or(&file),
    )))
}

/// The manifest names a generated file in a way that only the build script can resolve.
fn is_same_file(compiled: &Path, file: &Path) -> bool {
    match (compiled.canonicalize(), file.canonicalize()) {
        (Ok(compiled), Ok(file)) => compiled == file,
        _ => compiled.file_name() == file.file_name(),
    }
}
