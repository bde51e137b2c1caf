//! The types of host functions for which there is no DWARF, as under MSVC.
//!
//! Before each such function, the source gets a `__device__` function with the same parameters. cicc
//! compiles that with debug information on every platform. Its DWARF is of lowered C, so a template
//! in `probe.h` adds what the calling convention needs to know of a class.

use std::collections::{BTreeSet, HashMap};

use cuda_embed_manifest::{
    Body, Convention, Footprint, Form, Function, HostInterface, Location, Param, Signature, Type,
};

use super::dwarf::{Entry, Offset, Unit};
use super::footprints::Layouts;
use super::merge::Import;
use super::sections;
use super::signatures::address_of;
use super::types::Types;
use crate::cxx::host_functions::{HostFunction, host_functions};

const TWIN: &str = "__cuda_embed_twin_";
const FACTS: &str = "__cuda_embed_facts_";

/// The bits of `Flags::value` in `probe.h`.
const IS_CLASS: u64 = 1;
const HAS_TRIVIAL_COPY: u64 = 2;
const HAS_TRIVIAL_DESTRUCTOR: u64 = 4;
const IS_PLAIN: u64 = 8;
const MAY_BE_PLAIN: u64 = 16;

/// The probe of one preprocessed source.
pub(crate) struct Probe<'a> {
    source: &'a [u8],
    functions: Vec<HostFunction>,
    /// The index of each function of the interface that the source shows, and of its declaration.
    found: Vec<(usize, usize)>,
}

/// What `probe.h` found out about one value.
struct Facts {
    flags: u64,
    /// Of the class that the value is or points to.
    align: u32,
}

pub(crate) fn lacks_types(function: &Function) -> bool {
    function.is_extern_c && function.signature.is_none()
}

impl<'a> Probe<'a> {
    /// `is_c` says that the object came from this source as C.
    pub fn new(source: &'a [u8], is_c: bool, interface: &HostInterface) -> Self {
        let functions = host_functions(source);
        let mut by_name = HashMap::<&str, Vec<usize>>::new();
        for (index, function) in functions.iter().enumerate().filter(|(_, it)| it.may_be_exported) {
            by_name.entry(&function.name).or_default().push(index);
        }
        let declaration = |name: &str| {
            let namesakes = || by_name.get(name).into_iter().flatten().copied();
            let (is_defined, is_c) = (
                |at: &usize| functions[*at].body.is_some(),
                |at: &usize| is_c || functions[*at].says_extern_c,
            );
            // A definition may take its linkage from a header. It is the one if it has no overloads.
            let is_mangled =
                |it: &Function| !it.is_extern_c && it.name.rsplit(':').next() == Some(name);
            let only = || match Vec::from_iter(namesakes().filter(is_defined))[..] {
                [only] if !interface.functions.iter().any(is_mangled) => Some(only),
                _ => None,
            };
            namesakes()
                .filter(is_defined)
                .find(is_c)
                .or_else(only)
                .or_else(|| namesakes().rfind(is_c))
        };
        let wanted = interface.functions.iter().enumerate().filter(|(_, it)| lacks_types(it));
        let found =
            wanted.filter_map(|(index, it)| Some((index, declaration(&it.symbol)?))).collect();
        Self { source, functions, found }
    }

    /// Whether the source shows none of the functions.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The text for cicc. `device` is this compiler's `__device__`. Most bodies are emptied, so that no
    /// kernel is compiled and C that is not C++ does no harm.
    pub fn text(&self, device: &str) -> Vec<u8> {
        let mut numbers = vec![None; self.functions.len()];
        self.found.iter().for_each(|(number, declaration)| numbers[*declaration] = Some(number));
        let (mut text, mut done) = (include_bytes!("probe.h").to_vec(), 0);
        for (HostFunction { start, result, params, body, may_be_constant, .. }, number) in
            self.functions.iter().zip(numbers)
        {
            if let Some(n) = number {
                text.extend(&self.source[std::mem::replace(&mut done, *start)..*start]);
                let twin = format!(
                    "extern \"C\" {{ {device} {result} {TWIN}{n}({params}) {{ for (;;) {{}} }} \
                     {device} decltype(&{TWIN}{n}) __cuda_embed_keep_{n} = {TWIN}{n}; \
                     {device} decltype(::__cuda_embed::facts_of({TWIN}{n})) {FACTS}{n}; }} "
                );
                text.extend(twin.bytes());
            }
            if let Some(body) = body.as_ref().filter(|_| !may_be_constant) {
                text.extend(&self.source[std::mem::replace(&mut done, body.end)..body.start]);
                text.extend(b"{ for (;;) {} }");
            }
        }
        text.extend(&self.source[done..]);
        text
    }

    /// Adds the types in the debug PTX of [`text`](Self::text) to the interface that this was made for.
    pub fn read(
        &self,
        debug_ptx: &str,
        convention: Convention,
        interface: &mut HostInterface,
    ) -> Result<(), String> {
        let unreadable =
            |why: String| format!("cannot read the host functions' types from nvcc's PTX: {why}");
        let (sections, _) = sections::read(debug_ptx).map_err(unreadable)?;
        let read = Unit::parse(&sections).and_then(|unit| {
            unit.map_or(Ok(()), |unit| self.add_types(&unit, convention, interface))
        });
        read.map_err(|error| unreadable(format!("its DWARF has a fault ({error})")))
    }

    fn add_types(
        &self,
        unit: &Unit,
        convention: Convention,
        interface: &mut HostInterface,
    ) -> gimli::Result<()> {
        let entries = unit.outermost(&[gimli::DW_TAG_subprogram, gimli::DW_TAG_variable])?;
        let by_name: HashMap<_, _> = entries.iter().filter_map(|it| Some((it.name?, it))).collect();
        let no_notes = BTreeSet::new();
        let mut reader = Reader {
            unit,
            convention,
            types: Types::new(unit),
            layouts: Layouts::new(unit, false, &no_notes),
        };
        let mut signatures = Vec::new();
        for &(number, declaration) in &self.found {
            let entry = |prefix: &str| by_name.get(&*format!("{prefix}{number}"));
            if let (Some(twin), Some(facts)) = (entry(TWIN), entry(FACTS)) {
                let declared = &self.functions[declaration];
                signatures.push((
                    number,
                    declared,
                    reader.signature(twin, &self::facts(unit, facts.ty)?, declared)?,
                ));
            }
        }
        let records = reader.types.into_records();
        let mut import = Import::new(&mut interface.records, &records);
        for (number, declared, mut signature) in signatures {
            signature
                .params
                .iter_mut()
                .chain([&mut signature.result])
                .for_each(|it| import.ty(&mut it.ty));
            let function = &mut interface.functions[number];
            function.location = Some(Location { file: declared.file.clone(), line: declared.line });
            function.signature = Some(signature);
        }
        Ok(())
    }
}

/// For each parameter and then the result. Each fact is the length of an array.
fn facts(unit: &Unit, mut list: Option<Offset>) -> gimli::Result<Vec<Facts>> {
    let length = |member: &Entry| {
        let Some(array) = unit.underlying(member.ty)? else { return Ok(0) };
        gimli::Result::Ok(unit.children(&array, |_| true)?.first().map_or(0, |range| range.number))
    };
    let mut facts = Vec::new();
    while let Some(node) = unit.underlying(list)?
        && let [flags, align, rest] = &unit.children(&node, |_| true)?[..]
    {
        facts.push(Facts { flags: length(flags)?.saturating_sub(1), align: length(align)? as u32 });
        list = rest.ty;
    }
    Ok(facts)
}

struct Reader<'u, 'a> {
    unit: &'u Unit<'a>,
    convention: Convention,
    types: Types<'u, 'a>,
    layouts: Layouts<'u, 'a>,
}

impl Reader<'_, '_> {
    fn signature(
        &mut self,
        twin: &Entry,
        facts: &[Facts],
        declared: &HostFunction,
    ) -> gimli::Result<Signature> {
        let mut entries = self.unit.children(twin, |tag| tag == gimli::DW_TAG_formal_parameter)?;
        // cicc returns a class that it cannot copy as bytes through a first parameter.
        let has_hidden = entries.len() == facts.len() && !entries.is_empty();
        let result = if has_hidden { entries.remove(0) } else { twin.clone() };
        let Some((result_facts, facts)) =
            facts.split_last().filter(|(_, facts)| facts.len() == entries.len())
        else {
            return Err(gimli::Error::NoEntryAtGivenOffset(twin.offset.0 as u64));
        };
        let (mut params, mut footprints) = (Vec::new(), Vec::new());
        for (entry, facts) in entries.iter().zip(facts) {
            let (mut param, mut footprint) = self.value(entry, facts)?;
            param.name = entry.name.unwrap_or_default().to_owned();
            match self.parameter_form(facts, &param) {
                Some(form) => footprint = with_form(footprint, form),
                None => (param.ty, footprint) = (address_of(param.ty), None),
            }
            params.push(param);
            footprints.push(footprint);
        }
        let (result, footprint) = self.value(&result, result_facts)?;
        footprints.push(with_form(footprint, self.result_form(result_facts, &result, has_hidden)));
        while footprints.pop_if(|last| last.is_none()).is_some() {}
        let convention = if declared.has_ms_abi && self.convention == Convention::SystemV {
            Convention::MsAbi
        } else {
            self.convention
        };
        Ok(Signature { params, result, is_variadic: declared.is_variadic, convention, footprints })
    }

    fn value(&mut self, entry: &Entry, facts: &Facts) -> gimli::Result<(Param, Option<Footprint>)> {
        let mut offset = entry.ty;
        if facts.flags & IS_CLASS != 0
            && let Some(lowered) =
                self.unit.underlying(offset)?.filter(|it| it.tag == gimli::DW_TAG_pointer_type)
        {
            offset = lowered.ty;
        }
        let (ty, _) = self.types.describe(offset, "Unnamed")?;
        let mut held = &ty;
        while let Type::Pointer { to: inner, .. } | Type::Array { of: inner, .. } = held {
            held = inner;
        }
        if let Type::Record(key) = held
            && let Some(record) =
                self.types.record_mut(key).filter(|it| !matches!(it.body, Body::Enum(_)))
        {
            record.align = Some(facts.align);
        }
        let footprint = match facts.flags & IS_CLASS != 0 || matches!(ty, Type::Bytes(_)) {
            true => {
                let Footprint { bytes, align, .. } = self.layouts.footprint(offset)?;
                let align = if facts.flags & IS_CLASS != 0 { facts.align } else { align };
                Some(Footprint { bytes, align, member_align: align, form: Form::Plain })
            }
            false => None,
        };
        Ok((
            Param { name: String::new(), ty, cpp: Some(self.types.spell(offset)?), align: None },
            footprint,
        ))
    }

    /// Lowered C has neither `long double` nor vectors, so it cannot tell the other conventions' registers.
    fn is_beyond_probe(&self, facts: &Facts, value: &Param) -> bool {
        self.convention != Convention::Windows
            && (facts.flags & IS_CLASS != 0 || value.spelling().contains("long double"))
    }

    /// `None` if MSVC passes the object's address.
    fn parameter_form(&mut self, facts: &Facts, param: &Param) -> Option<Form> {
        match (facts.flags & HAS_TRIVIAL_COPY != 0, facts.flags & HAS_TRIVIAL_DESTRUCTOR != 0) {
            _ if self.is_beyond_probe(facts, param) => Some(Form::Unknown),
            (true, true) => Some(Form::Plain),
            // A small one goes in a register, and the function destroys it.
            (true, false) if self.size(param) <= 8 => Some(Form::NotCopyable),
            _ => None,
        }
    }

    /// MSVC returns a class in a register only if it is a plain aggregate with no base.
    fn result_form(&mut self, facts: &Facts, result: &Param, has_hidden: bool) -> Form {
        let has = |flags: u64| facts.flags & flags == flags;
        match () {
            () if self.is_beyond_probe(facts, result) => Form::Unknown,
            () if has_hidden || !has(HAS_TRIVIAL_COPY | HAS_TRIVIAL_DESTRUCTOR) => {
                Form::NotCopyable
            }
            () if has(IS_PLAIN) || ![1, 2, 4, 8].contains(&self.size(result)) => Form::Plain,
            () if has(MAY_BE_PLAIN) => Form::Unknown,
            () => Form::InMemory,
        }
    }

    fn size(&mut self, value: &Param) -> u64 {
        match &value.ty {
            Type::Record(key) => self.types.record_mut(key).map_or(0, |record| record.size),
            other => other.size(&Default::default()),
        }
    }
}

fn with_form(footprint: Option<Footprint>, form: Form) -> Option<Footprint> {
    let footprint = footprint.or_else(|| (form != Form::Plain).then(Footprint::default))?;
    Some(Footprint { form, ..footprint })
}
