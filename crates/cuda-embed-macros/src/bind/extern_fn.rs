//! The Rust function for one host function.
//!
//! Most are plain declarations. But rustc passes some twins in other registers than C++ passes their
//! originals, so a function that has one is a wrapper that moves the bytes through a carrier. Where
//! there is no carrier, the wrapper has a bound that fails at each call, and only there.

use std::collections::HashSet;

use cuda_embed_manifest::{
    Body, Convention, Footprint, Form, Function, Interface, Scalar, Signature, Type,
};

use super::idents;
use super::input::Input;
use super::plan::Member;
use super::records::Records;
use crate::calls::Call;
use crate::layout::Layouts;
use crate::lookup::at;
use crate::root::Root;

/// The functions of one `bind!`.
pub struct Externs<'a, 'r> {
    root: Root,
    types: &'a Interface,
    input: &'a Input,
    records: &'a mut Records<'r>,
    /// The contents of the `extern` blocks.
    declarations: String,
    ms_abi_declarations: String,
    items: String,
    /// The values whose twins the model has been asked to confirm.
    confirmed: HashSet<Call<'a>>,
}

/// A parameter or the result.
struct Value<'a> {
    name: String,
    rust: String,
    call: Call<'a>,
    /// The constant that numbers its carrier, unless it crosses as it is.
    carrier: Option<String>,
}

impl<'a, 'r> Externs<'a, 'r> {
    pub fn new(
        root: Root,
        types: &'a Interface,
        input: &'a Input,
        records: &'a mut Records<'r>,
    ) -> Self {
        let (declarations, ms_abi_declarations, items, confirmed) = Default::default();
        Self { root, types, input, records, declarations, ms_abi_declarations, items, confirmed }
    }

    /// With "C-unwind", a C++ exception that leaves a function is not undefined behaviour.
    pub fn code(self) -> String {
        let blocks = [("C", self.declarations), ("win64", self.ms_abi_declarations)];
        let block = |(abi, contents): (&str, String)| match contents.is_empty() {
            true => contents,
            false => format!(
                "#[allow(improper_ctypes, clashing_extern_declarations)] unsafe extern \"{abi}-unwind\" {{ {contents} }}\n"
            ),
        };
        self.items + &blocks.map(block).concat()
    }

    pub fn add(&mut self, function: &'a Function, link_name: &str) {
        let (symbol, name) = (&function.symbol, idents::legal(&function.symbol));
        let doc = format!("#[doc = {:?}]", format!("`{}` in C++.", function.declaration()));
        let Some(signature) = &function.signature else {
            let cure = "declare it yourself, or call it through a plain `extern \"C\"` function";
            let bound = self.bound(function, 0, "false", "no compiler told its types", cure);
            self.items += &format!(
                "{doc} #[allow(non_snake_case, clippy::all)] pub unsafe fn {name}() where {bound} {{}}\n"
            );
            return;
        };
        self.records.now_used_by(symbol);
        let values = self.values(function, signature);
        let bounds = self.bounds(function, signature, &values);
        let head = head(&values, signature, |value| value.rust.clone());
        let is_ms_abi = signature.convention == Convention::MsAbi;
        if signature.is_variadic || values.iter().all(|value| value.carrier.is_none()) {
            let block =
                if is_ms_abi { &mut self.ms_abi_declarations } else { &mut self.declarations };
            let bounds = if bounds.is_empty() { bounds } else { format!("where {bounds}") };
            *block +=
                &format!("{doc} #[link_name = {link_name:?}] pub fn {name}{head} {bounds};\n");
        } else {
            let body = wrapper_body(self.root, link_name, signature, &values);
            self.items += &format!(
                "{doc} #[inline] #[allow(non_snake_case, improper_ctypes, improper_ctypes_definitions, clashing_extern_declarations, clippy::all)]
                pub unsafe extern \"C-unwind\" fn {name}{head} where {bounds} {{ {body} }}\n"
            );
        }
    }

    fn values(&mut self, function: &Function, signature: &'a Signature) -> Vec<Value<'a>> {
        let (mut values, mut taken) = (Vec::new(), HashSet::new());
        let calls = Call::all(signature, self.types);
        for (position, (param, call)) in signature.values().zip(calls).enumerate() {
            let mut ty = param.ty.clone();
            if let Type::Pointer { writable, .. } = &mut ty {
                *writable &= position == signature.params.len()
                    || !super::launcher::is_read_only(self.input, param);
            }
            let is_carried =
                call.footprint.is_some_and(|footprint| !self.crosses_as_it_is(&ty, footprint));
            values.push(Value {
                name: idents::unique(&idents::parameter(&param.name, position), &mut taken),
                rust: self.records.rust_type(&ty, 0),
                call,
                carrier: is_carried
                    .then(|| idents::legal(&format!("__CARRIER_{position}_{}", function.symbol))),
            });
        }
        // A wrapper's parameter may shadow neither a constant nor an enum's twin.
        if values.iter().any(|value| value.carrier.is_some()) {
            let Interface { records, constants, .. } = self.types;
            for Value { name, .. } in &mut values {
                if records.contains_key(name) || constants.iter().any(|it| it.name == *name) {
                    *name = idents::unique(&format!("{name}_"), &mut taken);
                }
            }
        }
        values
    }

    /// Asks the model about each value that has a footprint, and gives the function's `where` clause.
    fn bounds(
        &mut self,
        function: &Function,
        signature: &Signature,
        values: &[Value<'a>],
    ) -> String {
        let (root, mut bounds) = (self.root, String::new());
        if signature.convention == Convention::Unknown {
            let (why, cure) =
                ("Rust does not have its calling convention", "remove the attribute that sets it");
            return self.bound(function, 0, "false", why, cure);
        }
        for (position, (value, param)) in values.iter().zip(signature.values()).enumerate() {
            let Some(footprint) = value.call.footprint else { continue };
            let number = || {
                let call = value.call.expression(root, self.types);
                format!("{call}.carrier({root}::__private::describe!({}, \"\"))", value.rust)
            };
            let what = match position == signature.params.len() {
                true => format!("the `{}` that it returns", param.spelling()),
                false => format!("its parameter `{}`", param.declaration()),
            };
            let Some(carrier) = &value.carrier else {
                if self.confirmed.insert(value.call) {
                    let message = format!(
                        "`bind!` cannot pass {what} to `{0}`: leave it out with `except = [\"{0}\"]`",
                        function.symbol
                    );
                    self.items += &format!(
                        "const _: () = {root}::__private::expect({} == {root}::__private::carrier::TWIN, {message:?});\n",
                        number()
                    );
                }
                continue;
            };
            self.items += &format!(
                "#[allow(non_upper_case_globals)] const {carrier}: usize = {};\n",
                number()
            );
            // Nothing can wrap a function that has `...`.
            let test = if signature.is_variadic { "== @::TWIN" } else { "!= @::NONE" };
            let is_found =
                format!("{carrier} {}", test.replace('@', &format!("{root}::__private::carrier")));
            let (why, cure) = match footprint.form {
                Form::NotCopyable => (
                    format!("{what} has a destructor or a copy constructor, so Rust cannot own it"),
                    "return a plain struct, or write the result through a pointer",
                ),
                _ => (
                    format!("no Rust type is passed as {what} is"),
                    "pass that value through a pointer",
                ),
            };
            bounds += &self.bound(function, position, &is_found, &why, cure);
        }
        bounds
    }

    /// A bound that holds if the constant `condition` does. Under `for<>` a false one is no error
    /// until the function is used.
    fn bound(
        &mut self,
        function: &Function,
        position: usize,
        condition: &str,
        why: &str,
        cure: &str,
    ) -> String {
        let found = format!("{}::__private::carrier::Found", self.root);
        let name = idents::legal(&format!("__CanCall_{position}_{}", function.symbol));
        let place = at(function.location.as_ref());
        // The attribute reads braces as a format string's.
        let [message, declaration] =
            [format!("Rust cannot call `{}`{place}: {why}", function.name), function.declaration()]
                .map(|text| text.replace('{', "{{").replace('}', "}}"));
        self.items += &format!(
            "#[doc(hidden)] #[allow(non_camel_case_types)]
            #[diagnostic::on_unimplemented(message = {message:?}, label = {declaration:?}, note = {cure:?})]
            pub trait {name} {{}}
            #[diagnostic::do_not_recommend] impl {name} for {found}<true> {{}}\n"
        );
        format!("for<'call> {found}<{{ {condition} }}>: {name},")
    }

    /// Whether the twin is so like its original that no convention can tell them apart.
    fn crosses_as_it_is(&self, ty: &Type, footprint: &Footprint) -> bool {
        use Scalar::*;
        let layouts = Layouts::new(self.types);
        match (footprint.form, ty) {
            (Form::SignExtended, Type::Scalar(scalar)) => matches!(scalar, Char | I8 | I16),
            (Form::ZeroExtended, Type::Scalar(scalar)) => matches!(scalar, Bool | U8 | U16),
            (Form::Plain, Type::Bytes(size)) => *size == 8,
            (Form::Plain, Type::Record(_)) => {
                let is_in_memory = layouts.size(ty) > Footprint::LARGEST;
                layouts.align(ty).max(8) == u64::from(footprint.align).max(8)
                    && footprint.align > 0
                    && !self.records.holds_given(ty)
                    && (is_in_memory
                        || ((1..=8).contains(&footprint.member_align)
                            && !footprint.bytes.contains(['?', 'x'])
                            && is_simple(&layouts, ty)))
            }
            _ => false,
        }
    }
}

/// Whether `ty` is made of numbers and pointers, each where Rust would put it.
fn is_simple(layouts: &Layouts, ty: &Type) -> bool {
    match ty {
        Type::Array { of, .. } => is_simple(layouts, of),
        Type::Record(key) => {
            let is_simple_field =
                |member: &Member| matches!(member, Member::Field(it) if is_simple(layouts, &it.ty));
            match layouts.record(key).body {
                Body::Enum(_) => true,
                Body::Struct(_) => {
                    let plan = layouts.plan(key);
                    !plan.repr.contains("packed") && plan.members.iter().all(is_simple_field)
                }
                Body::Union(_) | Body::Opaque => false,
            }
        }
        _ => matches!(ty, Type::Scalar(_) | Type::Pointer { .. }),
    }
}

/// The parameters and the result.
fn head(values: &[Value], signature: &Signature, type_of: impl Fn(&Value) -> String) -> String {
    let (params, result) = values.split_at(signature.params.len());
    let params = params.iter().map(|param| format!("{}: {}", param.name, type_of(param)));
    let params = Vec::from_iter(params.chain(signature.is_variadic.then(|| "...".to_owned())));
    match &result[0] {
        Value { call: Call { ty: Type::Void, footprint: None, .. }, .. } => {
            format!("({})", params.join(", "))
        }
        result => format!("({}) -> {}", params.join(", "), type_of(result)),
    }
}

fn wrapper_body(root: Root, symbol: &str, signature: &Signature, values: &[Value]) -> String {
    let carrier = format!("{root}::__private::carrier");
    let head = head(values, signature, |value| match &value.carrier {
        Some(number) => format!("{carrier}::Carrier<{}, {number}>", value.rust),
        None => value.rust.clone(),
    });
    let recast = |value: &Value, expression: &str| match value.carrier {
        Some(_) => format!("{carrier}::recast({expression})"),
        None => expression.to_owned(),
    };
    let (params, result) = values.split_at(signature.params.len());
    let arguments = Vec::from_iter(params.iter().map(|param| recast(param, &param.name)));
    let abi = if signature.convention == Convention::MsAbi { "win64" } else { "C" };
    format!(
        "unsafe extern \"{abi}-unwind\" {{ #[link_name = {symbol:?}] fn __original{head}; }} unsafe {{ {} }}",
        recast(&result[0], &format!("__original({})", arguments.join(", ")))
    )
}
