//! The C++ that takes the place of fatbinary's C file in a host object. It names the device code,
//! and holds none.

use crate::base::digest::Key;
use crate::product::Product;

const ONE_FATBIN: &str = include_str!("one_fatbin.h");

/// The name of a source's device code. Objects for MSVC are never renamed, so it has the version.
pub(super) fn device_symbol(product: &Product, source: usize) -> String {
    let mut key = Key::new("device code");
    key.add(product.module_id(source)).add(&product.session.package.version);
    format!("cuda_embed_fatbin_{}", &key.hex()[..16])
}

pub(super) fn registration_text(symbol: &str) -> String {
    ONE_FATBIN.replace("FATBINS", symbol)
}
