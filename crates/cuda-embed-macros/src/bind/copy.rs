//! Leaves a copy of `bind!`'s output in `OUT_DIR`, for `cargo cuda-embed expand`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use cuda_embed_manifest::{EXPANSIONS_DIR, Expansion, json};
use proc_macro2::TokenStream;

use super::input::Input;
use crate::package::Package;

/// The tokens of `code`. The build does not depend on the copy, so a failure to write it is ignored.
pub fn kept_tokens(input: &Input, code: &str) -> syn::Result<TokenStream> {
    let call = proc_macro::Span::call_site();
    let (name, file) = (input.name.value(), call.file());
    // An editor's expansions have no file.
    if !file.is_empty() {
        let mut place = DefaultHasher::new();
        (&name, &file, call.line(), call.column()).hash(&mut place);
        let heading = json::compact(&Expansion { name, file, line: call.line() as u32 });
        let dir = Package::current(input.name.span())?.file(EXPANSIONS_DIR);
        let path = dir.join(format!("{:016x}", place.finish()));
        let _ = fs::create_dir_all(&dir).and_then(|()| fs::write(path, heading + "\n" + code));
    }
    crate::tokens(code)
}
