//! Rust twins of the structs, unions and enums that kernels and host functions take.

use std::collections::{BTreeSet, HashMap, HashSet};

use cuda_embed_manifest::{Body, Interface, Scalar, Type, record_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::Error;

use super::input::Input;
use super::plan::Member;
use super::{idents, short_names};
use crate::check::{Comparison, type_of};
use crate::cpp_names;
use crate::given::GivenType;
use crate::layout::Layouts;
use crate::package::Module;
use crate::root::Root;
use crate::tables::Table;

/// Which code reads the records. That decides what a pointer is, and which derive describes them.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Device(&'a Module),
    Host(Root),
}

/// Names records as they are met, and defines them afterwards.
pub struct Records<'a> {
    side: Side<'a>,
    root: Root,
    interface: &'a Interface,
    layouts: Layouts<'a>,
    /// Rust names by key.
    names: HashMap<String, String>,
    /// The keys of the records whose twins the user gave.
    given: HashSet<&'a str>,
    taken: HashSet<String>,
    undefined: Vec<Undefined>,
    /// The function whose types are being written, and the field if they are inside a record.
    user: (String, String),
    aliases: String,
    features: BTreeSet<&'static str>,
    id: String,
}

struct Undefined {
    key: String,
    /// The function through which it was first met.
    user: String,
}

impl<'a> Records<'a> {
    /// `taken` holds the names of the modules that will stand beside the records.
    pub fn new(side: Side<'a>, interface: &'a Interface, taken: HashSet<String>) -> Self {
        let root = if let Side::Host(root) = side { root } else { Root::Runtime };
        // Two calls of `bind!` may stand in one Rust module, so each needs its own hidden names.
        let call = Span::call_site().unwrap();
        let owner = if let Side::Device(module) = side { &module.static_name } else { "" };
        let id = format!("{}_{}_{}", owner.to_lowercase(), call.line(), call.column());
        let (names, given, undefined, user, aliases, features) = Default::default();
        let layouts = Layouts::new(interface);
        Self {
            side,
            root,
            interface,
            layouts,
            names,
            given,
            taken,
            undefined,
            user,
            aliases,
            features,
            id,
        }
    }

    pub fn unique_id(&self) -> &str {
        &self.id
    }

    pub fn now_used_by(&mut self, function: &str) {
        self.user = (function.to_owned(), String::new());
    }

    /// Whether `name` was still free. It is taken now.
    pub fn claim(&mut self, name: &str) -> bool {
        self.taken.insert(name.to_owned())
    }

    /// Takes the types of the `types` list as the twins, and gives the items that check them.
    pub fn use_given(&mut self, input: &Input) -> syn::Result<TokenStream> {
        let (mut code, mut errors, mut entries) = (TokenStream::new(), Vec::new(), Vec::new());
        for (number, given) in input.types.iter().enumerate() {
            let (GivenType { cpp, cpp_span, rust }, root) = (given, self.root);
            let alias = Ident::new(&format!("Given{number}_{}", self.id), Span::call_site());
            code.extend(quote!(#[allow(non_camel_case_types, dead_code)] type #alias = #rust;));
            let keys = given.keys(self.interface);
            if keys.is_empty() {
                let why = format!(
                    "nothing in `{}` uses a struct, union or enum `{cpp}`",
                    input.name.value()
                );
                errors.push(Error::new(*cpp_span, why));
            }
            for key in keys {
                self.names.insert(key.to_owned(), alias.to_string());
                self.given.insert(key);
                let ty = Type::Record(key.to_owned());
                let Side::Device(module) = self.side else {
                    code.extend(given.check(root, &ty, self.interface, true)?);
                    entries.push(given.entry(root, &ty, self.interface));
                    continue;
                };
                // C++ may write it, so an enum must have every value.
                let check = Comparison {
                    root,
                    name: cpp,
                    passed: "Returned",
                    rust: type_of(rust),
                    cpp: module.type_path(&ty),
                    ending: format!("the C++ type `{cpp}`"),
                };
                let check = check.expression(rust)?;
                code.extend(quote!(const _: () = #check;));
            }
        }
        if !entries.is_empty() {
            let (root, list) =
                (self.root, Ident::new(&format!("GIVEN{}", self.id), Span::call_site()));
            code.extend(quote!(#[allow(dead_code)] const #list: &[#root::__private::Given] = &[#(#entries),*];));
        }
        crate::combined(errors)?;
        Ok(code)
    }

    /// The Rust type, as written `depth` modules below the records.
    pub fn rust_type(&mut self, ty: &Type, depth: usize) -> String {
        let root = self.root;
        self.features.extend(self.feature(ty));
        match ty {
            Type::Void => "::core::ffi::c_void".to_owned(),
            Type::Scalar(Scalar::Char) => match self.side {
                Side::Device(_) => "u8".to_owned(),
                Side::Host(_) => "::core::ffi::c_char".to_owned(),
            },
            Type::Scalar(scalar) if self.feature(ty).is_some() => {
                format!("{root}::__private::{}", scalar.name())
            }
            Type::Scalar(scalar) => scalar.name().to_owned(),
            Type::Pointer { to, writable } => match (self.side, self.rust_type(to, depth)) {
                (Side::Device(_), to) => format!("{root}::DeviceAddr<{to}>"),
                (Side::Host(_), to) => format!("*{} {to}", if *writable { "mut" } else { "const" }),
            },
            Type::Array { of, len } => format!("[{}; {len}]", self.rust_type(of, depth)),
            Type::TensorMap if root == Root::Types => format!("{root}::__private::TensorMap"),
            Type::TensorMap => format!("{root}::cudarc::driver::sys::CUtensorMap"),
            Type::Bytes(8) => "u64".to_owned(),
            Type::Bytes(size) => format!("[u8; {size}]"),
            Type::Record(key) if self.given.contains(&**key) => {
                "super::".repeat(depth) + &self.names[key]
            }
            Type::Record(key) => {
                if let Some(name) = self.layouts.vector(key).and_then(|vector| vector.shipped) {
                    return format!("{root}::vector::{name}");
                }
                // Without the feature it stays a struct, which serves as well.
                match self.layouts.wrapped_float(key).map(Type::Scalar) {
                    Some(float) if self.has_features_for(&float) => self.rust_type(&float, depth),
                    _ => "super::".repeat(depth) + &self.name(key),
                }
            }
        }
    }

    /// The Cargo feature that the twin of `ty` itself needs.
    fn feature(&self, ty: &Type) -> Option<&'static str> {
        match ty {
            Type::Scalar(Scalar::F16 | Scalar::Bf16) => Some("f16"),
            Type::Scalar(Scalar::F8E4M3 | Scalar::F8E5M2) => Some("f8"),
            Type::Record(key) if !self.given.contains(&**key) => {
                matches!(self.layouts.vector(key)?.shipped?, "half2" | "bfloat162").then_some("f16")
            }
            _ => None,
        }
    }

    pub fn has_features_for(&self, ty: &Type) -> bool {
        let table = Table::reaching([ty], self.interface);
        table.types().iter().filter_map(|ty| self.feature(ty)).all(is_enabled)
    }

    /// `subject` is the start of the error, such as "module `math` has kernels".
    pub fn expect_features(&self, input: &Input, subject: &str) -> syn::Result<()> {
        let missing: Vec<_> = self.features.iter().filter(|feature| !is_enabled(feature)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(input.error(format!(
            "{subject} that take half-precision or 8-bit floats: add `features = {missing:?}` to {} in Cargo.toml",
            self.root.package()
        )))
    }

    fn name(&mut self, key: &str) -> String {
        if let Some(name) = self.names.get(key) {
            return name.clone();
        }
        let cpp = record_name(key);
        let (word, arguments) = cpp_names::split(cpp);
        // A struct called `f32` must not become what the launchers mean by `f32`.
        let word = if Scalar::named(word).is_some() { &format!("{word}_") } else { word };
        let long =
            idents::unique(&(word.to_owned() + &cpp_names::suffix(arguments)), &mut self.taken);
        let is_shared = key != cpp || self.interface.records.contains_key(&format!("{cpp}#2"));
        let better = match short_names::of(&long, word, arguments) {
            Some(short) => Some(short.stable),
            None => is_shared.then(|| self.name_by_use(word)),
        };
        let name = better.map_or(long.clone(), |better| idents::unique(&better, &mut self.taken));
        if name != long {
            self.aliases += &short_names::alias(&name, &long, true);
        }
        self.names.insert(key.to_owned(), name.clone());
        self.undefined.push(Undefined { key: key.to_owned(), user: self.user.0.clone() });
        name
    }

    /// CUTLASS calls many structs `Params`. Those of `gemm` are `GemmParams` and, in its field
    /// `params_A`, `GemmParamsA`.
    fn name_by_use(&self, word: &str) -> String {
        let [function, field, word] = [&*self.user.0, &self.user.1, word].map(idents::camel_case);
        let name = function + &field;
        if field.contains(&word) { name } else { name + &word }
    }

    /// The records that were met since the last call.
    pub fn definitions(&mut self) -> String {
        let (mut code, mut defined, root) = (String::new(), Vec::new(), self.root);
        let derive = if let Side::Device(_) = self.side { "DeviceType" } else { "ExternType" };
        let derive = format!("{root}::{derive}");
        while let Some(Undefined { key, user }) = self.undefined.pop() {
            self.now_used_by(&user);
            let (name, record) = (self.name(&key), self.layouts.record(&key));
            let cpp = record_name(&key);
            code += &format!("#[doc = {:?}]\n", format!("The C++ type `{cpp}`."));
            code += &match &record.body {
                Body::Enum(variants) => enumeration(&name, record.size, variants, &derive),
                _ => self.aggregate(&name, &key, &derive),
            };
            defined.push(Type::Record(key));
        }
        code + &self.confirmations(&defined, &derive) + &std::mem::take(&mut self.aliases)
    }

    /// The layouts were worked out here, so the compiler confirms them.
    fn confirmations(&self, records: &[Type], derive: &str) -> String {
        const ENDING: &str = "C++\n`bind!` cannot mirror this type: give your own with `types`, or leave out what takes it with `except`";
        let (root, mut table, mut code) = (self.root, Table::default(), String::new());
        let mut given = "&[]".to_owned();
        // For a module, `embed!` has written the descriptions of the C++ types.
        if let Side::Host(_) = self.side {
            table = Table::reaching(records, self.interface);
            code = table.module(root, self.interface);
            given = if self.given.is_empty() { given } else { format!("GIVEN{}", self.id) };
        }
        for ty in records {
            let Type::Record(key) = ty else { continue };
            let (name, cpp) = (&self.names[key], record_name(key));
            let (rust, path) = match self.side {
                Side::Device(module) => {
                    (format!("<{name} as {derive}>::TYPE"), module.type_path(ty))
                }
                Side::Host(_) => {
                    (format!("<{name} as {derive}>::DESCRIPTION"), table.path_in_module(ty))
                }
            };
            code += &format!(
                "const _: () = __private::refuse(__private::host_mismatch({cpp:?}, __private::Hosted::As(__private::Passed::Stored), \
                 {given}, {rust}, __private::TypeRef::new(&{path})), {ENDING:?});\n"
            );
        }
        if records.is_empty() {
            String::new()
        } else {
            format!("const _: () = {{ use {root}::__private; {code} }};\n")
        }
    }

    fn aggregate(&mut self, name: &str, key: &str, derive: &str) -> String {
        let (plan, body) = (self.layouts.plan(key), &self.layouts.record(key).body);
        let (mut fields, mut taken) = (String::new(), HashSet::new());
        for member in plan.members {
            let (name, ty, doc) = match member {
                Member::Field(field) | Member::Unaligned(field) => {
                    self.user.1.clone_from(&field.name);
                    let ty = match (member, self.rust_type(&field.ty, 0)) {
                        (Member::Unaligned(_), ty) => format!("{}::Unaligned<{ty}>", self.root),
                        (_, ty) => ty,
                    };
                    match field.name.as_str() {
                        "" => ("unnamed", ty, "A base class or an unnamed member.".to_owned()),
                        name => (name, ty, format!("`{name}` in C++.")),
                    }
                }
                Member::Padding(size) if *body == Body::Opaque => {
                    ("bytes", format!("[u8; {size}]"), "Its contents.".to_owned())
                }
                Member::Padding(size) => {
                    ("_padding", format!("[u8; {size}]"), "Unused.".to_owned())
                }
            };
            fields +=
                &format!("#[doc = {doc:?}] pub {}: {ty},\n", idents::unique(name, &mut taken));
        }
        let (keyword, debug) =
            if let Body::Union(_) = body { ("union", "") } else { ("struct", "Debug,") };
        let mut code = format!(
            "#[derive(Clone, Copy, {debug} {derive})] #[repr(C{})] pub {keyword} {name} {{ {fields} }}\n",
            plan.repr
        );
        if debug.is_empty() {
            code += &format!(
                "impl ::core::fmt::Debug for {name} {{
                    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
                        f.debug_struct({name:?}).finish_non_exhaustive()
                    }}
                }}\n"
            );
        }
        // Zero is a value of every type that is written here, but perhaps not of the user's.
        if !self.holds_given(&Type::Record(key.to_owned())) {
            code += &format!(
                "impl ::core::default::Default for {name} {{
                    fn default() -> Self {{ unsafe {{ ::core::mem::zeroed() }} }}
                }}\n"
            );
        }
        code
    }

    pub fn holds_given(&self, ty: &Type) -> bool {
        match ty {
            _ if self.given.is_empty() => false,
            Type::Array { of, .. } => self.holds_given(of),
            Type::Record(key) => {
                let mut fields = self.layouts.record(key).body.fields().iter();
                self.given.contains(&**key) || fields.any(|field| self.holds_given(&field.ty))
            }
            _ => false,
        }
    }
}

fn is_enabled(feature: &str) -> bool {
    [("f16", cfg!(feature = "f16")), ("f8", cfg!(feature = "f8"))].contains(&(feature, true))
}

/// A number with named values. A C++ enum may repeat a value or hold a combination of flags, which a
/// Rust enum may not.
fn enumeration(name: &str, size: u64, variants: &[(String, i64)], derive: &str) -> String {
    let fits_int = size == 4 && variants.iter().all(|(_, value)| i32::try_from(*value).is_ok());
    let is_signed = fits_int || variants.iter().any(|(_, value)| *value < 0);
    let integer = format!("{}{}", if is_signed { 'i' } else { 'u' }, size * 8);
    let mut taken = HashSet::new();
    let constant = |(name, value): &(String, i64)| {
        let (doc, name) = (format!("`{name}` in C++."), idents::unique(name, &mut taken));
        format!("#[doc = {doc:?}] pub const {name}: Self = Self({value}i64 as {integer});\n")
    };
    format!(
        "#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, {derive})]
        #[repr(transparent)]
        pub struct {name}(pub {integer});
        impl {name} {{ {} }}\n",
        variants.iter().map(constant).collect::<String>()
    )
}
