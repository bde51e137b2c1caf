//! Describes whatever type an `extern` block names, whether or not it has one of our traits.
//!
//! An inherent constant wins over a trait's constant of the same name, but only where its bounds
//! hold. So `Probe::<T>::DEVICE` is `Some` for a `DeviceType`, and `None` for any other type.

#![allow(missing_docs)]

use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::model::{Type, TypeRef};
use crate::{DeviceType, ExternType};

/// The `TypeRef` of any type. A type with no description is `Shape::Foreign`, and called `$name`.
#[doc(hidden)]
#[macro_export]
macro_rules! __describe {
    ($type:ty, $name:expr) => {{
        use $crate::__private;
        #[allow(unused_imports)]
        use $crate::__private::Undescribed as _;
        __private::first_known(
            &[
                <__private::Probe<$type>>::DEVICE,
                <__private::Probe<$type>>::EXTERN,
                <__private::Probe<$type>>::TO_DEVICE,
                <__private::Probe<$type>>::TO_EXTERN,
                <__private::Probe<$type>>::TO_FOREIGN,
            ],
            __private::TypeRef::new(
                &const {
                    __private::Type::foreign::<$type>(
                        $name,
                        <__private::Probe<$type>>::IS_NICHE_USED,
                    )
                },
            ),
        )
    }};
}

pub const fn first_known(answers: &[Option<TypeRef>], otherwise: TypeRef) -> TypeRef {
    match answers {
        [Some(known), ..] => *known,
        [None, rest @ ..] => first_known(rest, otherwise),
        [] => otherwise,
    }
}

pub struct Probe<T>(PhantomData<T>);

pub trait Undescribed {
    const DEVICE: Option<TypeRef> = None;
    const EXTERN: Option<TypeRef> = None;
    const TO_DEVICE: Option<TypeRef> = None;
    const TO_EXTERN: Option<TypeRef> = None;
    const TO_FOREIGN: Option<TypeRef> = None;
    const IS_NICHE_USED: bool = false;
}

impl<T> Undescribed for Probe<T> {}

impl<T: DeviceType> Probe<T> {
    pub const DEVICE: Option<TypeRef> = Some(T::TYPE);
}

impl<T: ExternType> Probe<T> {
    pub const EXTERN: Option<TypeRef> = Some(T::DESCRIPTION);
}

impl<T> Probe<Option<T>> {
    pub const IS_NICHE_USED: bool = size_of::<Option<T>>() == size_of::<T>();
}

impl<P: Pointer<To: DeviceType>> Probe<P> {
    pub const TO_DEVICE: Option<TypeRef> =
        Some(TypeRef::new(&const { Type::pointer(P::To::TYPE, P::WRITABLE) }));
}

impl<P: Pointer<To: ExternType>> Probe<P> {
    pub const TO_EXTERN: Option<TypeRef> =
        Some(TypeRef::new(&const { Type::pointer(P::To::DESCRIPTION, P::WRITABLE) }));
}

impl<P: Pointer> Probe<P> {
    pub const TO_FOREIGN: Option<TypeRef> = Some(TypeRef::new(
        &const {
            let to = &const { Type::foreign::<P::To>("another type", false) };
            Type::pointer(TypeRef::new(to), P::WRITABLE)
        },
    ));
}

/// A type that Rust passes as C passes a pointer.
pub trait Pointer {
    type To;
    const WRITABLE: bool;
}

macro_rules! pointers {
    ($writable:literal: $($pointer:ty),*) => {$(
        impl<T> Pointer for $pointer {
            type To = T;
            const WRITABLE: bool = $writable;
        }
    )*};
}

pointers!(false: *const T, &T, Option<&T>);
pointers!(true: *mut T, &mut T, Option<&mut T>, NonNull<T>, Option<NonNull<T>>);
