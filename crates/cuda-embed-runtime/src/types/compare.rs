//! Whether a Rust type fits a C++ one, and if not, where they first differ.

use super::fields::{self, same_name};
use super::message::Message;
use super::model::{Shape, Sign, Type, TypeRef, Variant};

/// How many pointers deep the comparison goes. Types may point to each other without end.
const POINTER_DEPTH: usize = 4;

/// How Rust hands a type to the kernel.
#[derive(Clone, Copy, Debug)]
pub enum Passed {
    /// As a parameter's value.
    Value,
    /// As the contents of a variable.
    Stored,
    /// As the elements of a buffer that the kernel must not write.
    Shared,
    /// As the elements of a buffer that the kernel may write, or is trusted not to.
    Unique,
    /// As a value of which only the size counts.
    Unchecked,
}

/// The first difference between `rust` and `cpp`, as a sentence about `name` that lacks only its last
/// words: "`p.mass` is u32 in Rust but f32 in ".
pub const fn mismatch(name: &str, passed: Passed, rust: TypeRef, cpp: TypeRef) -> Option<Message> {
    let (rust, cpp) = (rust.get(), cpp.get());
    let place = Place { parent: None, step: Step::Root(name), pointers: 0 };
    match (passed, cpp.shape) {
        // The launch supplies the byte that C++ gives an empty struct.
        (Passed::Value | Passed::Unchecked, _) if rust.size == 0 && is_empty(cpp) => None,
        (Passed::Value | Passed::Stored, _) => compare(&place, rust, cpp),
        (Passed::Unchecked, _) => sizes(&place, rust, cpp),
        (Passed::Shared, Shape::Pointer { writable: true, .. }) => {
            Some(place.is().text("a shared buffer").text(BUT).text("a pointer without `const` in "))
        }
        (_, Shape::Pointer { to, .. }) => pointees(&place, rust, to.get()),
        (_, Shape::Opaque) if cpp.size == size_of::<u64>() => None,
        _ => Some(place.is().text("a buffer of ").ty(rust).text(BUT).ty(cpp).text(" in ")),
    }
}

pub(super) const BUT: &str = " in Rust but ";

/// The way from a parameter down to a part of it.
pub(super) struct Place<'a> {
    parent: Option<&'a Place<'a>>,
    step: Step<'a>,
    pointers: usize,
}

enum Step<'a> {
    Root(&'a str),
    Field(&'a str),
    Element,
    Pointee(&'a str),
}

impl<'a> Place<'a> {
    const fn step(&'a self, step: Step<'a>) -> Self {
        let pointers = self.pointers + matches!(step, Step::Pointee(_)) as usize;
        Self { parent: Some(self), step, pointers }
    }

    pub(super) const fn field(&'a self, name: &'a str) -> Self {
        self.step(Step::Field(name))
    }

    /// Whether the way here already went through a pointer to the C++ struct `name`.
    const fn is_behind(&self, name: &str) -> bool {
        match (&self.step, self.parent) {
            (Step::Pointee(pointee), _) if equal(pointee, name) => true,
            (_, Some(parent)) => parent.is_behind(name),
            (_, None) => false,
        }
    }

    const fn path(&self) -> Message {
        let start = match self.parent {
            Some(parent) => parent.path(),
            None => Message::new().text("`"),
        };
        match self.step {
            Step::Root(name) => start.text(name),
            Step::Field(name) => start.text(".").text(name),
            Step::Element | Step::Pointee(_) => start.text("[_]"),
        }
    }

    pub(super) const fn name(&self) -> Message {
        self.path().text("`")
    }

    pub(super) const fn is(&self) -> Message {
        self.name().text(" is ")
    }
}

pub(super) const fn compare(place: &Place, rust: &Type, cpp: &Type) -> Option<Message> {
    let same_size = rust.size == cpp.size;
    let fits = match (rust.shape, cpp.shape) {
        (Shape::Opaque, _) | (_, Shape::Opaque) => return sizes(place, rust, cpp),
        (Shape::Bool, Shape::Bool) | (Shape::TensorMap, Shape::TensorMap) => same_size,
        (Shape::Float, Shape::Float) => equal(rust.name, cpp.name),
        (Shape::Enum(_, ours), Shape::Enum(_, theirs)) if same_size => {
            return variants(place, ours, theirs, cpp.size);
        }
        (Shape::Enum(..), Shape::Enum(..)) => return sizes(place, rust, cpp),
        (Shape::Int(a) | Shape::Enum(a, _), Shape::Int(b) | Shape::Enum(b, _)) => {
            same_size
                && !matches!(
                    (a, b),
                    (Sign::Signed, Sign::Unsigned) | (Sign::Unsigned, Sign::Signed)
                )
        }
        (Shape::Pointer { to: ours, .. }, Shape::Pointer { to: theirs, .. }) => {
            return pointees(place, ours.get(), theirs.get());
        }
        (Shape::Array { of: ours, len }, Shape::Array { of: theirs, len: their_len }) => {
            let (ours, theirs) = (ours.get(), theirs.get());
            if len == their_len {
                return compare(&place.step(Step::Element), ours, theirs);
            }
            // One flat array may stand for `float m[4][4]`.
            same_size
                && !matches!(ours.shape, Shape::Array { .. })
                && compare(place, ours, innermost(theirs)).is_none()
        }
        (Shape::Struct(_), Shape::Struct(_)) | (_, Shape::Union(_)) => {
            return match fields::compare_members(place, rust, cpp) {
                None => layouts(place, rust, cpp),
                difference => difference,
            };
        }
        _ => false,
    };
    if fits { None } else { Some(kinds(place, rust, cpp)) }
}

pub(super) const fn kinds(place: &Place, rust: &Type, cpp: &Type) -> Message {
    place.is().ty(rust).text(BUT).ty(cpp).text(" in ")
}

const fn pointees(place: &Place, rust: &Type, cpp: &Type) -> Option<Message> {
    match (rust.shape, cpp.shape) {
        (Shape::Void, _) | (_, Shape::Void) => None,
        (Shape::Struct(_), Shape::Struct(_))
            if place.pointers >= POINTER_DEPTH || place.is_behind(cpp.name) =>
        {
            sizes(&place.step(Step::Element), rust, cpp)
        }
        _ if place.pointers > 2 * POINTER_DEPTH => None,
        _ => compare(&place.step(Step::Pointee(cpp.name)), rust, cpp),
    }
}

const fn sizes(place: &Place, rust: &Type, cpp: &Type) -> Option<Message> {
    if rust.size == cpp.size {
        return None;
    }
    Some(place.is().bytes(rust.size).text(BUT).bytes(cpp.size).text(" in "))
}

const fn layouts(place: &Place, rust: &Type, cpp: &Type) -> Option<Message> {
    if cpp.align != 0 && rust.align != cpp.align {
        let ours = place.is().text("aligned to ").bytes(rust.align);
        return Some(ours.text(BUT).text("to ").count(cpp.align).text(" in "));
    }
    sizes(place, rust, cpp)
}

/// Rust may leave variants out and may rename them, but not give one a value that means something
/// else, or nothing, in C++.
const fn variants(
    place: &Place,
    rust: &[Variant],
    cpp: &[Variant],
    size: usize,
) -> Option<Message> {
    // DWARF gives an enum no sign, so only the bits count.
    let mask = if size < 16 { (1 << (8 * size)) - 1 } else { -1 };
    let mut i = 0;
    while i < rust.len() && !cpp.is_empty() {
        let ours = &rust[i];
        let (mut known, mut namesake) = (false, None);
        let mut j = 0;
        while j < cpp.len() {
            let same_value = (ours.value ^ cpp[j].value) & mask == 0;
            known |= same_value;
            if same_name(ours.name, cpp[j].name) {
                namesake = if same_value { None } else { Some(cpp[j].value) };
                if same_value {
                    break;
                }
            }
            j += 1;
        }
        if !known || namesake.is_some() {
            let start = place.name().text(" has `").text(ours.name).text("` = ");
            let start = start.number(ours.value).text(BUT);
            return Some(match namesake {
                Some(value) => start.number(value).text(" in "),
                None => start.text("no such value in "),
            });
        }
        i += 1;
    }
    None
}

const fn innermost(ty: &Type) -> &Type {
    match ty.shape {
        Shape::Array { of, .. } => innermost(of.get()),
        _ => ty,
    }
}

/// A C++ struct with no data, which still takes a byte.
pub(super) const fn is_empty(cpp: &Type) -> bool {
    matches!(cpp.shape, Shape::Struct([]))
}

pub(super) const fn equal(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut i = 0;
    while i < a.len() && i < b.len() && a[i] == b[i] {
        i += 1;
    }
    i == a.len() && i == b.len()
}
