//! A description of a type, Rust's or C++'s, that const evaluation can walk.

#![allow(missing_docs)]

/// A type's layout and meaning.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    /// Scalars have their Rust names in both languages. Pointers and arrays have none.
    pub name: &'static str,
    pub size: usize,
    /// 0 where the C++ compiler did not record it.
    pub align: usize,
    pub shape: Shape,
    /// The indices of a C++ type's members or variants, in the order of their names without letter
    /// case and underscores. Empty for a Rust type.
    pub by_name: &'static [usize],
}

impl Type {
    /// Describes the Rust type `T`.
    pub const fn of<T>(name: &'static str, shape: Shape) -> Self {
        Self { name, size: size_of::<T>(), align: align_of::<T>(), shape, by_name: &[] }
    }

    /// Describes a type that has none of our traits. No float has a bit pattern to spare, so a
    /// word that has one is an integer. `is_niche_used` says that `T` is an `Option` of such a type.
    pub const fn foreign<T>(name: &'static str, is_niche_used: bool) -> Self {
        let (size, has_niche) = (size_of::<T>(), size_of::<Option<T>>() == size_of::<T>());
        let is_word = size <= size_of::<usize>() && size == align_of::<T>();
        let is_integer = size <= 2 || (is_word && (has_niche || is_niche_used));
        Self::of::<T>(name, Shape::Foreign { is_integer })
    }

    /// Describes a host pointer.
    pub const fn pointer(to: TypeRef, writable: bool) -> Self {
        Self::of::<*const ()>("", Shape::Pointer { to, writable })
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
    /// Two floats of this type.
    Complex(TypeRef),
    Pointer {
        to: TypeRef,
        /// In C++, whether it lacks `const`. In Rust, whether it is a `*mut` or the like.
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
    /// A Rust type in an `extern` block that has none of our traits.
    Foreign {
        /// Whether it is known to be one integer or pointer, as an enum or a function pointer is.
        is_integer: bool,
    },
    /// A Rust value at any offset.
    Unaligned(TypeRef),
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

/// Describes any type by its size, for `#[unchecked]`.
pub const fn sized<T>() -> TypeRef {
    TypeRef::new(&const { Type::of::<T>("", Shape::Opaque) })
}

/// The one field of a `repr(transparent)` struct that has bytes.
pub const fn transparent(fields: &[TypeRef]) -> TypeRef {
    match fields {
        [first, ..] if first.get().size > 0 => *first,
        [_, rest @ ..] => transparent(rest),
        [] => TypeRef::new(&const { Type::of::<()>("PhantomData", Shape::Struct(&[])) }),
    }
}
