//! C++ types, reduced to what decides whether Rust's bytes mean the same.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// A type, stored as one short string: `*const f32`, `[4]@Body`, `bytes:8`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Behind a pointer: `void`, or a struct that the source never looks into.
    Void,
    /// A number or `bool`.
    Scalar(Scalar),
    /// A pointer or reference.
    Pointer {
        /// What it points to.
        to: Box<Type>,
        /// Whether that lacks `const`.
        writable: bool,
    },
    /// One dimension of an array.
    Array {
        /// The element.
        of: Box<Type>,
        /// How many.
        len: u64,
    },
    /// A key of [`Interface::records`](crate::Interface::records).
    Record(String),
    /// `CUtensorMap`.
    TensorMap,
    /// Something of which only the size is known.
    Bytes(u64),
}

impl Type {
    /// In bytes. `records` are those of the interface that has this type.
    pub fn size(&self, records: &BTreeMap<String, Record>) -> u64 {
        match self {
            Self::Void => 0,
            Self::Scalar(scalar) => scalar.size(),
            Self::Pointer { .. } => 8,
            Self::Array { of, len } => of.size(records).saturating_mul(*len),
            Self::Record(key) => records.get(key).map_or(0, |record| record.size),
            Self::TensorMap => 128,
            Self::Bytes(size) => *size,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Pointer { to, writable: true } => write!(f, "*mut {to}"),
            Self::Pointer { to, writable: false } => write!(f, "*const {to}"),
            Self::Array { of, len } => write!(f, "[{len}]{of}"),
            Self::Record(key) => write!(f, "@{key}"),
            Self::TensorMap => f.write_str("CUtensorMap"),
            Self::Bytes(size) => write!(f, "bytes:{size}"),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || format!("unknown type `{text}`");
        Ok(if let Some(scalar) = Scalar::named(text) {
            Self::Scalar(scalar)
        } else if let Some(to) = text.strip_prefix("*const ") {
            Self::Pointer { to: Box::new(to.parse()?), writable: false }
        } else if let Some(to) = text.strip_prefix("*mut ") {
            Self::Pointer { to: Box::new(to.parse()?), writable: true }
        } else if let Some(key) = text.strip_prefix('@') {
            Self::Record(key.to_owned())
        } else if let Some((len, of)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            Self::Array { of: Box::new(of.parse()?), len: len.parse().map_err(|_| unknown())? }
        } else if let Some(size) = text.strip_prefix("bytes:") {
            Self::Bytes(size.parse().map_err(|_| unknown())?)
        } else if text == "void" {
            Self::Void
        } else if text == "CUtensorMap" {
            Self::TensorMap
        } else {
            return Err(unknown());
        })
    }
}

macro_rules! scalars {
    ($($variant:ident $name:literal $size:literal,)*) => {
        /// A number or `bool`. `Char` is plain `char`; `Usize` and `Isize` are `size_t` and `ptrdiff_t`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Scalar {
            $($variant,)*
        }

        impl Scalar {
            /// The scalar that Rust calls `name`; `char` is C's.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The inverse of [`named`](Self::named).
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// In bytes, which is its alignment too.
            pub fn size(self) -> u64 {
                match self {
                    $(Self::$variant => $size,)*
                }
            }
        }
    };
}

scalars! {
    Bool "bool" 1, Char "char" 1,
    I8 "i8" 1, I16 "i16" 2, I32 "i32" 4, I64 "i64" 8, I128 "i128" 16, Isize "isize" 8,
    U8 "u8" 1, U16 "u16" 2, U32 "u32" 4, U64 "u64" 8, U128 "u128" 16, Usize "usize" 8,
    F8E4M3 "F8E4M3" 1, F8E5M2 "F8E5M2" 1, F16 "f16" 2, Bf16 "bf16" 2, F32 "f32" 4, F64 "f64" 8,
}

impl Scalar {
    /// The same type without its typedef: `u64` for `usize`.
    pub fn fixed_width(self) -> Self {
        match self {
            Self::Usize => Self::U64,
            Self::Isize => Self::I64,
            other => other,
        }
    }
}

/// A struct, union or enum.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// In bytes.
    pub size: u64,
    /// In bytes, where the compiler said.
    pub align: Option<u32>,
    /// What is in it.
    pub body: Body,
}

/// What a [`Record`] holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// Members in order.
    Struct(Vec<Field>),
    /// Members that overlap.
    Union(Vec<Field>),
    /// Names and values. The compiler does not record an enum's sign.
    Enum(Vec<(String, i64)>),
    /// It has bit-fields or virtual members, which Rust cannot mirror.
    Opaque,
}

impl Body {
    /// None for an enum.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Struct(fields) | Self::Union(fields) => fields,
            Self::Enum(_) | Self::Opaque => &[],
        }
    }
}

/// A member of a struct or union.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Empty for a base class or an unnamed member.
    pub name: String,
    /// In bytes.
    pub offset: u64,
    /// Its type.
    pub ty: Type,
}

/// The C++ name in a key of [`Interface::records`](crate::Interface::records).
pub fn record_name(key: &str) -> &str {
    match key.rsplit_once('#') {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => key,
    }
}
