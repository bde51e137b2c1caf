//! Rust twins of the structs, unions and enums that a module's kernels take.

use std::collections::{BTreeSet, HashMap, HashSet};

use cuda_embed_manifest::{Body, Field, Scalar, Type, record_name};

use super::idents;
use crate::cpp_names;
use crate::layout::Layouts;
use crate::package::Module;

const RUNTIME: &str = "::cuda_embed_runtime";

/// Names records as they are met, and defines them at the end.
pub struct Records<'a> {
    module: &'a Module,
    layouts: Layouts<'a>,
    /// Rust names by key.
    names: HashMap<String, String>,
    taken: HashSet<String>,
    undefined: Vec<String>,
    features: BTreeSet<&'static str>,
}

/// How a record's Rust twin is laid out.
struct Plan<'a> {
    /// With base classes written out. `None` is padding, of so many bytes.
    members: Vec<(Option<&'a Field>, u64)>,
    /// What follows `repr(C`.
    repr: String,
    align: u64,
}

impl<'a> Records<'a> {
    /// `taken` holds the names of the modules that will stand beside the records.
    pub fn new(module: &'a Module, taken: HashSet<String>) -> Self {
        let layouts = Layouts::new(&module.interface);
        Self {
            module,
            layouts,
            names: HashMap::new(),
            taken,
            undefined: Vec::new(),
            features: BTreeSet::new(),
        }
    }

    /// The Rust type, as written `depth` modules below the records.
    pub fn rust_type(&mut self, ty: &Type, depth: usize) -> String {
        match ty {
            Type::Void => "::core::ffi::c_void".to_owned(),
            Type::Scalar(Scalar::Char) => "u8".to_owned(),
            Type::Scalar(
                scalar @ (Scalar::F16 | Scalar::Bf16 | Scalar::F8E4M3 | Scalar::F8E5M2),
            ) => {
                self.features.insert(if scalar.size() == 2 { "f16" } else { "f8" });
                format!("{RUNTIME}::__private::{}", scalar.name())
            }
            Type::Scalar(scalar) => scalar.name().to_owned(),
            Type::Pointer { to, .. } => {
                format!("{RUNTIME}::DeviceAddr<{}>", self.rust_type(to, depth))
            }
            Type::Array { of, len } => format!("[{}; {len}]", self.rust_type(of, depth)),
            Type::TensorMap => format!("{RUNTIME}::cudarc::driver::sys::CUtensorMap"),
            Type::Bytes(8) => "u64".to_owned(),
            Type::Bytes(size) => format!("[u8; {size}]"),
            Type::Record(key) => match self.layouts.vector(key).and_then(|vector| vector.shipped) {
                Some(name) => {
                    self.features.extend(matches!(name, "half2" | "bfloat162").then_some("f16"));
                    format!("{RUNTIME}::vector::{name}")
                }
                None => "super::".repeat(depth) + &self.name(key),
            },
        }
    }

    fn name(&mut self, key: &str) -> String {
        if !self.names.contains_key(key) {
            let (name, arguments) = cpp_names::split(record_name(key));
            // A struct called `f32` must not become what the launchers mean by `f32`.
            let name = if Scalar::named(name).is_some() { &format!("{name}_") } else { name };
            let name =
                idents::unique(&(name.to_owned() + &cpp_names::suffix(arguments)), &mut self.taken);
            self.names.insert(key.to_owned(), name);
            self.undefined.push(key.to_owned());
        }
        self.names[key].clone()
    }

    /// The definitions, and the runtime's features that they and the launchers need.
    pub fn finish(mut self) -> (String, BTreeSet<&'static str>) {
        let mut code = String::new();
        while let Some(key) = self.undefined.pop() {
            let (name, record) = (self.name(&key), self.layouts.record(&key));
            let cpp = record_name(&key);
            code += &format!("#[doc = {:?}]\n", format!("The C++ type `{cpp}`."));
            code += &match &record.body {
                Body::Enum(variants) => enumeration(&name, record.size, variants),
                _ => self.aggregate(&name, &key),
            };
            // The layout was worked out here, so the compiler confirms it.
            code += &format!(
                "const _: () = {{
                    use {RUNTIME}::__private as private;
                    let (rust, cpp) = (<{name} as {RUNTIME}::DeviceType>::TYPE, private::TypeRef::new(&{}));
                    private::refuse(private::mismatch({cpp:?}, private::Passed::Stored, rust, cpp), {:?})
                }};\n",
                self.module.type_path(&Type::Record(key.clone())),
                "C++\n`bind!` cannot mirror this type: leave its kernels out with `except`, and declare them",
            );
        }
        (code, self.features)
    }

    fn aggregate(&mut self, name: &str, key: &str) -> String {
        let (plan, body) = (self.plan(key), &self.layouts.record(key).body);
        let (mut fields, mut taken) = (String::new(), HashSet::new());
        for (member, padding) in plan.members {
            let (name, ty, doc) = match member {
                Some(Field { name, ty, .. }) if name.is_empty() => (
                    "unnamed",
                    self.rust_type(ty, 0),
                    "A base class or an unnamed member.".to_owned(),
                ),
                Some(Field { name, ty, .. }) => {
                    (name.as_str(), self.rust_type(ty, 0), format!("`{name}` in C++."))
                }
                None if *body == Body::Opaque => {
                    ("bytes", format!("[u8; {padding}]"), "Its contents.".to_owned())
                }
                None => ("_padding", format!("[u8; {padding}]"), "Unused.".to_owned()),
            };
            fields +=
                &format!("#[doc = {doc:?}] pub {}: {ty},\n", idents::unique(name, &mut taken));
        }
        let (keyword, derived, debug) = match body {
            Body::Union(_) => (
                "union",
                "",
                format!(
                    "impl ::core::fmt::Debug for {name} {{
                    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
                        f.debug_struct({name:?}).finish_non_exhaustive()
                    }}
                }}"
                ),
            ),
            _ => ("struct", "Debug,", String::new()),
        };
        // Every field is a number, an address or made of them, so zero is a value of it.
        format!(
            "#[derive(Clone, Copy, {derived} {RUNTIME}::DeviceType)]
            #[repr(C{})]
            pub {keyword} {name} {{ {fields} }}
            impl ::core::default::Default for {name} {{
                fn default() -> Self {{ unsafe {{ ::core::mem::zeroed() }} }}
            }}
            {debug}\n",
            plan.repr
        )
    }

    fn plan(&self, key: &str) -> Plan<'a> {
        let record = self.layouts.record(key);
        let is_union = matches!(record.body, Body::Union(_));
        let mut fields = Vec::new();
        self.flatten(record.body.fields(), 0, is_union, &mut fields);
        let fields: Vec<_> = fields
            .into_iter()
            .map(|(field, offset)| (field, offset, self.align(&field.ty)))
            .collect();

        // Only `packed` puts a field off its alignment.
        let natural = fields.iter().map(|&(_, _, align)| align).max().unwrap_or(1);
        let known = self.layouts.known_align(&Type::Record(key.to_owned()));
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
            end = end.max(offset + self.layouts.size(&field.ty));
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
                && let Body::Struct(inherited) = &self.layouts.record(key).body
                && field.name.is_empty()
                && !is_union
            {
                self.flatten(inherited, start + field.offset, false, into);
            } else {
                into.push((field, start + field.offset));
            }
        }
    }

    /// Of the Rust type.
    fn align(&self, ty: &Type) -> u64 {
        match ty {
            Type::Scalar(scalar) => scalar.size(),
            Type::Pointer { .. } | Type::Bytes(8) => 8,
            Type::Array { of, .. } => self.align(of),
            Type::Record(key) if matches!(self.layouts.record(key).body, Body::Enum(_)) => {
                self.layouts.size(ty)
            }
            Type::Record(key) => self.plan(key).align,
            // The least that any version of cudarc gives it.
            Type::TensorMap => 64,
            Type::Void | Type::Bytes(_) => 1,
        }
    }
}

/// A number with named values. A C++ enum may repeat a value or hold a combination of flags, which a
/// Rust enum may not.
fn enumeration(name: &str, size: u64, variants: &[(String, i64)]) -> String {
    let fits_int = size == 4 && variants.iter().all(|(_, value)| i32::try_from(*value).is_ok());
    let is_signed = fits_int || variants.iter().any(|(_, value)| *value < 0);
    let integer = format!("{}{}", if is_signed { 'i' } else { 'u' }, size * 8);
    let mut taken = HashSet::new();
    let constant = |(name, value): &(String, i64)| {
        let (doc, name) = (format!("`{name}` in C++."), idents::unique(name, &mut taken));
        format!("#[doc = {doc:?}] pub const {name}: Self = Self({value}i64 as {integer});\n")
    };
    format!(
        "#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, {RUNTIME}::DeviceType)]
        #[repr(transparent)]
        pub struct {name}(pub {integer});
        impl {name} {{ {} }}\n",
        variants.iter().map(constant).collect::<String>()
    )
}
