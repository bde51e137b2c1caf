//! A description of a type, Rust's or C++'s, that const evaluation can walk.

use std::fmt;

/// A type's layout and meaning.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    /// Scalars have their Rust names in both languages. Pointers and arrays have none.
    pub name: &'static str,
    pub size: usize,
    /// 0 where the C++ compiler did not record it.
    pub align: usize,
    pub shape: Shape,
}

impl Type {
    /// Describes the Rust type `T`.
    pub const fn of<T>(name: &'static str, shape: Shape) -> Self {
        Self { name, size: size_of::<T>(), align: align_of::<T>(), shape }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// What a pointer of no known element type points to.
    Void,
    Bool,
    Int(Sign),
    /// The formats are told apart by name.
    Float,
    Pointer {
        to: TypeRef,
        writable: bool,
    },
    Array {
        of: TypeRef,
        len: usize,
    },
    Struct(&'static [Field]),
    Union(&'static [Field]),
    Enum(Sign, &'static [Variant]),
    /// `CUtensorMap`, whose alignment differs between toolkits.
    TensorMap,
    /// Only the size is known.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub enum Sign {
    Signed,
    Unsigned,
    /// Plain `char` and C enums.
    Either,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Empty for a C++ base class or unnamed member.
    pub name: &'static str,
    pub offset: usize,
    pub ty: TypeRef,
}

#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub name: &'static str,
    pub value: i128,
}

/// A `&'static Type`. The compiler follows references when it validates a constant, which for a
/// struct that points to its own type is a cycle; it does not follow raw pointers.
#[derive(Clone, Copy)]
pub struct TypeRef(*const Type);

// SAFETY: it stands for a `&'static Type`, and a `Type` is immutable.
unsafe impl Send for TypeRef {}
// SAFETY: as above.
unsafe impl Sync for TypeRef {}

impl TypeRef {
    pub const fn new(ty: &'static Type) -> Self {
        Self(ty)
    }

    pub const fn get(self) -> &'static Type {
        // SAFETY: `new` made the pointer from a `&'static Type`.
        unsafe { &*self.0 }
    }
}

impl fmt::Debug for TypeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(<super::message::Message>::new().ty(self.get()).as_str())
    }
}
