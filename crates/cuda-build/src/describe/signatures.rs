//! The signature of a host function, from the DWARF of gcc or clang.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cuda_embed_manifest::{
    Body, Convention, Footprint, Form, Param, Record, Scalar, Signature, Type,
};
use gimli::{DwCc, Result};

use super::classes::{Transfer, transfer};
use super::dwarf::{Entry, Offset, Unit};
use super::footprints::Layouts;
use super::types::Types;
use crate::cxx::call_notes::MS_ABI;

/// clang's number for `ms_abi`, from LLVM's `Dwarf.def`.
const CLANG_WIN64: DwCc = DwCc(0xc1);

/// Before this release clang split an `__int128` between the last register and the stack, and
/// aligned it to 8 bytes there.
const CLANG_WITH_WHOLE_INT128: u32 = 20;

/// The address of a result may take the first of them.
const MS_ABI_REGISTERS: usize = 4;

/// Reads the functions of one unit.
pub(super) struct Signatures<'u, 'a> {
    unit: &'u Unit<'a>,
    /// Of a function that does not ask for another.
    convention: Convention,
    clang_version: Option<u32>,
    is_c: bool,
    types: Types<'u, 'a>,
    /// For mangled functions, whose classes would fill the manifest and take others' names.
    shallow_types: Types<'u, 'a>,
    layouts: Layouts<'u, 'a>,
    notes: &'u BTreeSet<String>,
    values: HashMap<(Option<Offset>, bool), Value>,
}

/// A parameter or a result, before it is known which.
#[derive(Clone)]
struct Value {
    param: Param,
    transfer: Transfer,
    footprint: Option<Footprint>,
}

impl<'u, 'a> Signatures<'u, 'a> {
    pub fn new(
        unit: &'u Unit<'a>,
        convention: Convention,
        notes: &'u BTreeSet<String>,
    ) -> Result<Self> {
        let producer = unit.producer()?;
        let clang_version = producer.split_once("clang version ").map(|(_, version)| {
            version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
        });
        Ok(Self {
            unit,
            convention: if producer.contains(" -mabi=ms") { Convention::MsAbi } else { convention },
            clang_version,
            is_c: unit.is_c()?,
            types: Types::new(unit),
            shallow_types: Types::shallow(unit),
            layouts: Layouts::new(unit, clang_version.is_some(), notes),
            notes,
            values: HashMap::new(),
        })
    }

    pub fn of(
        &mut self,
        function: &Entry,
        children: &[Entry],
        is_extern_c: bool,
    ) -> Result<Signature> {
        // gcc records no calling convention.
        let is_noted = || {
            self.clang_version.is_none()
                && self.notes.contains(&format!("{MS_ABI} {}", function.name.unwrap_or_default()))
        };
        let convention = match function.convention {
            None if self.convention == Convention::SystemV && is_noted() => Convention::MsAbi,
            None | Some(gimli::DW_CC_normal) => self.convention,
            Some(CLANG_WIN64) if self.convention == Convention::SystemV => Convention::MsAbi,
            Some(_) => Convention::Unknown,
        };
        let (mut params, mut footprints) = (Vec::new(), Vec::new());
        for entry in children.iter().filter(|child| child.tag == gimli::DW_TAG_formal_parameter) {
            let Value { mut param, transfer, mut footprint } = self.value(entry.ty, is_extern_c)?;
            param.name = entry.name.unwrap_or_default().to_owned();
            // A definition in the old style of C is given a `double` for its `float`.
            if self.is_c && !function.is_prototyped && param.ty == Type::Scalar(Scalar::F32) {
                param.ty = Type::Scalar(Scalar::F64);
            }
            if transfer == Transfer::Address {
                (param.ty, footprint) = (address_of(param.ty), None);
            } else if convention == Convention::SystemV && footprint.is_none() {
                footprint = self.clang_number(&param.ty, entry.ty)?;
            } else if convention == Convention::MsAbi
                && self.clang_version.is_none()
                && let Some(empty) = footprint
                    .as_mut()
                    .filter(|it| !it.bytes.contains(char::is_alphabetic) && !it.bytes.is_empty())
                && params.len() >= MS_ABI_REGISTERS - 1
            {
                // gcc gives an empty struct no room on the stack, against the convention.
                empty.form = Form::Unknown;
            }
            params.push(param);
            footprints.push(footprint);
        }
        let Value { param: result, footprint, .. } = self.value(function.ty, is_extern_c)?;
        footprints.push(footprint);
        while footprints.pop_if(|last| last.is_none()).is_some() {}
        let is_variadic = children.iter().any(|it| it.tag == gimli::DW_TAG_unspecified_parameters);
        Ok(Signature { params, result, is_variadic, convention, footprints })
    }

    fn value(&mut self, offset: Option<Offset>, is_extern_c: bool) -> Result<Value> {
        if let Some(known) = self.values.get(&(offset, is_extern_c)) {
            return Ok(known.clone());
        }
        let types = if is_extern_c { &mut self.types } else { &mut self.shallow_types };
        let (ty, _) = types.describe(offset, "Unnamed")?;
        let says_all = match &ty {
            Type::Record(key) => {
                types.record_mut(key).is_some_and(|it| matches!(it.body, Body::Enum(_)))
            }
            Type::Void => self.unit.underlying(offset)?.is_none(),
            Type::Scalar(_) | Type::Pointer { .. } => true,
            _ => false,
        };
        let param = Param { name: String::new(), ty, cpp: Some(types.spell(offset)?), align: None };
        let transfer = transfer(self.unit, offset)?;
        let footprint = match transfer {
            Transfer::Bytes if says_all => None,
            Transfer::Bytes => Some(self.layouts.footprint(offset)?),
            Transfer::Unknown => Some(Footprint { form: Form::Unknown, ..Footprint::default() }),
            Transfer::Address => {
                Some(Footprint { form: Form::NotCopyable, ..Footprint::default() })
            }
        };
        let value = Value { param, transfer, footprint };
        self.values.insert((offset, is_extern_c), value.clone());
        Ok(value)
    }

    /// What clang, unlike gcc, takes for granted of an integer parameter on x86-64.
    fn clang_number(&mut self, ty: &Type, offset: Option<Offset>) -> Result<Option<Footprint>> {
        let Some(version) = self.clang_version.filter(|_| !matches!(ty, Type::Pointer { .. }))
        else {
            return Ok(None);
        };
        let mut number = self.unit.underlying(offset)?;
        if let Some(choice) = number.take_if(|entry| entry.tag == gimli::DW_TAG_enumeration_type) {
            number = self.unit.underlying(choice.ty)?;
        }
        let Some(Entry { size, encoding: Some(encoding), .. }) = number else { return Ok(None) };
        let plain = self.layouts.footprint(offset)?;
        Ok(match (size, encoding) {
            (16, _) if version < CLANG_WITH_WHOLE_INT128 => Some(Footprint { align: 0, ..plain }),
            (1 | 2, gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => {
                Some(Footprint { form: Form::SignExtended, ..plain })
            }
            (1 | 2, _) => Some(Footprint { form: Form::ZeroExtended, ..plain }),
            _ => None,
        })
    }

    /// A record gets an alignment wherever a Rust struct of its members would have another.
    pub fn into_records(mut self) -> Result<BTreeMap<String, Record>> {
        for offset in std::mem::take(&mut self.types.record_entries) {
            let layout = self.layouts.of(Some(offset))?;
            if let (Type::Record(key), _) = self.types.describe(Some(offset), "")?
                && let Some(record) = self.types.record_mut(&key)
                && (record.align.is_some()
                    || record.body == Body::Opaque
                    || layout.align > layout.plain_align)
            {
                record.align = Some(layout.align as u32);
            }
        }
        Ok(self.types.into_records())
    }
}

/// A class that C++ cannot copy as bytes is a pointer to the function that takes it by value.
pub(super) fn address_of(class: Type) -> Type {
    Type::Pointer { to: Box::new(class), writable: true }
}
