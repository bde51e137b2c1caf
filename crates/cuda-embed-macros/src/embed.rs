//! `embed!`: one `static Module` for each module of the manifest.

use cuda_embed_manifest::{Code, Global, ID_VARIABLE, LeftOut, Param};
use proc_macro2::{Span, TokenStream};
use quote::quote;

use crate::package::{Module, Package};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let visibility: syn::Visibility = syn::parse2(input).map_err(|error| {
        syn::Error::new(
            error.span(),
            "`embed!` takes only a visibility: `embed!()` or `embed!(pub)`",
        )
    })?;
    let package = Package::current(Span::call_site())?;

    let (mut statics, mut private) = (String::new(), String::new());
    for module in &package.modules {
        let Module { name, static_name, .. } = module;
        let entries =
            format!("&__private::{static_name}::KERNELS, &__private::{static_name}::GLOBALS");
        let (blob, value) = match &module.code {
            Code::Fatbin { file, .. } => (
                blob(&include(&package, file)?),
                format!(
                    "embedded_module({name:?}, &__private::{static_name}::FATBIN.0, {entries})"
                ),
            ),
            Code::Shards { file, places } => {
                let (fatbins, places) = (include(&package, file)?, include(&package, places)?);
                let blob = blob(&fatbins);
                let fatbins = format!("&__private::{static_name}::FATBIN.0");
                (blob, format!("sharded_module({name:?}, {fatbins}, {places}, {entries})"))
            }
            Code::Absent { cause, is_check_only } => {
                let cause = within_note(static_name, cause);
                (
                    String::new(),
                    format!("absent_module({name:?}, {cause}, {is_check_only}, {entries})"),
                )
            }
        };
        statics += &format!(
            "#[doc = {doc:?}]
            pub static {static_name}: ::cuda_embed_runtime::Module = ::cuda_embed_runtime::__private::{value};\n",
            doc = format!("The CUDA module `{name}`."),
        );
        private += &format!(
            "pub mod {static_name} {{ use ::cuda_embed_runtime::__private::*; {blob} {} {} }}\n",
            module.table.statics(&module.interface),
            entry_statics(module),
        );
    }

    // `env!` tells rustc, and any cache in front of it, that the output depends on the manifest.
    let body = crate::tokens(&format!(
        "{statics}
        #[doc(hidden)]
        pub mod __private {{
            pub const ID: &str = ::core::env!({ID_VARIABLE:?});
            {private}
        }}"
    ))?;
    Ok(quote! {
        /// The CUDA modules that this package's build script compiled.
        #visibility mod cuda_modules { #body }
    })
}

/// An expression for the bytes of a file beside the manifest.
fn include(package: &Package, file: &str) -> syn::Result<String> {
    let path = package.file(file);
    let Some(path) = path.to_str() else {
        let message = format!("rustc cannot include {}: the path is not UTF-8", path.display());
        return Err(syn::Error::new(Span::call_site(), message));
    };
    Ok(format!("::core::include_bytes!({path:?})"))
}

/// Held by value, so that it lands in the section where cuobjdump and profilers look. Mach-O takes
/// no section of that name. rustc works out the length, so that this text does not change with the code.
fn blob(bytes: &str) -> String {
    format!(
        "#[cfg_attr(not(target_vendor = \"apple\"), unsafe(link_section = \".nv_fatbin\"))]
        pub static FATBIN: Aligned<[u8; {bytes}.len()]> = Aligned(*{bytes});"
    )
}

fn entry_statics(module: &Module) -> String {
    let Module { interface, shared_params, table, .. } = module;
    let param = |param: &Param| {
        let (name, spelling, ty) = (&param.name, param.spelling(), table.reference(&param.ty));
        format!("Param {{ name: {name:?}, spelling: {spelling:?}, ty: {ty} }},\n")
    };
    let global = |Global { name, symbol, is_read_only, is_managed, .. }: &Global| {
        let access = if *is_read_only { ".read_only()" } else { "" };
        let space = if *is_managed { ".managed()" } else { "" };
        format!("GlobalEntry::new({name:?}, c{symbol:?}){access}{space},")
    };
    // The runtime's `KernelTable` describes these rows.
    let mut rows = String::new();
    for (kernel, list) in interface.kernels.iter().zip(&shared_params.lists) {
        let name = kernel.names.first().map_or("", String::as_str);
        let block = kernel.block_size.map(|[x, y, z]| format!("{x} {y} {z}")).unwrap_or_default();
        let others = String::from_iter(kernel.names.iter().skip(1).map(|name| format!("\t{name}")));
        let (symbol, archs) = (&kernel.symbol, kernel.archs.join(" "));
        rows += &format!("{symbol}\0\t{name}\t{archs}\t{block}\t{list}{others}\n");
    }
    format!(
        "pub static KERNELS: KernelTable = KernelTable::new({rows:?}, &[{}]);
        pub static GLOBALS: [GlobalEntry; {}] = [{}];",
        String::from_iter(shared_params.distinct.iter().map(param)),
        interface.globals.len(),
        String::from_iter(interface.globals.iter().map(global)),
    )
}

/// An expression for `cause` that keeps, around it, the note by which `check` finds the module.
fn within_note(static_name: &str, cause: &str) -> String {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let note =
        LeftOut { label: &format!("{package}/{}", static_name.to_ascii_lowercase()), cause }.note();
    format!("{note:?}.split_at({}).1.split_at({}).0", note.len() - 1 - cause.len(), cause.len())
}
