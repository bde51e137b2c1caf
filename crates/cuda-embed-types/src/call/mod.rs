//! One model of the calling conventions, for `#[cuda_extern]` and for `bind!`.
//!
//! `footprint` flattens a Rust type to the form in which the build script describes a C++ one.
//! `passing` says where a convention puts such a value. A call arrives whole if both languages put
//! each value in the same place. `carrier` finds a Rust type that goes where C++ expects.

#![allow(missing_docs)]

pub mod carrier;
mod footprint;
mod passing;

pub use footprint::{Footprint, Form};
pub(crate) use passing::Route;

use crate::compare::equal;
use crate::model::{Shape, Type, TypeRef};

#[derive(Clone, Copy, Debug)]
pub enum Convention {
    SystemV,
    Aarch64,
    Windows,
    Unknown,
}

impl Convention {
    /// What `extern "C"` means on the target.
    pub const C: Self = match (cfg!(target_arch = "x86_64"), cfg!(target_arch = "aarch64")) {
        (true, _) if cfg!(windows) => Self::Windows,
        (true, _) => Self::SystemV,
        (_, true) => Self::Aarch64,
        _ => Self::Unknown,
    };

    /// That of an `extern` block, from two of its functions. They coerce to one pointer type.
    pub const fn of<F: FunctionPointer>(_: [F; 2]) -> Self {
        F::CONVENTION
    }

    pub const fn is(self, other: Self) -> bool {
        self as u8 == other as u8 && !matches!(self, Self::Unknown)
    }
}

#[diagnostic::on_unimplemented(
    message = "`#[cuda_extern]` does not know the calling convention of `{Self}`"
)]
pub trait FunctionPointer: Copy {
    const CONVENTION: Convention;
}

macro_rules! conventions {
    ($convention:ident: $($abi:literal)*) => {$(
        impl FunctionPointer for unsafe extern $abi fn() {
            const CONVENTION: Convention = Convention::$convention;
        }
    )*};
}

conventions!(C: "C" "C-unwind" "system" "system-unwind");
#[cfg(target_arch = "x86_64")]
conventions!(SystemV: "sysv64" "sysv64-unwind");
#[cfg(target_arch = "x86_64")]
conventions!(Windows: "win64" "win64-unwind" "efiapi");

#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// A parameter for which there are sure to be registers left.
    Early,
    /// A parameter that may go on the stack.
    Late,
    Result,
}

/// One parameter or the result of a C++ function.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub convention: Convention,
    pub slot: Slot,
    /// `None` where the C++ type says all.
    pub footprint: Option<Footprint>,
}

/// The author's word that a Rust type with no description is the twin of a C++ one.
#[derive(Clone, Copy, Debug)]
pub struct Given {
    /// The name and size of the C++ type.
    pub cpp: (&'static str, usize),
    pub rust: TypeRef,
}

impl Given {
    /// Whether `rust` has the size and alignment of a type that `list` gives for `cpp`, or for any
    /// C++ type. Const evaluation cannot tell two types with no description apart by more.
    pub(crate) const fn lists(mut list: &[Self], rust: &Type, cpp: Option<&Type>) -> bool {
        while let [given, rest @ ..] = list {
            let (ours, (name, size)) = (given.rust.get(), given.cpp);
            let is_same_kind = match (ours.shape, rust.shape) {
                (Shape::Foreign { .. }, other) => matches!(other, Shape::Foreign { .. }),
                _ => equal(ours.name, rust.name),
            };
            let is_for_cpp = match cpp {
                Some(cpp) => equal(name, cpp.name) && size == cpp.size,
                None => true,
            };
            if is_same_kind && is_for_cpp && (ours.size == rust.size && ours.align == rust.align) {
                return true;
            }
            list = rest;
        }
        false
    }
}
