//! `bind!`: Rust declarations for all that a module or a library offers.
//!
//! The types come from the manifest, so unlike a declaration that a user wrote they need no check.

mod constants;
mod copy;
mod extern_fn;
pub mod idents;
mod input;
mod launcher;
mod library;
mod module;
mod plan;
mod records;
mod scope;
mod short_names;

use proc_macro2::TokenStream;

use crate::package::Package;
use crate::root::Root;
use input::Input;

pub fn expand(root: Root, input: TokenStream) -> syn::Result<TokenStream> {
    let input = Input::from_tokens(input)?;
    let package = Package::current(input.name.span())?;
    let name = input.name.value();
    let is_module = package.modules.iter().any(|module| module.name == name);
    match (package.library(&name), root) {
        (Some(library), _) if !is_module || root == Root::Types => {
            library::bind(root, library, &input)
        }
        (_, Root::Runtime) => module::bind(&package, package.module(&input.name)?, &input),
        (_, Root::Types) => {
            package.module(&input.name)?;
            let why = format!("`{name}` is a module: bind it with `cuda_embed_runtime::bind!`");
            Err(input.error(why))
        }
    }
}
