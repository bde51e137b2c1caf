//! Puts the build script's questions to the compiler, and reads the answers from its debug PTX.
//!
//! Each answer is a few device variables: DWARF has their types, and the PTX their first values.

use std::collections::HashMap;

use cuda_embed_manifest::{Body, Constant, Export, Interface, Scalar, Type, record_name};
use cuda_fatbin::Ptx;

use super::dwarf::{Entry, Offset, Unit};
use super::types::Types;
use crate::spec::Question;

const TYPE: &str = "__cuda_embed_type_";
const FACTS: &str = "__cuda_embed_facts_";
const VALUE: &str = "__cuda_embed_value_";
const UNNAMED: &str = "Unnamed";

/// C++11, for the end of a preprocessed source. A `Box` is a copy of any value, even of an array.
/// It halves an array, since a list of all indices would take quadratic time.
pub(crate) const HELPERS: &str = "
# 1 \"<cuda-embed>\"
namespace __cuda_embed {
typedef decltype(sizeof 0) Size;
template <class T> struct Bare { typedef T type; };
template <class T> struct Bare<T&> { typedef T type; };
template <class T> struct Bare<T&&> { typedef T type; };
template <class T> struct IsSize { enum { value = 0 }; };
template <> struct IsSize<Size> { enum { value = 1 }; };
template <class T> struct IsSize<const T> : IsSize<T> {};
struct Facts { unsigned align, is_size; };
template <class T> struct Box { T value; };
template <class T, Size N> struct Box<T[N]> {
    Box<T[N / 2]> front;
    Box<T[N - N / 2]> back;
    constexpr Box(T* from) : front(from), back(from + N / 2) {}
};
template <class T> struct Box<T[1]> {
    Box<T> item;
    constexpr Box(T* from) : item{*from} {}
};
template <class T> struct Elements { static const Size count = 1; };
template <class T, Size N> struct Elements<T[N]> { static const Size count = N * Elements<T>::count; };
template <class T, bool = Elements<T>::count <= 262144 && sizeof(T) <= 4194304>
struct Limited { typedef Box<T> type; };
template <class T> struct Limited<T, false> {
    static_assert(sizeof(T) == 0, \"a constant may have up to 262,144 elements and 4 MiB; \
read a larger one from a __device__ variable with #[cuda_global]\");
};
}
";

/// The file that the compiler's messages place question `number` in.
pub(crate) fn question_file(number: usize) -> String {
    format!("<question {number}>")
}

/// The C++ that asks one question. `cpp` is its text with the macros expanded, and `device` is this
/// compiler's `__device__`.
pub(crate) fn ask(number: usize, question: &Question, cpp: &str, device: &str) -> String {
    let (holder, file) = (format!("__cuda_embed_{number}"), question_file(number));
    let ty = format!("decltype({holder}::value)");
    let (declared, value) = match question {
        Question::Type { .. } => (cpp.to_owned(), String::new()),
        Question::Constant { .. } => (
            format!("decltype(({cpp}))"),
            format!("{device} __cuda_embed::Limited<{ty}>::type {VALUE}{number} = {{({cpp})}};\n"),
        ),
    };
    // A union needs no constructor or destructor of the type.
    format!(
        "# 1 \"{file}\"
union {holder} {{ char none; __cuda_embed::Bare<{declared} >::type value; constexpr {holder}() : none() {{}} {device} ~{holder}() {{}} }};
{device} {holder} {TYPE}{number};
{device} __cuda_embed::Facts {FACTS}{number} = {{alignof({ty}), __cuda_embed::IsSize<{ty}>::value}};
{value}"
    )
}

/// The answers, each named by its question's number. A value that cannot be read has no bytes.
pub(super) fn read(
    text: &str,
    ptx: &Ptx,
    unit: &Unit,
    types: &mut Types,
) -> gimli::Result<Interface> {
    let mut interface = Interface::default();
    let variables = Variables {
        text,
        sizes: ptx.variables().iter().map(|it| (it.name(), it.size())).collect(),
    };
    for entry in unit.outermost(&[gimli::DW_TAG_variable])? {
        let Some(number) = entry.symbol.and_then(|symbol| symbol.strip_prefix(TYPE)) else {
            continue;
        };
        let facts = variables.bytes(&format!("{FACTS}{number}")).unwrap_or_default();
        let (align, is_size) = match facts[..] {
            [a, b, c, d, is_size, ..] => (Some(u32::from_le_bytes([a, b, c, d])), is_size == 1),
            _ => (None, false),
        };
        let (mut ty, size) = types.describe(held_type(unit, &entry)?, UNNAMED)?;
        if let Type::Record(key) = &ty
            && let Some(record) = types.record_mut(key)
        {
            match &record.body {
                Body::Enum(variants) if record_name(key) == UNNAMED => {
                    ty = integer(size, variants).map_or(ty, Type::Scalar);
                }
                Body::Enum(_) => {}
                _ => record.align = align,
            }
        }
        if is_size {
            ty = Type::Scalar(Scalar::Usize);
        }

        let (name, value) = (number.to_owned(), format!("{VALUE}{number}"));
        if !variables.sizes.contains_key(&*value) {
            interface.exports.push(Export { name, ty });
            continue;
        }
        let mut bytes = variables.bytes(&value).filter(|bytes| bytes.len() as u64 == size);
        if matches!(&ty, Type::Pointer { to, .. } if **to == Type::Scalar(Scalar::Char))
            && let Some(text) = variables.pointee(&value)
        {
            ty = Type::Array { of: Box::new(Type::Scalar(Scalar::Char)), len: text.len() as u64 };
            bytes = Some(text);
        }
        let (expression, bytes) = (String::new(), bytes.unwrap_or_default());
        interface.constants.push(Constant { name, expression, ty, bytes });
    }
    Ok(interface)
}

/// The type of the member `value` of the union that `variable` is.
fn held_type(unit: &Unit, variable: &Entry) -> gimli::Result<Option<Offset>> {
    let Some(holder) = variable.ty else { return Ok(None) };
    let members = unit.children(&unit.at(holder)?, |tag| tag == gimli::DW_TAG_member)?;
    let mut ty = members.iter().find(|it| it.name == Some("value")).and_then(|it| it.ty);
    // An unnamed type would be called after our own typedef.
    while let Some(entry) = ty.map(|offset| unit.at(offset)).transpose()?
        && matches!(entry.tag, gimli::DW_TAG_typedef | gimli::DW_TAG_const_type)
    {
        ty = entry.ty;
    }
    Ok(ty)
}

/// What a constant of `enum { TILE = 16 }` is taken for.
fn integer(size: u64, variants: &[(String, i64)]) -> Option<Scalar> {
    let fits_int = size == 4 && variants.iter().all(|(_, value)| i32::try_from(*value).is_ok());
    let is_signed = fits_int || variants.iter().any(|(_, value)| *value < 0);
    Scalar::named(&format!("{}{}", if is_signed { 'i' } else { 'u' }, size * 8))
}

struct Variables<'a> {
    text: &'a str,
    sizes: HashMap<&'a str, u64>,
}

impl Variables<'_> {
    /// What stands between the braces of `.b8 name[4] = {1, 2};`, and the bytes of one element.
    fn initializer(&self, name: &str) -> Option<(&str, usize)> {
        let (before, rest) = self.text.split_once(&format!(" {name}["))?;
        let bits: usize = before.rsplit_once('.')?.1.get(1..)?.parse().ok()?;
        let list = rest.split_once(';')?.0.split_once('{').map_or("", |(_, list)| list);
        Some((list.trim_end_matches('}'), bits / 8))
    }

    /// `None` if the value holds an address. PTX leaves out the zeros at its end.
    fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        let (list, width) = self.initializer(name)?;
        let mut bytes = Vec::new();
        for number in list.split(',').map(str::trim).filter(|number| !number.is_empty()) {
            bytes.extend(number.parse::<i128>().ok()?.to_le_bytes().get(..width)?);
        }
        bytes.resize(*self.sizes.get(name)? as usize, 0);
        Some(bytes)
    }

    fn pointee(&self, name: &str) -> Option<Vec<u8>> {
        self.bytes(self.initializer(name)?.0.strip_prefix("generic(")?.strip_suffix(')')?)
    }
}
