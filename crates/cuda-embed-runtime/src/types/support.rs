//! Small things that the macros' output needs in constant expressions.

use cudarc::driver::ValidAsZeroBits;

use super::DeviceType;
use super::compare::equal;
use super::model::{Shape, Type, TypeRef};

/// Launchers find their kernel by its index, which means nothing in another build's module.
#[track_caller]
pub const fn same_manifest(embedded: &str, declared: &str) {
    assert!(
        equal(embedded, declared),
        "`crate::cuda_modules` was embedded by another package; declare its kernels there, or launch \
         them by name with `Module::kernel`"
    );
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
        [] => <std::marker::PhantomData<()>>::TYPE,
    }
}

/// Lets a derived `ValidAsZeroBits` depend on whether an enum has a variant that is 0.
pub struct HasZero<const YES: bool>;

// SAFETY: it has no bytes.
unsafe impl ValidAsZeroBits for HasZero<true> {}
