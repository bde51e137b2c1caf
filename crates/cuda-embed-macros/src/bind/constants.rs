//! The constants and types that the build script asked for.

use std::collections::HashSet;

use cuda_embed_manifest::{Constant, Export, Interface, Scalar, Type};

use super::idents;
use super::records::Records;
use crate::cpp_names;

pub fn exports(interface: &Interface, records: &mut Records) -> String {
    let mut code = String::new();
    let mut written = HashSet::new();
    for export @ Export { name: cpp, ty } in &interface.exports {
        let is_rival = |other: &Export| other.ty != *ty && short_name(other) == short_name(export);
        let has_rival = interface.exports.iter().any(is_rival);
        let name = if has_rival { long_name(export) } else { short_name(export) };
        // A record that shares its name is named after its user.
        records.now_used_by(if has_rival { scopes(export) } else { &name });
        let rust = records.rust_type(ty, 0);
        // A typedef, or a record that had to take another name.
        if rust != name && written.insert((name.clone(), ty)) {
            let numbered = (2..).map(|number| format!("{name}_{number}"));
            let mut names = [name.clone(), long_name(export)].into_iter().chain(numbered);
            let name = names.find(|name| records.claim(name)).unwrap_or_default();
            let doc = format!("The C++ type `{cpp}`.");
            code += &format!("#[doc = {doc:?}] pub type {name} = {rust};\n");
        }
    }
    code
}

/// `Row_16`, for `img::Row<16>`.
fn short_name(Export { name, .. }: &Export) -> String {
    idents::legal(
        &(cpp_names::word(name).to_owned() + &cpp_names::suffix(cpp_names::split(name).1)),
    )
}

/// `ImgRow_16`.
fn long_name(export: &Export) -> String {
    idents::legal(
        &(idents::camel_case(scopes(export)) + short_name(export).trim_start_matches("r#")),
    )
}

/// `img`.
fn scopes(export: &Export) -> &str {
    cpp_names::split(&export.name).0.rsplit_once("::").map_or("", |(scopes, _)| scopes)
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
                    let bytes = proc_macro2::Literal::byte_string(bytes);
                    format!("unsafe {{ ::core::mem::transmute::<[u8; {len}], {rust}>(*{bytes}) }}")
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
