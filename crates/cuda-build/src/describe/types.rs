//! Turns DWARF's type entries into the manifest's types.

use std::collections::{BTreeMap, HashMap};

use cuda_embed_manifest::{Body, Field, Record, Scalar, Type};

use super::dwarf::{Dwarf, Entry, tag};
use super::names;

const POINTER_SIZE: u64 = 8;

/// Types are named by the offset of their entry; `None` is `void`.
pub(super) struct Types<'a> {
    dwarf: &'a Dwarf<'a>,
    known: HashMap<u64, (Type, u64)>,
    spellings: HashMap<u64, String>,
    records: BTreeMap<String, Record>,
}

impl<'a> Types<'a> {
    pub fn new(dwarf: &'a Dwarf<'a>) -> Self {
        Self { dwarf, known: HashMap::new(), spellings: HashMap::new(), records: BTreeMap::new() }
    }

    pub fn into_records(self) -> BTreeMap<String, Record> {
        self.records
    }

    fn entry(&self, offset: Option<u64>) -> Option<&'a Entry<'a>> {
        self.dwarf.at(offset?)
    }

    /// The type and its size. A struct with no name of its own is called `fallback`.
    pub fn describe(&mut self, offset: Option<u64>, fallback: &str) -> (Type, u64) {
        if let Some(known) = offset.and_then(|offset| self.known.get(&offset)) {
            return known.clone();
        }
        let Some(entry) = self.entry(offset) else { return (Type::Void, 0) };
        let described = match entry.tag {
            tag::CONST | tag::VOLATILE | tag::RESTRICT => self.describe(entry.ty, fallback),
            tag::TYPEDEF => {
                let name = names::unqualified(entry.name).unwrap_or(fallback);
                match (name, self.describe(entry.ty, name)) {
                    ("size_t" | "uintptr_t", (Type::Scalar(Scalar::U64), size)) => {
                        (Type::Scalar(Scalar::Usize), size)
                    }
                    ("ptrdiff_t" | "intptr_t" | "ssize_t", (Type::Scalar(Scalar::I64), size)) => {
                        (Type::Scalar(Scalar::Isize), size)
                    }
                    (_, described) => described,
                }
            }
            tag::BASE => (scalar(entry).map_or(Type::Bytes(entry.size), Type::Scalar), entry.size),
            tag::POINTER | tag::REFERENCE => (self.pointer(entry, fallback), POINTER_SIZE),
            tag::ARRAY => {
                let lengths: Vec<_> = self.lengths(entry).collect();
                let element = self.describe(entry.ty, fallback);
                lengths.into_iter().rfold(element, |(of, size), len| {
                    (Type::Array { of: Box::new(of), len }, size.saturating_mul(len))
                })
            }
            tag::STRUCT | tag::CLASS | tag::UNION | tag::ENUM => {
                (self.record(entry, fallback), entry.size)
            }
            tag::UNSPECIFIED => (Type::Void, 0),
            _ => (Type::Bytes(entry.size), entry.size),
        };
        self.known.insert(entry.offset, described.clone());
        described
    }

    fn pointer(&mut self, entry: &Entry, fallback: &str) -> Type {
        match self.describe(entry.ty, fallback) {
            // A function: no buffer belongs there.
            (Type::Bytes(0), _) => Type::Bytes(POINTER_SIZE),
            (to, _) => Type::Pointer { to: Box::new(to), writable: !self.is_const(entry.ty) },
        }
    }

    fn is_const(&self, offset: Option<u64>) -> bool {
        self.entry(offset).is_some_and(|entry| match entry.tag {
            tag::CONST => true,
            tag::TYPEDEF | tag::VOLATILE | tag::RESTRICT | tag::ARRAY => self.is_const(entry.ty),
            _ => false,
        })
    }

    fn lengths(&self, array: &Entry) -> impl Iterator<Item = u64> + use<'a> {
        self.dwarf
            .children(array)
            .filter(|child| child.tag == tag::SUBRANGE)
            .map(|range| range.number)
    }

    fn record(&mut self, entry: &Entry, fallback: &str) -> Type {
        let name = names::unqualified(entry.name).unwrap_or(fallback);
        match (name, entry.size) {
            (_, 0) => return Type::Void,
            ("__half", 2) => return Type::Scalar(Scalar::F16),
            ("__nv_bfloat16", 2) => return Type::Scalar(Scalar::Bf16),
            ("__nv_fp8_e4m3", 1) => return Type::Scalar(Scalar::F8E4M3),
            ("__nv_fp8_e5m2", 1) => return Type::Scalar(Scalar::F8E5M2),
            ("CUtensorMap_st", 128) => return Type::TensorMap,
            _ => {}
        }
        // Entered before its members, which may point back to it.
        let key = names::free_key(name, &self.records);
        self.records.insert(key.clone(), Record { size: entry.size, body: Body::Opaque });
        self.known.insert(entry.offset, (Type::Record(key.clone()), entry.size));
        let body = match entry.tag {
            tag::ENUM => Body::Enum(self.enumerators(entry)),
            tag::UNION => self.fields(entry, name).map_or(Body::Opaque, Body::Union),
            _ => self.fields(entry, name).map_or(Body::Opaque, Body::Struct),
        };
        self.records.insert(key.clone(), Record { size: entry.size, body });
        Type::Record(key)
    }

    fn enumerators(&self, entry: &Entry) -> Vec<(String, i64)> {
        let children = self.dwarf.children(entry).filter(|child| child.tag == tag::ENUMERATOR);
        children
            .filter_map(|child| {
                Some((names::unqualified(child.name)?.to_owned(), child.number as i64))
            })
            .collect()
    }

    fn fields(&mut self, entry: &Entry, owner: &str) -> Option<Vec<Field>> {
        let is_member = |child: &&Entry| matches!(child.tag, tag::MEMBER | tag::INHERITANCE);
        let members: Vec<_> = self.dwarf.children(entry).filter(is_member).collect();
        let is_virtual = |name: &str| name == "__vptr" || name.starts_with("__v_");
        if members.iter().any(|member| member.is_bit_field || member.name.is_some_and(is_virtual)) {
            return None;
        }
        let mut fields = Vec::new();
        for member in members {
            // nvcc writes a base class as a member called `__b_4Base`.
            let name = member.name.filter(|name| !name.starts_with("__b_")).unwrap_or_default();
            let unnamed = format!("{owner}_{}", if name.is_empty() { "unnamed" } else { name });
            let (ty, size) = self.describe(member.ty, &unnamed);
            // A flexible array takes no room, and nvcc spells out some padding.
            if size > 0 && !name.starts_with("__nv_no_debug_dummy") {
                fields.push(Field { name: name.to_owned(), offset: member.number, ty });
            }
        }
        fields.sort_by_key(|field| field.offset);
        Some(fields)
    }

    /// The type as C++ spells it, typedefs and all.
    pub fn spell(&mut self, offset: Option<u64>) -> String {
        if let Some(known) = offset.and_then(|offset| self.spellings.get(&offset)) {
            return known.clone();
        }
        let Some(entry) = self.entry(offset) else { return "void".to_owned() };
        let mut qualify = |qualifier| match self.spell(entry.ty) {
            pointer if pointer.ends_with('*') => format!("{pointer} {qualifier}"),
            other => format!("{qualifier} {other}"),
        };
        let spelling = match entry.tag {
            tag::CONST => qualify("const"),
            tag::VOLATILE => qualify("volatile"),
            tag::RESTRICT => self.spell(entry.ty),
            tag::POINTER => self.spell(entry.ty) + "*",
            tag::REFERENCE => self.spell(entry.ty) + "&",
            tag::FUNCTION => self.spell(entry.ty) + "(...)",
            tag::ARRAY => {
                let element = self.spell(entry.ty);
                self.lengths(entry).fold(element, |text, len| format!("{text}[{len}]"))
            }
            _ => names::tidy(names::unqualified(entry.name).unwrap_or("struct")),
        };
        self.spellings.insert(entry.offset, spelling.clone());
        spelling
    }
}

/// By `DW_ATE_` encoding and size.
fn scalar(entry: &Entry) -> Option<Scalar> {
    const BOOLEAN: u64 = 2;
    const FLOAT: u64 = 4;
    const SIGNED: u64 = 5;
    const SIGNED_CHAR: u64 = 6;
    const UNSIGNED: u64 = 7;
    const UNSIGNED_CHAR: u64 = 8;
    const UTF: u64 = 16;

    let prefix = match entry.encoding {
        _ if entry.name == Some("char") => return Some(Scalar::Char),
        BOOLEAN if entry.size == 1 => return Some(Scalar::Bool),
        FLOAT => 'f',
        SIGNED | SIGNED_CHAR => 'i',
        UNSIGNED | UNSIGNED_CHAR | UTF => 'u',
        _ => return None,
    };
    Scalar::named(&format!("{prefix}{}", entry.size.saturating_mul(8)))
}
