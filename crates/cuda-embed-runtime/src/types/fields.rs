//! Pairs the fields of a Rust struct or union with the members of a C++ one.

use super::compare::{BUT, Place, compare, is_empty, kinds};
use super::message::Message;
use super::model::{Field, Shape, Type};

/// Compares the members of two structs, or of anything with a C++ union; not their sizes.
pub(super) const fn compare_members(place: &Place, rust: &Type, cpp: &Type) -> Option<Message> {
    match (rust.shape, cpp.shape) {
        (Shape::Struct(ours), Shape::Struct(theirs)) => {
            let mut pairing = Pairing { place, rust: ours, cpp: theirs, next: 0 };
            if let Some(difference) = pairing.members(theirs, 0) {
                return Some(difference);
            }
            pairing.skip_filler(usize::MAX);
            if pairing.next == ours.len() {
                return None;
            }
            let extra = place.field(ours[pairing.next].name);
            Some(extra.is().text("a field").text(BUT).text("not in "))
        }
        (Shape::Union(ours), Shape::Union(theirs)) => {
            let mut i = 0;
            while i < ours.len() {
                let (name, ty) = (ours[i].name, ours[i].ty.get());
                let place = place.field(name);
                if let Some((_, namesake)) = find(theirs, name, 0) {
                    if let Some(difference) = compare(&place, ty, namesake) {
                        return Some(difference);
                    }
                } else if !is_filler(&ours[i]) && !fits_a_member(&place, ty, theirs) {
                    return Some(place.is().ty(ty).text(BUT).text("no member has that type in "));
                }
                i += 1;
            }
            None
        }
        (_, Shape::Union(theirs)) if fits_a_member(place, rust, theirs) => None,
        _ => Some(kinds(place, rust, cpp)),
    }
}

const fn fits_a_member(place: &Place, rust: &Type, members: &[Field]) -> bool {
    let mut i = 0;
    while i < members.len() && compare(place, rust, members[i].ty.get()).is_some() {
        i += 1;
    }
    i < members.len()
}

/// A walk over the C++ members in order, which uses up the Rust fields.
struct Pairing<'a> {
    place: &'a Place<'a>,
    rust: &'a [Field],
    cpp: &'a [Field],
    next: usize,
}

impl Pairing<'_> {
    const fn members(&mut self, members: &[Field], start: usize) -> Option<Message> {
        let mut i = 0;
        while i < members.len() {
            if let Some(difference) = self.member(&members[i], start + members[i].offset) {
                return Some(difference);
            }
            i += 1;
        }
        None
    }

    const fn member(&mut self, member: &Field, offset: usize) -> Option<Message> {
        let theirs = member.ty.get();
        self.skip_filler(offset);
        if is_empty(theirs) {
            // It holds nothing, so Rust need only keep the later fields at their offsets.
            if let Some(field) = self.peek()
                && field.offset == offset
                && field.ty.get().size <= theirs.size
            {
                self.next += 1;
            }
            return None;
        }
        // A base class may be one Rust field, or have its members written out.
        if let Shape::Struct(inherited) = theirs.shape
            && member.name.is_empty()
            && !self.has_whole(offset, theirs, inherited)
        {
            return self.members(inherited, offset);
        }
        let Some(field) = self.peek() else {
            return Some(
                self.place
                    .field(member.name)
                    .is()
                    .text("missing")
                    .text(BUT)
                    .ty(theirs)
                    .text(" in "),
            );
        };
        self.next += 1;

        let (place, ours) = (self.place.field(field.name), field.ty.get());
        let mut expected = offset;
        if !same_name(field.name, member.name)
            && let Some((elsewhere, namesake)) = find(self.cpp, field.name, 0)
            && compare(&place, ours, namesake).is_none()
        {
            expected = elsewhere;
        } else if let Some(difference) = compare(&place, ours, theirs) {
            return Some(difference);
        }
        if field.offset == expected && expected == offset {
            return None;
        }
        // Its namesake comes later, and no Rust field has this member's name.
        let is_passed_over = expected > offset
            && !member.name.is_empty()
            && find(self.rust, member.name, 0).is_none();
        if field.offset == expected || is_passed_over {
            let lacking = self.place.field(member.name);
            return Some(lacking.is().text("missing").text(BUT).ty(theirs).text(" in "));
        }
        let ours = place.is().text("at offset ").count(field.offset);
        Some(ours.text(BUT).text("at ").count(expected).text(" in "))
    }

    /// Whether the next Rust field is meant as the whole of `base`, and not as its first member.
    const fn has_whole(&self, offset: usize, base: &Type, inherited: &[Field]) -> bool {
        let Some(field) = self.peek() else { return false };
        let ours = field.ty.get();
        field.offset == offset
            && matches!(ours.shape, Shape::Struct(_))
            && (compare(self.place, ours, base).is_none()
                || !matches!(
                    inherited[0].ty.get().shape,
                    Shape::Struct(_) | Shape::Union(_) | Shape::Opaque
                ))
    }

    const fn peek(&self) -> Option<Field> {
        if self.next < self.rust.len() { Some(self.rust[self.next]) } else { None }
    }

    /// Passes over markers, and over padding that ends by `offset`.
    const fn skip_filler(&mut self, offset: usize) {
        while let Some(field) = self.peek()
            && is_filler(&field)
            && field.offset + field.ty.get().size <= offset
        {
            self.next += 1;
        }
    }
}

const fn is_filler(field: &Field) -> bool {
    field.ty.get().size == 0 || matches!(field.name.as_bytes(), [b'_', ..])
}

/// The offset and type of the member called `name`, inherited or not.
const fn find(members: &[Field], name: &str, start: usize) -> Option<(usize, &'static Type)> {
    let mut i = 0;
    while i < members.len() {
        let (member, ty) = (&members[i], members[i].ty.get());
        if member.name.is_empty() {
            if let Shape::Struct(inherited) = ty.shape
                && let Some(found) = find(inherited, name, start + member.offset)
            {
                return Some(found);
            }
        } else if same_name(member.name, name) {
            return Some((start + member.offset, ty));
        }
        i += 1;
    }
    None
}

/// Equal but for letter case and underscores, as `numRows` and `num_rows` are.
pub(super) const fn same_name(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    loop {
        match (a, b) {
            ([b'_', rest @ ..], _) => a = rest,
            (_, [b'_', rest @ ..]) => b = rest,
            ([x, a_rest @ ..], [y, b_rest @ ..]) if x.eq_ignore_ascii_case(y) => {
                (a, b) = (a_rest, b_rest);
            }
            _ => return a.is_empty() && b.is_empty(),
        }
    }
}
