//! Joins what each source showed on each target into one interface.

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{HashMap, HashSet};

use cuda_embed_manifest::{
    Body, Field, Function, Global, HostInterface, Interface, Kernel, Location, Record, Signature,
    Type, record_name,
};

use super::names;

type Records = BTreeMap<String, Record>;

/// The union of `parts`. A launcher has one signature, so a symbol must have the same types in all.
pub(crate) fn merge(parts: Vec<Interface>) -> Result<Interface, String> {
    let mut kernels = BTreeMap::<String, Kernel>::new();
    let mut globals = BTreeMap::<String, Global>::new();
    let mut records = Records::new();
    for part in parts {
        let mut import = Import::new(&mut records, &part.records);
        for mut kernel in part.kernels {
            kernel.params.iter_mut().for_each(|param| import.ty(&mut param.ty));
            match kernels.entry(kernel.symbol.clone()) {
                Entry::Vacant(slot) => _ = slot.insert(kernel),
                Entry::Occupied(slot) => join_kernels(slot.into_mut(), kernel, import.into)?,
            }
        }
        for mut global in part.globals {
            import.ty(&mut global.ty);
            let known = globals.entry(global.symbol.clone()).or_insert_with(|| global.clone());
            if !refine(&mut known.ty, &global.ty) {
                let (first, second) =
                    ((&*known.cpp, &known.location), (&*global.cpp, &global.location));
                return Err(conflict(&format!("variable `{}`", global.name), first, second));
            }
        }
    }
    let (kernels, globals) = (kernels.into_values().collect(), globals.into_values().collect());
    Ok(Interface { kernels, globals, records, ..Interface::default() })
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

fn join_kernels(known: &mut Kernel, new: Kernel, records: &Records) -> Result<(), String> {
    let size = |ty: &Type| match ty {
        Type::Scalar(scalar) => Some(scalar.size()),
        Type::Pointer { .. } => Some(8),
        Type::Record(key) => records.get(key).map(|record| record.size),
        Type::TensorMap => Some(128),
        Type::Bytes(size) => Some(*size),
        Type::Void | Type::Array { .. } => None,
    };
    let agree = known.params.len() == new.params.len()
        && known.params.iter_mut().zip(&new.params).all(|(known, new)| {
            // A parameter that one target never uses may have only a size there.
            if known.cpp.is_none() && size(&known.ty) == size(&new.ty) {
                known.clone_from(new);
            }
            (new.cpp.is_none() && size(&known.ty) == size(&new.ty))
                || refine(&mut known.ty, &new.ty)
        });
    if !agree {
        let (first, second) = (known.signature(), new.signature());
        let what = format!("kernel `{}`", new.name());
        return Err(conflict(&what, (&first, &known.location), (&second, &new.location)));
    }
    known.block_size = known.block_size.or(new.block_size);
    for (known, new) in [(&mut known.names, new.names), (&mut known.archs, new.archs)] {
        for item in new {
            if !known.contains(&item) {
                known.push(item);
            }
        }
    }
    Ok(())
}

fn conflict(
    what: &str,
    first: (&str, &Option<Location>),
    second: (&str, &Option<Location>),
) -> String {
    let hint = if first.0 == second.0 { "\nA type in it has two definitions." } else { "" };
    format!(
        "{what} has different types in different files or on different targets:\n{}\n{}{hint}\n\
         Rust declares it once, so keep `__CUDA_ARCH__` out of its types, or use two names.",
        cite(first),
        cite(second)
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
