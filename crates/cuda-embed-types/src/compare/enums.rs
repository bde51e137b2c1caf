//! Compares the values of enums, and keeps values out of Rust types that lack them.

use super::names::namesakes;
use super::report::{BUT, Place, Report};
use crate::model::{Shape, Type, Variant};

const ADD_VARIANTS: &str =
    "\nC++ can write that value, which Rust must never see: add the variant, or use an integer";

const USE_AN_INTEGER: &str =
    "\nC++ can write any value there, which Rust must never see: use a type made of numbers";

/// Rust may rename variants, but not give one a value that means something else, or nothing, in C++.
/// It may leave variants out only where C++ cannot write them.
pub(super) const fn compare(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    let (Shape::Enum(_, ours), Shape::Enum(_, theirs)) = (rust.shape, cpp.shape) else { return };
    // An enum with no enumerators, such as `std::byte`, is a number under another name.
    if theirs.is_empty() {
        return if place.is_written {
            refuse_any_value(report, place, rust, cpp)
        };
    }
    // nvcc records no sign for an enum, so only the bits count.
    let mask = if cpp.size < 16 { (1 << (8 * cpp.size)) - 1 } else { -1 };
    let mut i = 0;
    while i < ours.len() {
        let Variant { name, value } = ours[i];
        let (mut others, mut namesake) = (namesakes(cpp, name), None);
        while let [index, rest @ ..] = others {
            let agrees = (theirs[*index].value ^ value) & mask == 0;
            (others, namesake) =
                if agrees { (&[] as &[usize], None) } else { (rest, Some(*index)) };
        }
        if namesake.is_some() || !has_value(theirs, value, mask, i) {
            let start = place.name().text(" has `").text(name).text("` = ").number(value).text(BUT);
            report.add(match namesake {
                Some(index) => start.number(theirs[index].value).text(" in "),
                None => start.text("no such value in "),
            });
        }
        i += 1;
    }
    i = 0;
    while place.is_written && i < theirs.len() {
        let Variant { name, value } = theirs[i];
        if !has_value(ours, value, mask, i) {
            let start = place.name().text(" has no variant for ").number(value).text(BUT);
            report.add_with_cure(start.text("`").text(name).text("` in "), ADD_VARIANTS);
        }
        i += 1;
    }
}

/// The search starts at `likely`, since most enums have the same order in both languages.
const fn has_value(variants: &[Variant], value: i128, mask: i128, likely: usize) -> bool {
    let (len, mut i) = (variants.len(), 0);
    while i < len && (variants[(likely + i) % len].value ^ value) & mask != 0 {
        i += 1;
    }
    i < len
}

/// For a place where C++ can write bits that are no value of `rust`.
pub(super) const fn refuse_any_value(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    let ours = place.is().ty(rust).text(", which has only some values,").text(BUT);
    report.add_with_cure(ours.text("a writable ").ty(cpp).text(" in "), USE_AN_INTEGER);
}

/// Whether some bits are not a value of the Rust type.
pub(super) const fn has_invalid_values(rust: &Type) -> bool {
    match rust.shape {
        Shape::Bool | Shape::Enum(..) => true,
        Shape::Array { of, .. } | Shape::Unaligned(of) => has_invalid_values(of.get()),
        Shape::Struct(mut fields) => {
            while let [field, rest @ ..] = fields
                && !has_invalid_values(field.ty.get())
            {
                fields = rest;
            }
            !fields.is_empty()
        }
        _ => false,
    }
}
