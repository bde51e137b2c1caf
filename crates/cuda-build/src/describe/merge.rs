//! Joins what each source showed on each target into one interface.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cuda_embed_manifest::{
    Body, Field, Function, Global, HostInterface, Interface, Kernel, Location, Param, Record,
    Signature, Type, record_name,
};
use cuda_fatbin::{Arch, Target};

use super::names;
use crate::base::error::list;

type Records = BTreeMap<String, Record>;

/// What one source declares on the architectures for which it has the same text.
pub(crate) struct Part {
    pub archs: BTreeSet<Arch>,
    pub interface: Interface,
}

/// The union of `parts`. A launcher has one signature, so a symbol must have the same types in all.
pub(crate) fn merge(parts: Vec<Part>) -> Result<Interface, String> {
    let mut kernels = BTreeMap::<String, (Kernel, BTreeSet<Arch>)>::new();
    let mut globals = BTreeMap::<String, (Global, BTreeSet<Arch>)>::new();
    let mut records = Records::new();
    for Part { archs, interface } in parts {
        let mut import = Import::new(&mut records, &interface.records);
        for mut kernel in interface.kernels {
            kernel.params.iter_mut().for_each(|param| import.ty(&mut param.ty));
            let Some((known, known_archs)) = kernels.get_mut(&kernel.symbol) else {
                kernels.insert(kernel.symbol.clone(), (kernel, archs.clone()));
                continue;
            };
            if !join_kernels(known, &kernel, import.into) {
                return Err(conflict(
                    &format!("kernel `{}`", kernel.name()),
                    (&known.signature(), &known.location, known_archs),
                    (&kernel.signature(), &kernel.location, &archs),
                ));
            }
            known_archs.extend(&archs);
        }
        for mut global in interface.globals {
            import.ty(&mut global.ty);
            let (known, known_archs) = globals
                .entry(global.symbol.clone())
                .or_insert_with(|| (global.clone(), BTreeSet::new()));
            if !refine(&mut known.ty, &global.ty) {
                return Err(conflict(
                    &format!("variable `{}`", global.name),
                    (&known.cpp, &known.location, known_archs),
                    (&global.cpp, &global.location, &archs),
                ));
            }
            known.is_read_only |= global.is_read_only;
            known_archs.extend(&archs);
        }
    }
    let with_archs = |(kernel, archs): (Kernel, BTreeSet<Arch>)| Kernel {
        archs: archs.iter().map(Arch::to_string).collect(),
        ..kernel
    };
    Ok(Interface {
        kernels: kernels.into_values().map(with_archs).collect(),
        globals: globals.into_values().map(|(global, _)| global).collect(),
        records,
        ..Interface::default()
    })
}

/// The functions of all of a library's objects.
pub(crate) fn merge_host(parts: Vec<HostInterface>) -> Result<HostInterface, String> {
    let mut functions = BTreeMap::<String, Function>::new();
    let mut records = Records::new();
    for part in parts {
        let mut import = Import::new(&mut records, &part.records);
        for mut function in part.functions {
            types_mut(&mut function.signature).into_iter().for_each(|ty| import.ty(ty));
            let known =
                functions.entry(function.symbol.clone()).or_insert_with(|| function.clone());
            let (old, new) = (types_mut(&mut known.signature), types_mut(&mut function.signature));
            let agree = old.len() == new.len()
                && old.into_iter().zip(new).all(|(old, new)| refine(old, new));
            if !agree {
                return Err(format!(
                    "two sources define `{}` with different types:\n{}\n{}\n\
                     The linker would take either one, so leave one of them out.",
                    function.name,
                    cite((&known.declaration(), &known.location)),
                    cite((&function.declaration(), &function.location)),
                ));
            }
        }
    }
    Ok(HostInterface {
        functions: functions.into_values().collect(),
        records,
        ..Default::default()
    })
}

fn types_mut(signature: &mut Option<Signature>) -> Vec<&mut Type> {
    let Some(Signature { params, result, .. }) = signature else { return Vec::new() };
    params.iter_mut().chain([result]).map(|param| &mut param.ty).collect()
}

fn cite((text, location): (&str, &Option<Location>)) -> String {
    match location {
        Some(Location { file, line }) => format!("  {text}  ({file}:{line})"),
        None => format!("  {text}"),
    }
}

/// Whether the two have the same parameters. `known` gains what only `new` shows.
fn join_kernels(known: &mut Kernel, new: &Kernel, records: &Records) -> bool {
    let size = |ty: &Type| match ty {
        Type::Scalar(scalar) => Some(scalar.size()),
        Type::Pointer { .. } => Some(8),
        Type::Record(key) => records.get(key).map(|record| record.size),
        Type::TensorMap => Some(128),
        Type::Bytes(size) => Some(*size),
        Type::Void | Type::Array { .. } => None,
    };
    let differs = |(old, param): (&Param, &Param)| {
        let has_moved = !param.name.is_empty()
            && old.name != param.name
            && known.params.iter().any(|other| other.name == param.name);
        has_moved || old.align.zip(param.align).is_some_and(|(old, new)| old != new)
    };
    let agree = known.params.len() == new.params.len()
        && !known.params.iter().zip(&new.params).any(differs)
        && known.params.iter_mut().zip(&new.params).all(|(known, new)| {
            // A parameter that one target never uses may have only a size there.
            if known.cpp.is_none() && size(&known.ty) == size(&new.ty) {
                known.clone_from(new);
            }
            (new.cpp.is_none() && size(&known.ty) == size(&new.ty))
                || refine(&mut known.ty, &new.ty)
        });
    known.block_size = known.block_size.or(new.block_size);
    for name in &new.names {
        if !known.names.contains(name) {
            known.names.push(name.clone());
        }
    }
    agree
}

/// A declaration's text, its place, and the architectures that have it.
type Sighting<'a> = (&'a str, &'a Option<Location>, &'a BTreeSet<Arch>);

fn conflict(what: &str, first: Sighting, second: Sighting) -> String {
    let line = |(text, location, archs): Sighting| {
        let targets = list(archs.iter().copied().map(Target::sm));
        format!("{} for {targets}", cite((text, location)))
    };
    let hint = if first.0 == second.0 { "\nA type in it has two definitions." } else { "" };
    format!(
        "{what} has different types in different files or on different targets:\n{}\n{}{hint}\n\
         Rust declares it once, so keep `__CUDA_ARCH__` out of its types, or use two names.",
        line(first),
        line(second)
    )
}

/// Whether the two are one type. A struct that only one side looked into is then filled in.
pub(super) fn refine(known: &mut Type, new: &Type) -> bool {
    match (known, new) {
        (known @ Type::Void, Type::Record(_)) => {
            known.clone_from(new);
            true
        }
        (Type::Pointer { to, writable }, Type::Pointer { to: new, writable: w }) => {
            writable == w && refine(to, new)
        }
        (Type::Array { of, len }, Type::Array { of: new, len: l }) => len == l && refine(of, new),
        (Type::Scalar(a), Type::Scalar(b)) => a.fixed_width() == b.fixed_width(),
        (Type::Record(_), Type::Void) => true,
        (known, new) => known == new,
    }
}

/// Moves one part's records into the whole, where another type may have taken their names.
pub(super) struct Import<'a> {
    into: &'a mut Records,
    from: &'a Records,
    keys: HashMap<String, String>,
}

impl<'a> Import<'a> {
    pub fn new(into: &'a mut Records, from: &'a Records) -> Self {
        Self { into, from, keys: HashMap::new() }
    }

    pub fn ty(&mut self, ty: &mut Type) {
        match ty {
            Type::Pointer { to: inner, .. } | Type::Array { of: inner, .. } => self.ty(inner),
            Type::Record(key) => *key = self.record(key),
            _ => {}
        }
    }

    fn record(&mut self, old: &str) -> String {
        if let Some(key) = self.keys.get(old) {
            return key.clone();
        }
        let name = record_name(old);
        let mut namesakes =
            self.into.range(name.to_owned()..format!("{name}$")).map(|(key, _)| key);
        let twin = namesakes.find(|key| self.same_records(key, old, &mut HashSet::new())).cloned();
        let key = twin.clone().unwrap_or_else(|| names::free_key(name, self.into));
        self.keys.insert(old.to_owned(), key.clone());
        self.into.entry(key.clone()).or_insert(Record { size: 0, align: None, body: Body::Opaque });

        let mut record = self.from[old].clone();
        fields_mut(&mut record).iter_mut().for_each(|field| self.ty(&mut field.ty));
        match self.into.get_mut(&key).filter(|_| twin.is_some()) {
            Some(known) => {
                known.align = known.align.or(record.align);
                for (known, new) in fields_mut(known).iter_mut().zip(record.body.fields()) {
                    refine(&mut known.ty, &new.ty);
                }
            }
            None => _ = self.into.insert(key.clone(), record),
        }
        key
    }

    /// Pairs in `assumed` are already being compared, further up.
    fn same_records(
        &self,
        known: &str,
        new: &str,
        assumed: &mut HashSet<(String, String)>,
    ) -> bool {
        if record_name(known) != record_name(new) {
            return false;
        }
        if !assumed.insert((known.to_owned(), new.to_owned())) {
            return true;
        }
        let (known, new) = (&self.into[known], &self.from[new]);
        known.size == new.size
            && match (&known.body, &new.body) {
                (Body::Struct(a), Body::Struct(b)) | (Body::Union(a), Body::Union(b)) => {
                    a.len() == b.len()
                        && a.iter().zip(b).all(|(a, b)| {
                            (&a.name, a.offset) == (&b.name, b.offset)
                                && self.same_types(&a.ty, &b.ty, assumed)
                        })
                }
                (a, b) => a == b,
            }
    }

    fn same_types(
        &self,
        known: &Type,
        new: &Type,
        assumed: &mut HashSet<(String, String)>,
    ) -> bool {
        match (known, new) {
            (Type::Record(a), Type::Record(b)) => self.same_records(a, b, assumed),
            (Type::Pointer { to: a, writable: v }, Type::Pointer { to: b, writable: w }) => {
                v == w && self.same_types(a, b, assumed)
            }
            (Type::Array { of: a, len: m }, Type::Array { of: b, len: n }) => {
                m == n && self.same_types(a, b, assumed)
            }
            _ => refine(&mut known.clone(), new),
        }
    }
}

fn fields_mut(record: &mut Record) -> &mut [Field] {
    match &mut record.body {
        Body::Struct(fields) | Body::Union(fields) => fields,
        Body::Enum(_) | Body::Opaque => &mut [],
    }
}
