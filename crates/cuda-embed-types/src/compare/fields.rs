//! Pairs the fields of a Rust struct or union with the members of a C++ one.

use super::names::{namesakes, same_name};
use super::report::{BUT, Place, Report};
use super::{compare, enums, fits, is_empty, kinds};
use crate::model::{Field, Shape, Type};

/// Compares the members of two structs, or of anything with a C++ union. Sizes are left to the caller.
pub(super) const fn compare_members(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    match (rust.shape, cpp.shape) {
        (Shape::Struct(ours), Shape::Struct(theirs)) => {
            let mut pairing = Pairing { place, rust: ours, cpp, next: 0, is_in_step: true };
            pairing.members(report, theirs, 0);
            pairing.rest(report);
        }
        (Shape::Union(mut ours), Shape::Union(theirs)) => {
            while let [field, rest @ ..] = ours {
                let (place, ty) = (place.field(field.name), field.ty.get());
                if let Some((_, namesake)) = find(cpp, field.name, 0) {
                    compare(report, &place, ty, namesake);
                } else if !is_filler(field) && !fits_a_member(&place, ty, theirs) {
                    report.add(place.is().ty(ty).text(BUT).text("no member has that type in "));
                }
                ours = rest;
            }
        }
        (_, Shape::Union(theirs)) if fits_a_member(place, rust, theirs) => {
            if place.is_written && theirs.len() > 1 && enums::has_invalid_values(rust) {
                enums::refuse_any_value(report, place, rust, cpp);
            }
        }
        _ => report.add(kinds(place, rust, cpp)),
    }
}

const fn fits_a_member(place: &Place, rust: &Type, mut members: &[Field]) -> bool {
    while let [member, rest @ ..] = members
        && !fits(place, rust, member.ty.get())
    {
        members = rest;
    }
    !members.is_empty()
}

/// A walk over the C++ members in order, which uses up the Rust fields.
struct Pairing<'a> {
    place: &'a Place<'a>,
    rust: &'a [Field],
    cpp: &'a Type,
    next: usize,
    /// False after a difference that moves the later fields. Only their names can pair those.
    is_in_step: bool,
}

impl Pairing<'_> {
    const fn members(&mut self, report: &mut Report, mut members: &[Field], start: usize) {
        while let [member, rest @ ..] = members
            && self.is_in_step
            && !report.is_settled()
        {
            self.member(report, member, start + member.offset);
            members = rest;
        }
    }

    const fn member(&mut self, report: &mut Report, member: &Field, offset: usize) {
        let theirs = member.ty.get();
        self.skip_filler(offset);
        if is_empty(theirs) || self.is_overlaid(theirs, offset) {
            // It holds nothing, so Rust need only keep the later fields at their offsets. Under
            // `[[no_unique_address]]`, its byte may be another member's.
            if let Some(field) = self.peek()
                && field.offset == offset
                && field.ty.get().size <= theirs.size
                && (field.ty.get().size == 0 || !holds_data_at(self.cpp, offset))
            {
                self.next += 1;
            }
            return;
        }
        // A base class may be one Rust field, or have its members written out.
        if let Shape::Struct(inherited) = theirs.shape
            && member.name.is_empty()
            && !self.has_whole(offset, theirs, inherited)
        {
            return self.members(report, inherited, offset);
        }
        let Some(field) = self.peek() else { return self.missing(report, member) };

        let (place, ours) = (self.place.field(field.name), field.ty.get());
        let (before, mut expected) = (report.count, offset);
        if !same_name(field.name, member.name)
            && let Some((elsewhere, namesake)) = find(self.cpp, field.name, 0)
            && fits(&place, ours, namesake)
        {
            expected = elsewhere;
        } else {
            compare(report, &place, ours, theirs);
        }
        if report.count == before && (field.offset != expected || expected != offset) {
            // Its namesake comes later, and no Rust field has this member's name.
            let is_passed_over =
                expected > offset && !member.name.is_empty() && !self.rust_has(member.name);
            if field.offset == expected || is_passed_over {
                self.is_in_step = false;
                return self.missing(report, member);
            }
            let ours = place.is().text("at offset ").count(field.offset);
            report.add(ours.text(BUT).text("at ").count(expected).text(" in "));
        }
        self.next += 1;
        self.is_in_step =
            report.count == before || (field.offset == offset && ours.size == theirs.size);
    }

    /// The Rust fields that the walk left over.
    const fn rest(&mut self, report: &mut Report) {
        while let Some(field) = self.peek()
            && !report.is_settled()
        {
            let place = self.place.field(field.name);
            match find(self.cpp, field.name, 0) {
                _ if is_filler(&field) => {}
                _ if self.is_in_step => {
                    report.add(place.is().text("a field").text(BUT).text("not in "));
                }
                Some((_, namesake)) => compare(report, &place, field.ty.get(), namesake),
                None => {}
            }
            self.next += 1;
        }
    }

    const fn missing(&self, report: &mut Report, member: &Field) {
        let lacking = self.place.field(member.name);
        report.add(lacking.is().text("missing").text(BUT).ty(member.ty.get()).text(" in "));
    }

    /// Whether `ty` holds only empty structs, and another member has its byte.
    const fn is_overlaid(&self, ty: &Type, offset: usize) -> bool {
        ty.size == 1 && !holds_data_at(ty, 0) && holds_data_at(self.cpp, offset)
    }

    /// Whether the next Rust field is meant as the whole of `base`, and not as its first member.
    const fn has_whole(&self, offset: usize, base: &Type, inherited: &[Field]) -> bool {
        let Some(field) = self.peek() else { return false };
        let ours = field.ty.get();
        field.offset == offset
            && matches!(ours.shape, Shape::Struct(_))
            && (fits(self.place, ours, base)
                || !matches!(
                    inherited[0].ty.get().shape,
                    Shape::Struct(_) | Shape::Union(_) | Shape::Opaque
                ))
    }

    const fn rust_has(&self, name: &str) -> bool {
        let mut fields = self.rust;
        while let [field, rest @ ..] = fields
            && !same_name(field.name, name)
        {
            fields = rest;
        }
        !fields.is_empty()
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

/// Whether the byte at `offset` of a C++ type belongs to anything but empty structs and padding.
const fn holds_data_at(cpp: &Type, offset: usize) -> bool {
    let Shape::Struct(mut members) = cpp.shape else { return offset < cpp.size };
    while let [member, rest @ ..] = members
        && (member.offset > offset || !holds_data_at(member.ty.get(), offset - member.offset))
    {
        members = rest;
    }
    !members.is_empty()
}

/// The offset and type of the C++ member called `name`, inherited or not.
const fn find(cpp: &Type, name: &str, start: usize) -> Option<(usize, &'static Type)> {
    let (Shape::Struct(members) | Shape::Union(members)) = cpp.shape else { return None };
    // Base classes have no name, so they sort first.
    let mut sorted = cpp.by_name;
    while let [index, rest @ ..] = sorted
        && members[*index].name.is_empty()
    {
        let base = &members[*index];
        if let Shape::Struct(_) = base.ty.get().shape
            && let Some(found) = find(base.ty.get(), name, start + base.offset)
        {
            return Some(found);
        }
        sorted = rest;
    }
    match namesakes(cpp, name) {
        [index, ..] if !members[*index].name.is_empty() => {
            Some((start + members[*index].offset, members[*index].ty.get()))
        }
        _ => None,
    }
}
