//! Writes an inline kernel's C++ signature from its Rust one.
//!
//! A build script sees only how types are spelled. The macro later compares the compiled kernel with
//! the real Rust types, so a wrong guess here is a compile error and never a wrong launch.

use cuda_embed_syntax::{Declaration, Param};
use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Expr, GenericArgument, Lit, PathArguments, PathSegment, Type};

use super::{Fault, Function, line};

/// Words of C++ that a Rust programmer might take for a name.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    class compl const constexpr continue decltype default delete do double else enum explicit \
    export extern false float for friend goto if inline int long mutable namespace new noexcept \
    not not_eq nullptr operator or or_eq private protected public register return short signed \
    sizeof static static_assert struct switch template this thread_local throw true try typedef \
    typeid typename union unsigned using virtual void volatile wchar_t while xor xor_eq";

fn refuse_keyword(name: &str, line: u32) -> Result<(), Fault> {
    match KEYWORDS.split(' ').any(|keyword| keyword == name) {
        true => Err((line, format!("`{name}` is a keyword in C++; choose another name"))),
        false => Ok(()),
    }
}

/// The whole kernel, with each parameter and the body on the line that it has in Rust.
pub(super) fn definition(name: &str, function: &Function) -> Result<String, Fault> {
    let Declaration { ident, generics, params, .. } = &function.declaration;
    let mut at = line(ident.span());
    if !generics.params.is_empty() {
        let why = "an inline kernel cannot be generic: put a template in a `.cu` file, and use \
                   `Module::instantiate`";
        return Err((at, why.to_owned()));
    }
    if Ident::parse_any.parse_str(name).is_err() {
        return Err((at, format!("an inline kernel's name must be one word, and {name:?} is not")));
    }
    refuse_keyword(name, at)?;

    let mut text = format!("extern \"C\" __global__ void {name}(");
    let mut catch_up = |text: &mut String, span: Span| {
        text.extend((at..line(span)).map(|_| '\n'));
        at = at.max(line(span));
    };
    for (i, Param { ident, ty, .. }) in params.iter().enumerate() {
        text += if i == 0 { "" } else { ", " };
        catch_up(&mut text, ident.span());
        let name = if ident == "_" { String::new() } else { ident.unraw().to_string() };
        refuse_keyword(&name, line(ident.span()))?;
        text += &parameter(ty, &name).ok_or_else(|| {
            let why = format!(
                "cannot write the type of `{name}` in C++: an inline kernel takes scalars, `&[T]`, \
                 `&mut [T]`, an `Option` of those two, `DeviceAddr<T>`, and structs by name"
            );
            (line(ident.span()), why)
        })?;
    }
    text += ") {";
    catch_up(&mut text, function.body.span());
    // The brace goes on a line of its own, in case the body ends with a comment.
    Ok(text + &function.body.value() + "\n}\n")
}

fn parameter(ty: &Type, name: &str) -> Option<String> {
    let is_optional = last_segment(ty).is_some_and(|segment| segment.ident == "Option");
    let ty = if is_optional { argument(ty)? } else { ty };
    match ty {
        Type::Reference(reference) => {
            let Type::Slice(slice) = &*reference.elem else { return None };
            let constant = if reference.mutability.is_some() { "" } else { "const " };
            declare(&slice.elem, &format!("{constant}*{name}"))
        }
        // C++ would take an array for a pointer.
        Type::Array(_) => None,
        // The hardware reads a tensor map in place, so it must not be copied to the stack.
        _ if last_segment(ty)?.ident == "CUtensorMap" => {
            Some(format!("const __grid_constant__ CUtensorMap {name}"))
        }
        _ => declare(ty, name),
    }
}

/// Wraps `declarator`, such as `const *x`, in `ty`.
fn declare(ty: &Type, declarator: &str) -> Option<String> {
    if let Type::Array(array) = ty {
        let len = match &array.len {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(len), .. }) => len.base10_digits().to_owned(),
            Expr::Path(constant) => constant.path.segments.last()?.ident.to_string(),
            _ => return None,
        };
        let rest = declarator.strip_prefix("const ");
        let constant = if rest.is_some() { "const " } else { "" };
        return declare(&array.elem, &format!("{constant}({})[{len}]", rest.unwrap_or(declarator)));
    }
    let segment = last_segment(ty)?;
    if segment.ident == "DeviceAddr" {
        return declare(argument(ty)?, &format!("*{declarator}"));
    }
    let name = segment.ident.unraw().to_string();
    let spelling = match name.as_str() {
        "Self" | "Option" => return None,
        _ if !segment.arguments.is_none() => return None,
        "i8" | "c_schar" => "signed char",
        "u8" | "c_uchar" => "unsigned char",
        "i16" | "c_short" => "short",
        "u16" | "c_ushort" => "unsigned short",
        "i32" | "c_int" => "int",
        "u32" | "c_uint" => "unsigned int",
        // Not `int64_t`, which on Linux is `long`: CUDA's atomics take only these.
        "i64" | "c_longlong" => "long long",
        "u64" | "c_ulonglong" => "unsigned long long",
        "i128" => "__int128",
        "u128" => "unsigned __int128",
        "isize" => "intptr_t",
        "usize" => "size_t",
        "f32" | "c_float" => "float",
        "f64" | "c_double" => "double",
        "c_char" => "char",
        "c_long" => "long",
        "c_ulong" => "unsigned long",
        "c_void" => "void",
        "f16" => "__half",
        "bf16" => "__nv_bfloat16",
        "half2" => "__half2",
        "bfloat162" => "__nv_bfloat162",
        "F8E4M3" => "__nv_fp8_e4m3",
        "F8E5M2" => "__nv_fp8_e5m2",
        same => same,
    };
    Some(format!("{spelling} {declarator}"))
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = ty else { return None };
    path.path.segments.last()
}

/// The `T` of `Name<T>`.
fn argument(ty: &Type) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &last_segment(ty)?.arguments else {
        return None;
    };
    let GenericArgument::Type(argument) = arguments.args.first()? else { return None };
    Some(argument)
}
