//! Whether a parameter or a result of a host function arrives whole.

use super::names::same_name;
use super::report::{BUT, Place, Report};
use super::{compare, innermost, is_empty, kinds, sizes};
use crate::call::{Call, Footprint, Form, Route, Slot};
use crate::model::{Shape, Type};

const NOT_COPYABLE: &str = "
return a plain struct, or write the result through a pointer; `#[unchecked]` on the function waives the check";

const NO_REGISTERS: &str = "
its registers are ones that Rust cannot use, or the debug information does not decide them
pass a pointer to it; `#[unchecked]` waives the check";

const UNDESCRIBED: &str = "
its fields decide which registers carry it: put `#[derive(ExternType)]` on your own type, name another
crate's in `types = [Cpp = Rust]`, or mark the parameter `#[unchecked]`";

const OTHER_PLACE: &str = "
give the Rust type floats and integers where C++ has them, with no field for padding; `bind!` can call it as it is";

const EMPTY: &str = "
an empty C++ struct has no bytes as a parameter on x86-64 Linux, and one elsewhere; `bind!` can call it as it is";

const EXTENSION: &str = "
clang takes the upper bits of the register on trust: use an integer of the same sign";

const POINTEE: &str = "
correct the element type, or point to `c_void`";

const BY_VALUE: &str = "
one side passes the value and the other its address: declare it as C++ does";

pub(super) const fn value(
    report: &mut Report,
    place: &Place,
    call: &Call,
    is_abi: bool,
    rust: &Type,
    cpp: &Type,
) {
    let theirs = match call.footprint {
        Some(footprint) => footprint,
        None => Footprint::of(cpp, &[]),
    };
    if let Route::Unknown = call.passing(&theirs).route {
        let (why, cure) = match theirs.form {
            Form::NotCopyable => {
                (", which has a destructor or a copy constructor, in ", NOT_COPYABLE)
            }
            _ => (", which Rust cannot pass by value, in ", NO_REGISTERS),
        };
        return report.add_with_cure(place.is().ty(rust).text(BUT).ty(cpp).text(why), cure);
    }
    let before = report.count;
    match (rust.shape, cpp.shape) {
        (_, _) if rust.size == 0 && is_empty(cpp) => {}
        _ if !is_abi => compare(report, place, rust, cpp),
        (Shape::Void, Shape::Void) => {}
        (Shape::Void, _) | (_, Shape::Void) => report.add(kinds(place, rust, cpp)),
        (Shape::Pointer { .. }, Shape::Pointer { .. }) => pointees(report, place, rust, cpp),
        _ if is_address_for_value(rust, cpp) || is_address_for_value(cpp, rust) => {
            report.add_with_cure(kinds(place, rust, cpp), BY_VALUE)
        }
        _ => sizes(report, place, rust, cpp),
    }
    if report.count == before && !matches!((rust.shape, cpp.shape), (Shape::Void, Shape::Void)) {
        registers(report, place, call, is_abi, (rust, cpp), &theirs);
    }
}

const fn registers(
    report: &mut Report,
    place: &Place,
    call: &Call,
    is_abi: bool,
    (rust, cpp): (&Type, &Type),
    theirs: &Footprint,
) {
    let ours = Footprint::of(rust, place.given).trusting(theirs);
    let (here, there) = (call.passing(&ours), call.passing(theirs));
    let start = place.is().ty(rust);
    if call.delivers(&ours, theirs) {
        // A union's twin may have only some of its members.
        if is_abi && let Some(offset) = ours.gap_over(theirs) {
            let ours = start.text(" with padding at offset ").count(offset);
            report.add(ours.text(BUT).ty(cpp).text(" with data there in "));
        }
    } else if let Route::Undescribed = here.route {
        let ours = start.text(", which has no description,").text(BUT);
        report.add_with_cure(ours.ty(cpp).text(" in "), UNDESCRIBED);
    } else if !here.has_place_of(&there) {
        let ours = start.text(" ").text(here.words()).text(BUT);
        let cure =
            if is_empty(cpp) && !matches!(call.slot, Slot::Result) { EMPTY } else { OTHER_PLACE };
        report.add_with_cure(ours.ty(cpp).text(" ").text(there.words()).text(" in "), cure);
    } else if here.is(&there) {
        let sign = if let Form::SignExtended = theirs.form { "a signed " } else { "an unsigned " };
        report.add_with_cure(start.text(BUT).text(sign).ty(cpp).text(" in "), EXTENSION);
    } else {
        let how = ", whose alignment gives it another register or place in memory, in ";
        report.add(start.text(BUT).ty(cpp).text(how));
    }
}

/// Whether a pointer meets a small struct that takes the same register, but is no handle for it.
const fn is_address_for_value(pointer: &Type, value: &Type) -> bool {
    let Shape::Pointer { to, .. } = pointer.shape else { return false };
    match value.shape {
        _ if value.size != pointer.size => false,
        Shape::Struct(_) | Shape::Union(_) | Shape::Opaque
            if to.get().size == value.size && same_name(to.get().name, value.name) =>
        {
            true
        }
        _ => !is_one_piece(value),
    }
}

/// Whether one member fills the type, as the pointer of a handle does.
const fn is_one_piece(ty: &Type) -> bool {
    match ty.shape {
        Shape::Array { of, len } => len == 1 && is_one_piece(of.get()),
        Shape::Struct(mut fields) | Shape::Union(mut fields) => {
            while let [field, rest @ ..] = fields {
                if field.ty.get().size == ty.size && is_one_piece(field.ty.get()) {
                    return true;
                }
                fields = rest;
            }
            false
        }
        _ => true,
    }
}

/// Compares the sizes of what two pointers lead to, where both sides know them.
const fn pointees(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    let (Shape::Pointer { to: ours, .. }, Shape::Pointer { to: theirs, .. }) =
        (rust.shape, cpp.shape)
    else {
        return;
    };
    let (ours, theirs, place) = (ours.get(), theirs.get(), place.element());
    // A pointer to rows may stand for one to their elements.
    let (our_element, their_element) = (innermost(ours).size, innermost(theirs).size);
    match (ours.shape, theirs.shape) {
        (Shape::Void, _) | (_, Shape::Void) => {}
        (Shape::Pointer { .. }, Shape::Pointer { .. }) => pointees(report, &place, ours, theirs),
        _ if ours.size == 0 || ours.size == theirs.size || our_element == their_element => {}
        _ => {
            let ours = place.is().ty(ours).text(" of ").bytes(ours.size).text(BUT);
            report.add_with_cure(
                ours.ty(theirs).text(" of ").bytes(theirs.size).text(" in "),
                POINTEE,
            );
        }
    }
}
