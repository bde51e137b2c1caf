//! The constants and types that the build script asked for.

use cuda_embed_manifest::{Constant, Export, Interface, Scalar, Type};

use super::idents;
use super::records::Records;
use crate::cpp_names;

pub fn exports(interface: &Interface, records: &mut Records) -> String {
    let mut code = String::new();
    for Export { name: cpp, ty } in &interface.exports {
        let name = cpp_names::word(cpp).to_owned() + &cpp_names::suffix(cpp_names::split(cpp).1);
        let name = idents::legal(&name);
        records.now_used_by(&name);
        let rust = records.rust_type(ty, 0);
        // A typedef, or a record that had to take another name.
        if rust != name && records.claim(&name) {
            let doc = format!("The C++ type `{cpp}`.");
            code += &format!("#[doc = {doc:?}] pub type {name} = {rust};\n");
        }
    }
    code
}

pub fn all(interface: &Interface, records: &mut Records) -> String {
    let mut code = String::new();
    for Constant { name, expression, ty, bytes } in &interface.constants {
        records.now_used_by(name);
        let (ty, value) = match text(ty, bytes) {
            Some(text) => ("&str".to_owned(), format!("{text:?}")),
            None => {
                let (rust, len) = (records.rust_type(ty, 0), bytes.len());
                // rustc checks that the bytes are a value of the type.
                let value = literal(ty, bytes).unwrap_or_else(|| {
                    format!("unsafe {{ ::core::mem::transmute::<[u8; {len}], {rust}>({bytes:?}) }}")
                });
                (rust, value)
            }
        };
        let (doc, name) = (format!("`{expression}` in C++."), idents::legal(name));
        code += &format!(
            "#[doc = {doc:?}] #[allow(clippy::all, unknown_lints, unnecessary_transmutes)]
            pub const {name}: {ty} = {value};\n"
        );
    }
    code
}

/// A string literal's text.
fn text<'a>(ty: &Type, bytes: &'a [u8]) -> Option<&'a str> {
    let is_text = matches!(ty, Type::Array { of, .. } if **of == Type::Scalar(Scalar::Char));
    str::from_utf8(bytes.strip_suffix(&[0]).filter(|_| is_text)?).ok()
}

/// The value as Rust writes it, which is also what the documentation shows.
fn literal(ty: &Type, bytes: &[u8]) -> Option<String> {
    use Scalar::*;
    let Type::Scalar(scalar) = ty else { return None };
    let mut wide = [0; 16];
    wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
    let (bits, unused) = (u128::from_le_bytes(wide), 128 - 8 * scalar.size());
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match scalar {
        Bool => Some((bits != 0).to_string()),
        Char | U8 | U16 | U32 | U64 | U128 | Usize => Some(bits.to_string()),
        I8 | I16 | I32 | I64 | I128 | Isize => {
            Some(((bits << unused) as i128 >> unused).to_string())
        }
        F32 => single.is_finite().then(|| format!("{single:?}")),
        F64 => double.is_finite().then(|| format!("{double:?}")),
        F8E4M3 | F8E5M2 | F16 | Bf16 => None,
    }
}
