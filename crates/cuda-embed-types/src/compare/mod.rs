//! Whether a Rust type fits a C++ one, and if not, everywhere that they differ.

#![allow(missing_docs)]

mod call;
mod enums;
mod fields;
mod message;
mod names;
mod report;

pub use message::Message;
pub use names::equal;
pub use report::{Differences, expect, refuse};

use crate::call::{Call, Given, Slot};
use crate::model::{Shape, Sign, Type, TypeRef};
use report::{BUT, Place, Report};

/// How many pointers deep the comparison goes. Types may point to each other without end.
const POINTER_DEPTH: usize = 4;

const UNDESCRIBED: &str = "
put `#[derive(ExternType)]` on your own type; `half` and `float8` types need the `f16` and `f8` features
name another crate's type in `types = [Cpp = Rust]`, which compares its size and alignment";

/// How a Rust value crosses to C++.
#[derive(Clone, Copy, Debug)]
pub enum Passed {
    /// As a parameter's value.
    Value,
    /// As the contents of a variable.
    Stored,
    /// As a value that C++ makes and Rust reads.
    Returned,
    /// As the elements of a buffer that the kernel must not write.
    Shared,
    /// As the elements of a buffer that the kernel is trusted not to write.
    ReadOnly,
    /// As the elements of a buffer that the kernel may write.
    Unique,
    /// As a value of which only the size counts.
    Unchecked,
}

/// What a type of a library is compared as.
#[derive(Clone, Copy, Debug)]
pub enum Hosted {
    /// A parameter or a result. With `is_abi`, its kind, sign and fields may differ.
    Called { call: Call, is_abi: bool },
    /// A type that `types` names, for a C++ one of this alignment. With `by_fields`, one that has a
    /// description is compared in full.
    Given { align: usize, by_fields: bool },
    /// As `Passed` says.
    As(Passed),
}

/// The differences between `rust` and `cpp`, as sentences about `name`.
pub const fn mismatch(
    name: &str,
    passed: Passed,
    rust: TypeRef,
    cpp: TypeRef,
) -> Option<Differences> {
    host_mismatch(name, Hosted::As(passed), &[], rust, cpp)
}

/// As [`mismatch`], where the `given` types stand for their C++ twins.
pub const fn host_mismatch(
    name: &str,
    role: Hosted,
    given: &'static [Given],
    rust: TypeRef,
    cpp: TypeRef,
) -> Option<Differences> {
    let is_written = matches!(
        role,
        Hosted::Called { call: Call { slot: Slot::Result, .. }, .. }
            | Hosted::Given { .. }
            | Hosted::As(Passed::Returned)
    );
    let place = Place::root(name, is_written, given);
    let mut trial = Report::silent();
    root(&mut trial, &place, &role, rust.get(), cpp.get());
    if trial.count == 0 {
        return None;
    }
    let mut differences = Differences::new();
    root(&mut Report::to(&mut differences), &place, &role, rust.get(), cpp.get());
    Some(differences.finish())
}

const fn root(report: &mut Report, place: &Place, role: &Hosted, rust: &Type, cpp: &Type) {
    match *role {
        Hosted::As(passed) => parameter(report, place, passed, rust, cpp),
        Hosted::Called { ref call, is_abi } => call::value(report, place, call, is_abi, rust, cpp),
        Hosted::Given { by_fields: true, .. } if !matches!(rust.shape, Shape::Foreign { .. }) => {
            compare(report, place, rust, cpp);
        }
        Hosted::Given { .. } if rust.size != cpp.size => sizes(report, place, rust, cpp),
        Hosted::Given { align, .. } => layouts(report, place, rust, &Type { align, ..*cpp }),
    }
}

const fn parameter(report: &mut Report, place: &Place, passed: Passed, rust: &Type, cpp: &Type) {
    match (passed, cpp.shape) {
        // The launch supplies the byte that C++ gives an empty struct.
        (Passed::Value | Passed::Unchecked, _) if rust.size == 0 && is_empty(cpp) => {}
        (Passed::Value | Passed::Stored | Passed::Returned, _) => compare(report, place, rust, cpp),
        (Passed::Unchecked, _) => sizes(report, place, rust, cpp),
        (Passed::Shared, Shape::Pointer { writable: true, .. }) => {
            let ours = place.is().text("a shared buffer").text(BUT);
            report.add(ours.text("a pointer without `const` in "));
        }
        (_, Shape::Pointer { to, writable }) => {
            pointees(report, place, rust, to.get(), writable && matches!(passed, Passed::Unique));
        }
        (_, Shape::Opaque) if cpp.size == size_of::<u64>() => {}
        _ => report.add(place.is().text("a buffer of ").ty(rust).text(BUT).ty(cpp).text(" in ")),
    }
}

const fn fits(place: &Place, rust: &Type, cpp: &Type) -> bool {
    let mut trial = Report::silent();
    compare(&mut trial, place, rust, cpp);
    trial.count == 0
}

const fn compare(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    let same_size = rust.size == cpp.size;
    let is_alike = match (rust.shape, cpp.shape) {
        (Shape::Void, Shape::Void) => true,
        (Shape::Unaligned(inner), _) => return compare(report, place, inner.get(), cpp),
        _ if Given::lists(place.given, rust, Some(cpp)) => true,
        (Shape::Opaque, _) | (_, Shape::Opaque) => return sizes(report, place, rust, cpp),
        // Bindings declare such enums as `cudaError_t`, and the size is most of what there is to check.
        (Shape::Foreign { .. }, Shape::Enum(..)) => return sizes(report, place, rust, cpp),
        (Shape::Foreign { .. }, _) => {
            let ours = place.is().ty(rust).text(", which has no description,").text(BUT);
            return report.add_with_cure(ours.ty(cpp).text(" in "), UNDESCRIBED);
        }
        (Shape::Bool, Shape::Bool) | (Shape::TensorMap, Shape::TensorMap) => same_size,
        (Shape::Float, Shape::Float) => equal(rust.name, cpp.name),
        (Shape::Float, Shape::Struct(_)) => same_size && equal(rust.name, wrapped_float(cpp.name)),
        (Shape::Complex(part), Shape::Struct(_)) => same_size && is_made_of(cpp, part.get()),
        (Shape::Enum(..), Shape::Enum(..)) if same_size => {
            return enums::compare(report, place, rust, cpp);
        }
        (Shape::Enum(..), Shape::Enum(..)) => return sizes(report, place, rust, cpp),
        (Shape::Enum(..), Shape::Int(_)) if same_size && place.is_written => {
            return enums::refuse_any_value(report, place, rust, cpp);
        }
        (Shape::Int(a) | Shape::Enum(a, _), Shape::Int(b) | Shape::Enum(b, _)) => {
            same_size
                && !matches!(
                    (a, b),
                    (Sign::Signed, Sign::Unsigned) | (Sign::Unsigned, Sign::Signed)
                )
        }
        (Shape::Pointer { to: ours, writable }, Shape::Pointer { to, writable: theirs }) => {
            return pointees(report, place, ours.get(), to.get(), writable && theirs);
        }
        (Shape::Array { of: ours, len }, Shape::Array { of: theirs, len: their_len }) => {
            let (ours, theirs) = (ours.get(), theirs.get());
            if len == their_len {
                return compare(report, &place.element(), ours, theirs);
            }
            // One flat array may stand for `float m[4][4]`.
            same_size
                && !matches!(ours.shape, Shape::Array { .. })
                && fits(place, ours, innermost(theirs))
        }
        (Shape::Struct(_), Shape::Struct(_)) | (_, Shape::Union(_)) => {
            let before = report.count;
            fields::compare_members(report, place, rust, cpp);
            if report.count == before {
                layouts(report, place, rust, cpp);
            }
            return;
        }
        _ => false,
    };
    if !is_alike {
        report.add(kinds(place, rust, cpp));
    }
}

const fn kinds(place: &Place, rust: &Type, cpp: &Type) -> Message {
    place.is().ty(rust).text(BUT).ty(cpp).text(" in ")
}

const fn pointees(report: &mut Report, place: &Place, rust: &Type, cpp: &Type, is_written: bool) {
    match (rust.shape, cpp.shape) {
        (Shape::Void, _) | (_, Shape::Void) => {}
        // Bindings give a handle's pointee no bytes.
        (Shape::Foreign { .. }, _) if rust.size == 0 => {}
        (Shape::Struct(_), Shape::Struct(_))
            if place.pointers >= POINTER_DEPTH || place.is_behind(cpp.name) =>
        {
            sizes(report, &place.element(), rust, cpp)
        }
        _ if place.pointers > 2 * POINTER_DEPTH => {}
        _ => compare(report, &place.pointee(cpp.name, is_written), rust, cpp),
    }
}

const fn sizes(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    if rust.size != cpp.size {
        report.add(place.is().bytes(rust.size).text(BUT).bytes(cpp.size).text(" in "));
    }
}

const fn layouts(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    if cpp.align == 0 || rust.align == cpp.align {
        return sizes(report, place, rust, cpp);
    }
    let ours = place.is().text("aligned to ").bytes(rust.align);
    report.add(ours.text(BUT).text("to ").count(cpp.align).text(" in "));
}

/// The Rust name of the number that one of CUTLASS's structs holds.
const fn wrapped_float(cpp_name: &str) -> &str {
    match cpp_name.as_bytes() {
        b"half_t" => "f16",
        b"bfloat16_t" => "bf16",
        b"float_e4m3_t" => "F8E4M3",
        b"float_e5m2_t" => "F8E5M2",
        _ => "",
    }
}

/// Whether `cpp` holds `float`s and nothing else, in however many layers of structs.
const fn is_made_of(cpp: &Type, float: &Type) -> bool {
    match cpp.shape {
        Shape::Float => equal(cpp.name, float.name),
        Shape::Array { of, .. } => is_made_of(of.get(), float),
        Shape::Struct(mut members) => {
            let mut size = 0;
            while let [member, rest @ ..] = members {
                size += if is_made_of(member.ty.get(), float) { member.ty.get().size } else { 0 };
                members = rest;
            }
            size == cpp.size
        }
        _ => false,
    }
}

const fn innermost(ty: &Type) -> &Type {
    match ty.shape {
        Shape::Array { of, .. } => innermost(of.get()),
        _ => ty,
    }
}

/// A C++ struct with no data, which still takes a byte.
const fn is_empty(cpp: &Type) -> bool {
    matches!(cpp.shape, Shape::Struct([]))
}
