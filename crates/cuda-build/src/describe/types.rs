//! Turns DWARF's type entries into the manifest's types.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use cuda_embed_manifest::{Body, Field, Record, Scalar, Type};
use gimli::Result;

use super::dwarf::{Entry, Offset, Unit};
use super::names;
use crate::base::sorted::sort_by;

const POINTER_SIZE: u64 = 8;

/// Describes the types of one unit. Each is named by its entry's offset, and `None` is `void`.
pub(super) struct Types<'u, 'a> {
    unit: &'u Unit<'a>,
    entries: HashMap<Offset, Rc<Entry<'a>>>,
    known: HashMap<Offset, (Type, u64)>,
    spellings: HashMap<Offset, String>,
    records: BTreeMap<String, Record>,
    /// The entries of `records`.
    pub record_entries: Vec<Offset>,
    /// Whether a struct, union or enum is described by its size alone.
    is_shallow: bool,
}

impl<'u, 'a> Types<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>) -> Self {
        let (entries, known, spellings, records, record_entries) = Default::default();
        Self { unit, entries, known, spellings, records, record_entries, is_shallow: false }
    }

    /// These types have no records.
    pub fn shallow(unit: &'u Unit<'a>) -> Self {
        Self { is_shallow: true, ..Self::new(unit) }
    }

    pub fn record_mut(&mut self, key: &str) -> Option<&mut Record> {
        self.records.get_mut(key)
    }

    pub fn into_records(self) -> BTreeMap<String, Record> {
        self.records
    }

    fn entry(&mut self, offset: Offset) -> Result<Rc<Entry<'a>>> {
        if let Some(entry) = self.entries.get(&offset) {
            return Ok(entry.clone());
        }
        let entry = Rc::new(self.unit.at(offset)?);
        self.entries.insert(offset, entry.clone());
        Ok(entry)
    }

    /// The type and its size. A struct with no name of its own is called `fallback`.
    pub fn describe(&mut self, offset: Option<Offset>, fallback: &str) -> Result<(Type, u64)> {
        let Some(offset) = offset else { return Ok((Type::Void, 0)) };
        if let Some(known) = self.known.get(&offset) {
            return Ok(known.clone());
        }
        let entry = &*self.entry(offset)?;
        let described = match entry.tag {
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => self.describe(entry.ty, fallback)?,
            gimli::DW_TAG_typedef => {
                let name = names::unqualified(entry.name).unwrap_or(fallback);
                match (name, self.describe(entry.ty, name)?) {
                    ("size_t" | "uintptr_t", (Type::Scalar(Scalar::U64), size)) => {
                        (Type::Scalar(Scalar::Usize), size)
                    }
                    ("ptrdiff_t" | "intptr_t" | "ssize_t", (Type::Scalar(Scalar::I64), size)) => {
                        (Type::Scalar(Scalar::Isize), size)
                    }
                    (_, described) => described,
                }
            }
            gimli::DW_TAG_base_type if entry.encoding == Some(gimli::DW_ATE_complex_float) => {
                (self.complex(entry.size), entry.size)
            }
            // gcc's `scalar_storage_order` makes these, and no number of Rust's matches one.
            gimli::DW_TAG_base_type if entry.is_reversed && entry.size > 1 => (
                Type::Array { of: Box::new(Type::Scalar(Scalar::U8)), len: entry.size },
                entry.size,
            ),
            gimli::DW_TAG_ptr_to_member_type => {
                let size = member_pointer_size(self.unit, entry)?;
                (Type::Bytes(size), size)
            }
            gimli::DW_TAG_base_type => {
                (scalar(entry).map_or(Type::Bytes(entry.size), Type::Scalar), entry.size)
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => (self.pointer(entry, fallback)?, POINTER_SIZE),
            gimli::DW_TAG_array_type => {
                let element = self.describe(entry.ty, fallback)?;
                self.lengths(entry)?.into_iter().rfold(element, |(of, size), len| {
                    (Type::Array { of: Box::new(of), len }, size.saturating_mul(len))
                })
            }
            gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type => (self.record(entry, fallback)?, entry.size),
            gimli::DW_TAG_unspecified_type if is_null_pointer(entry) => {
                (Type::Pointer { to: Box::new(Type::Void), writable: true }, POINTER_SIZE)
            }
            gimli::DW_TAG_unspecified_type => (Type::Void, 0),
            _ => (Type::Bytes(entry.size), entry.size),
        };
        self.known.insert(offset, described.clone());
        Ok(described)
    }

    /// C's `_Complex`, as a struct of its two parts.
    fn complex(&mut self, size: u64) -> Type {
        let (key, part) = match size {
            8 if !self.is_shallow => ("Complex<float>", Scalar::F32),
            16 if !self.is_shallow => ("Complex<double>", Scalar::F64),
            _ => return Type::Bytes(size),
        };
        let field =
            |name: &str, offset| Field { name: name.into(), offset, ty: Type::Scalar(part) };
        let body = Body::Struct(vec![field("re", 0), field("im", part.size())]);
        let key = names::free_key(key, &self.records);
        self.records.insert(key.clone(), Record { size, align: None, body });
        Type::Record(key)
    }

    fn pointer(&mut self, entry: &Entry, fallback: &str) -> Result<Type> {
        Ok(match self.describe(entry.ty, fallback)? {
            // It points to a function, so no buffer fits it.
            (Type::Bytes(0), _) => Type::Bytes(POINTER_SIZE),
            (to, _) => Type::Pointer { to: Box::new(to), writable: !self.is_const(entry.ty)? },
        })
    }

    /// Whether the type is `const`, or an array of `const` elements.
    pub fn is_const(&mut self, offset: Option<Offset>) -> Result<bool> {
        let Some(offset) = offset else { return Ok(false) };
        let entry = self.entry(offset)?;
        match entry.tag {
            gimli::DW_TAG_const_type => Ok(true),
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_array_type => self.is_const(entry.ty),
            _ => Ok(false),
        }
    }

    fn lengths(&self, array: &Entry) -> Result<Vec<u64>> {
        let ranges = self.unit.children(array, |tag| tag == gimli::DW_TAG_subrange_type)?;
        Ok(ranges.iter().map(|range| range.number).collect())
    }

    fn record(&mut self, entry: &Entry, fallback: &str) -> Result<Type> {
        let name = names::unqualified(entry.name).unwrap_or(fallback);
        match (name, entry.size) {
            (_, 0) => return Ok(Type::Void),
            ("__half", 2) => return Ok(Type::Scalar(Scalar::F16)),
            ("__nv_bfloat16", 2) => return Ok(Type::Scalar(Scalar::Bf16)),
            ("__nv_fp8_e4m3", 1) => return Ok(Type::Scalar(Scalar::F8E4M3)),
            ("__nv_fp8_e5m2", 1) => return Ok(Type::Scalar(Scalar::F8E5M2)),
            ("CUtensorMap_st", 128) => return Ok(Type::TensorMap),
            (_, size) if self.is_shallow => return Ok(Type::Bytes(size)),
            _ => {}
        }
        // A member may point back to the record, so the record gets its key first.
        let (key, size, align) = (names::free_key(name, &self.records), entry.size, entry.align);
        self.records.insert(key.clone(), Record { size, align, body: Body::Opaque });
        self.known.insert(entry.offset, (Type::Record(key.clone()), size));
        self.record_entries.push(entry.offset);
        let body = match entry.tag {
            gimli::DW_TAG_enumeration_type => Body::Enum(self.enumerators(entry)?),
            gimli::DW_TAG_union_type => self.fields(entry, name)?.map_or(Body::Opaque, Body::Union),
            _ => self.fields(entry, name)?.map_or(Body::Opaque, Body::Struct),
        };
        self.records.insert(key.clone(), Record { size, align, body });
        Ok(Type::Record(key))
    }

    fn enumerators(&self, entry: &Entry) -> Result<Vec<(String, i64)>> {
        let children = self.unit.children(entry, |tag| tag == gimli::DW_TAG_enumerator)?;
        let named =
            |child: &Entry| Some((names::unqualified(child.name)?.to_owned(), child.number as i64));
        Ok(children.iter().filter_map(named).collect())
    }

    /// `None` if Rust cannot mirror them.
    fn fields(&mut self, entry: &Entry, owner: &str) -> Result<Option<Vec<Field>>> {
        let mut members = self.unit.children(entry, is_member)?;
        // DWARF 4 lists a `static` member as a declaration.
        members.retain(|member| !member.is_declaration);
        let is_table = |name: &str| {
            name == "__vptr" || ["__v_", "_vptr.", "_vptr$"].iter().any(|it| name.starts_with(it))
        };
        let is_hidden = |member: &Entry| member.is_virtual || member.name.is_some_and(is_table);
        if members.iter().any(|member| member.is_bit_field || is_hidden(member)) {
            return Ok(None);
        }
        let mut fields = Vec::new();
        for member in members {
            // The one member of libstdc++'s `std::complex` is written out, as a base class is.
            let is_parts = |name: &str| name == "_M_value" && owner.starts_with("complex<");
            let name = member.name.filter(|name| !names::is_base(name) && !is_parts(name));
            let name = name.unwrap_or_default();
            let unnamed = format!("{owner}_{}", if name.is_empty() { "unnamed" } else { name });
            let (ty, size) = self.describe(member.ty, &unnamed)?;
            // gcc and clang leave the definition of some classes to another file.
            if ty == Type::Void {
                return Ok(None);
            }
            // A flexible array takes no room.
            if size > 0 && !names::is_padding(name) {
                fields.push(Field { name: name.to_owned(), offset: member.number, ty });
            }
        }
        sort_by(&mut fields, |a, b| a.offset.cmp(&b.offset));
        let is_mirrored =
            entry.tag == gimli::DW_TAG_union_type || self.open_overlapped(&mut fields, entry.size);
        Ok(is_mirrored.then_some(fields))
    }

    /// Under `[[no_unique_address]]` a member may have the next, or its owner's end, in its padding.
    /// Rust then needs its members written out, like those of a base class, so it loses its name.
    /// The result is false if even that leaves two members on one byte.
    fn open_overlapped(&self, fields: &mut [Field], owners_size: u64) -> bool {
        let mut next = owners_size;
        for field in fields.iter_mut().rev().filter(|field| !self.holds_nothing(&field.ty)) {
            if next.saturating_sub(field.offset) < field.ty.size(&self.records) {
                field.name.clear();
            }
            if self.end_of(field) > next {
                return false;
            }
            next = field.offset;
        }
        true
    }

    /// Where a member ends once those with no name are written out.
    fn end_of(&self, field: &Field) -> u64 {
        let size = match &field.ty {
            Type::Record(key)
                if field.name.is_empty() && matches!(self.records[key].body, Body::Struct(_)) =>
            {
                let members =
                    self.records[key].body.fields().iter().filter(|it| !self.holds_nothing(&it.ty));
                members.map(|member| self.end_of(member)).max().unwrap_or(0)
            }
            other => other.size(&self.records),
        };
        field.offset.saturating_add(size)
    }

    fn holds_nothing(&self, ty: &Type) -> bool {
        matches!(ty, Type::Record(key) if matches!(&self.records[key].body, Body::Struct(fields)
            if fields.iter().all(|field| self.holds_nothing(&field.ty))))
    }

    /// The type as C++ spells it, with its typedefs.
    pub fn spell(&mut self, offset: Option<Offset>) -> Result<String> {
        let Some(offset) = offset else { return Ok("void".to_owned()) };
        if let Some(known) = self.spellings.get(&offset) {
            return Ok(known.clone());
        }
        let entry = &*self.entry(offset)?;
        let qualified = |qualifier: &str, inner: String| match inner.ends_with('*') {
            true => format!("{inner} {qualifier}"),
            false => format!("{qualifier} {inner}"),
        };
        let spelling = match entry.tag {
            gimli::DW_TAG_const_type => qualified("const", self.spell(entry.ty)?),
            gimli::DW_TAG_volatile_type => qualified("volatile", self.spell(entry.ty)?),
            gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => self.spell(entry.ty)?,
            gimli::DW_TAG_pointer_type => self.spell(entry.ty)? + "*",
            gimli::DW_TAG_reference_type => self.spell(entry.ty)? + "&",
            gimli::DW_TAG_rvalue_reference_type => self.spell(entry.ty)? + "&&",
            gimli::DW_TAG_subroutine_type => self.spell(entry.ty)? + "(...)",
            gimli::DW_TAG_array_type => {
                let element = self.spell(entry.ty)?;
                self.lengths(entry)?.iter().fold(element, |text, len| format!("{text}[{len}]"))
            }
            _ => names::tidy(names::unqualified(entry.name).unwrap_or("struct")),
        };
        self.spellings.insert(offset, spelling.clone());
        Ok(spelling)
    }
}

pub(super) fn is_member(tag: gimli::DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
}

pub(super) fn is_null_pointer(entry: &Entry) -> bool {
    entry.name == Some("decltype(nullptr)")
}

/// gcc and clang record none. A pointer to a method also holds an adjustment of `this`.
pub(super) fn member_pointer_size(unit: &Unit, pointer: &Entry) -> Result<u64> {
    let to_method =
        unit.underlying(pointer.ty)?.is_some_and(|to| to.tag == gimli::DW_TAG_subroutine_type);
    Ok(if to_method { 2 * POINTER_SIZE } else { POINTER_SIZE })
}

fn scalar(entry: &Entry) -> Option<Scalar> {
    let prefix = match entry.encoding? {
        _ if entry.name == Some("char") => return Some(Scalar::Char),
        gimli::DW_ATE_boolean if entry.size == 1 => return Some(Scalar::Bool),
        // The host's own 16-bit floats are passed in other registers than `half::f16` is.
        gimli::DW_ATE_float if entry.size > 2 => 'f',
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => 'i',
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => 'u',
        _ => return None,
    };
    Scalar::named(&format!("{prefix}{}", entry.size.saturating_mul(8)))
}
