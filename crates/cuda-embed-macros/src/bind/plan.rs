//! Works out the Rust fields and `repr` that give a record its C++ layout.

use cuda_embed_manifest::{Body, Field, Type};

use crate::layout::Layouts;

/// How a record's Rust twin is laid out.
pub struct Plan<'a> {
    /// With base classes written out. `None` is padding, of so many bytes.
    pub members: Vec<(Option<&'a Field>, u64)>,
    /// What follows `repr(C`.
    pub repr: String,
    align: u64,
}

impl<'a> Layouts<'a> {
    pub fn plan(&self, key: &str) -> Plan<'a> {
        let record = self.record(key);
        let is_union = matches!(record.body, Body::Union(_));
        let mut fields = Vec::new();
        self.flatten(record.body.fields(), 0, is_union, &mut fields);
        if !is_union {
            self.drop_overlaid(&mut fields);
        }
        let fields: Vec<_> = fields
            .into_iter()
            .map(|(field, offset)| (field, offset, self.align(&field.ty)))
            .collect();

        // Only `packed` puts a field off its alignment.
        let natural = fields.iter().map(|&(_, _, align)| align).max().unwrap_or(1);
        let known = self.known_align(&Type::Record(key.to_owned()));
        let mut cap = natural.min(known.unwrap_or(natural));
        while !record.size.is_multiple_of(cap)
            || fields.iter().any(|&(_, offset, align)| offset % align.min(cap) != 0)
        {
            cap /= 2;
        }

        let (mut members, mut end) = (Vec::new(), 0u64);
        for (field, offset, align) in fields {
            if offset > end.next_multiple_of(align.min(cap)) {
                members.push((None, offset - end));
            }
            members.push((Some(field), 0));
            end = end.max(offset + self.size(&field.ty));
        }
        // Room left at the end is the mark of `alignas`.
        let implied = || {
            (0..13)
                .map(|shift| cap << shift)
                .find(|&align| end.next_multiple_of(align) == record.size)
        };
        let align = if cap < natural { cap } else { known.or_else(implied).unwrap_or(cap) };
        if end.next_multiple_of(align) < record.size {
            members.push((None, if is_union { record.size } else { record.size - end }));
        }
        let repr = match () {
            () if cap < natural => format!(", packed({cap})"),
            () if align > natural => format!(", align({align})"),
            () => String::new(),
        };
        Plan { members, repr, align }
    }

    fn flatten(
        &self,
        fields: &'a [Field],
        start: u64,
        is_union: bool,
        into: &mut Vec<(&'a Field, u64)>,
    ) {
        for field in fields {
            if let Type::Record(key) = &field.ty
                && let Body::Struct(inherited) = &self.record(key).body
                && field.name.is_empty()
                && !is_union
            {
                self.flatten(inherited, start + field.offset, false, into);
            } else {
                into.push((field, start + field.offset));
            }
        }
    }

    /// Under `[[no_unique_address]]` an empty member may share its byte with another member, which
    /// Rust's fields cannot.
    fn drop_overlaid(&self, fields: &mut Vec<(&Field, u64)>) {
        let mut index = fields.len();
        while index > 0 {
            index -= 1;
            let (field, byte) = fields[index];
            let covers = |&(other, start): &(&Field, u64)| {
                !std::ptr::eq(other, field) && (start..start + self.size(&other.ty)).contains(&byte)
            };
            if self.holds_nothing(&field.ty) && fields.iter().any(covers) {
                fields.remove(index);
            }
        }
    }

    fn holds_nothing(&self, ty: &Type) -> bool {
        matches!(ty, Type::Record(key) if matches!(&self.record(key).body, Body::Struct(fields)
            if fields.iter().all(|field| self.holds_nothing(&field.ty))))
    }

    /// Of the Rust type.
    fn align(&self, ty: &Type) -> u64 {
        match ty {
            Type::Scalar(scalar) => scalar.size(),
            Type::Pointer { .. } | Type::Bytes(8) => 8,
            Type::Array { of, .. } => self.align(of),
            Type::Record(key) if matches!(self.record(key).body, Body::Enum(_)) => self.size(ty),
            Type::Record(key) => self.plan(key).align,
            // The least that any version of cudarc gives it.
            Type::TensorMap => 64,
            Type::Void | Type::Bytes(_) => 1,
        }
    }
}
