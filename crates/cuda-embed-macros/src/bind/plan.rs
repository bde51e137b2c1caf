//! Works out the Rust fields and `repr` that give a record its C++ layout.

use cuda_embed_manifest::{Body, Field, Type};

use crate::layout::Layouts;

/// How a record's Rust twin is laid out.
pub struct Plan<'a> {
    /// With base classes written out.
    pub members: Vec<Member<'a>>,
    /// What follows `repr(C`.
    pub repr: String,
    alignment: Alignment,
}

#[derive(Clone, Copy)]
pub enum Member<'a> {
    Field(&'a Field),
    /// A field that is wrapped in `Unaligned`.
    Unaligned(&'a Field),
    Padding(u64),
}

/// Of a Rust type.
#[derive(Clone, Copy)]
struct Alignment {
    bytes: u64,
    /// Whether it or a field has `repr(align)`, which rustc forbids in a packed struct.
    is_declared: bool,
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
            .map(|(field, offset)| (field, offset, self.alignment(&field.ty)))
            .collect();

        // Only `packed` puts a field off its alignment.
        let natural = fields.iter().map(|(_, _, own)| own.bytes).max().unwrap_or(1);
        let known = self.known_align(&Type::Record(key.to_owned()));
        let mut cap = natural.min(known.unwrap_or(natural));
        while !record.size.is_multiple_of(cap)
            || fields.iter().any(|&(_, offset, own)| offset % own.bytes.min(cap) != 0)
        {
            cap /= 2;
        }
        let mut is_declared = fields.iter().any(|(_, _, own)| own.is_declared);
        let is_packed = cap < natural && !is_declared && known.is_none_or(|known| known == cap);

        let (mut members, mut end, mut reached) = (Vec::new(), 0u64, 1);
        for (field, offset, own) in fields {
            let is_wrapped = own.bytes > cap && !is_packed;
            let align = if is_wrapped { 1 } else { own.bytes.min(cap) };
            if offset > end.next_multiple_of(align) {
                members.push(Member::Padding(offset - end));
            }
            members.push(if is_wrapped { Member::Unaligned(field) } else { Member::Field(field) });
            (end, reached) = (end.max(offset + self.size(&field.ty)), reached.max(align));
        }
        // Room left at the end is the mark of `alignas`.
        let implied = || {
            (0..13)
                .map(|shift| cap << shift)
                .find(|&align| cap == natural && end.next_multiple_of(align) == record.size)
        };
        let align = known.or_else(implied).unwrap_or(cap);
        if end.next_multiple_of(align) < record.size {
            members.push(Member::Padding(if is_union { record.size } else { record.size - end }));
        }
        is_declared |= align > reached;
        let repr = match () {
            () if is_packed => format!(", packed({cap})"),
            () if align > reached => format!(", align({align})"),
            () => String::new(),
        };
        Plan { members, repr, alignment: Alignment { bytes: align, is_declared } }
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

    /// Of the Rust type, in bytes.
    pub fn align(&self, ty: &Type) -> u64 {
        self.alignment(ty).bytes
    }

    fn alignment(&self, ty: &Type) -> Alignment {
        let (bytes, is_declared) = match ty {
            Type::Scalar(scalar) => (scalar.size(), false),
            Type::Pointer { .. } | Type::Bytes(8) => (8, false),
            // rustc does not look into an array.
            Type::Array { of, .. } => (self.align(of), false),
            Type::Record(key) if matches!(self.record(key).body, Body::Enum(_)) => {
                (self.size(ty), false)
            }
            Type::Record(key) => {
                let Alignment { bytes, is_declared } = self.plan(key).alignment;
                (bytes, is_declared || self.vector(key).is_some_and(|it| it.shipped.is_some()))
            }
            // The least that any version of cudarc gives it.
            Type::TensorMap => (64, true),
            Type::Void | Type::Bytes(_) => (1, false),
        };
        Alignment { bytes, is_declared }
    }
}
