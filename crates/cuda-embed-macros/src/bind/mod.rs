//! `bind!`: a launcher for every kernel of a module, and the types that they take.

mod idents;
mod records;

use std::collections::HashSet;
use std::collections::btree_map::{BTreeMap, Entry};

use cuda_embed_manifest::{Kernel, Type};
use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, LitStr, Token};

use crate::cpp_names;
use crate::lookup::{self, Item, at};
use crate::package::{Module, Package};
use records::Records;

struct Input {
    module: LitStr,
    except: Vec<LitStr>,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        syn::custom_keyword!(except);

        let (module, mut except) = (input.parse()?, Vec::new());
        if input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            input.parse::<except>()?;
            input.parse::<Token![=]>()?;
            let list;
            syn::bracketed!(list in input);
            except.extend(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?);
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(Self { module, except })
    }
}

/// A C++ namespace as a Rust module.
#[derive(Default)]
struct Scope {
    /// Indices by Rust name.
    kernels: BTreeMap<String, usize>,
    inner: BTreeMap<String, Scope>,
}

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let input: Input = syn::parse2(input).map_err(|error| {
        Error::new(
            error.span(),
            "write `bind!(\"math\")`, or `bind!(\"math\", except = [\"kernel\"])`",
        )
    })?;
    let package = Package::current(input.module.span())?;
    let module = package.module(&input.module)?;
    let error = |message: String| Error::new(input.module.span(), message);
    if !module.is_described {
        return Err(error(format!(
            "`bind!` needs the kernels' types, and this check-only build compiled nothing of module `{}`\n\
             give the build a prebuilt folder (`Build::prebuilt`, filled by `cargo cuda-embed prebuild`), \
             or declare the kernels with `#[cuda_kernel]`",
            module.name
        )));
    }

    let root = scopes(module, &input)?;
    let mut records = Records::new(module, root.inner.keys().cloned().collect());
    let launchers = write_scope(&root, 0, module, &mut records);
    let (definitions, features) = records.finish();
    let enabled = [("f16", cfg!(feature = "f16")), ("f8", cfg!(feature = "f8"))];
    let missing: Vec<_> =
        features.into_iter().filter(|&feature| !enabled.contains(&(feature, true))).collect();
    if !missing.is_empty() {
        return Err(error(format!(
            "module `{}` has kernels that take half-precision or 8-bit floats: add `features = {missing:?}` to \
             cuda-embed-runtime in Cargo.toml",
            module.name
        )));
    }
    crate::tokens(&format!("{}\n{definitions}\n{launchers}", package.same_manifest_check()))
}

/// Gives every kernel its Rust path.
fn scopes(module: &Module, input: &Input) -> syn::Result<Scope> {
    let (mut errors, mut left_out) = (Vec::new(), HashSet::new());
    for name in &input.except {
        let named = lookup::kernels_named(module, &name.value());
        if named.is_empty() {
            let message = format!("module `{}` has no kernel `{}`", module.name, name.value());
            errors.push(Error::new(name.span(), message));
        }
        let nearest = named.iter().map(|(distance, _)| *distance).min();
        left_out.extend(named.iter().filter(|(d, _)| Some(*d) == nearest).map(|(_, index)| *index));
    }

    let (mut root, kernels) = (Scope::default(), &module.interface.kernels);
    for (index, kernel) in kernels.iter().enumerate().filter(|(index, _)| !left_out.contains(index))
    {
        let (path, arguments) = cpp_names::split(kernel.name());
        let mut namespaces: Vec<_> = path.split("::").collect();
        let name = idents::legal(
            &(namespaces.pop().unwrap_or(path).to_owned() + &cpp_names::suffix(arguments)),
        );
        let scope = namespaces
            .iter()
            .fold(&mut root, |scope, name| scope.inner.entry(idents::legal(name)).or_default());
        match scope.kernels.entry(name) {
            Entry::Vacant(slot) => _ = slot.insert(index),
            Entry::Occupied(slot) => {
                errors.push(Error::new(
                    input.module.span(),
                    clash(slot.key(), &kernels[*slot.get()], kernel),
                ));
            }
        }
    }
    crate::combined(errors)?;
    Ok(root)
}

fn clash(name: &str, first: &Kernel, second: &Kernel) -> String {
    let line = |kernel: &Kernel| format!("{}{}", kernel.declaration(), at(kernel.location()));
    let cure = if first.full_name() == second.full_name() {
        second.symbol.clone()
    } else {
        second.full_name()
    };
    format!(
        "two kernels would both be `{name}` in Rust:\n{}\n{}\n\
         leave one out with `except = [{cure:?}]`, and declare it with `#[cuda_kernel(name = {cure:?})]`",
        line(first),
        line(second),
    )
}

fn write_scope(scope: &Scope, depth: usize, module: &Module, records: &mut Records) -> String {
    let mut code = String::new();
    for (name, &index) in &scope.kernels {
        code += &launcher(name, index, depth, module, records);
    }
    for (name, inner) in &scope.inner {
        let doc = format!("The kernels of the C++ namespace `{}`.", name.trim_start_matches("r#"));
        code += &format!(
            "#[doc = {doc:?}] pub mod {name} {{ {} }}\n",
            write_scope(inner, depth + 1, module, records)
        );
    }
    code
}

/// The types come from the manifest, so unlike `#[cuda_kernel]` it has nothing to check.
fn launcher(
    name: &str,
    index: usize,
    depth: usize,
    module: &Module,
    records: &mut Records,
) -> String {
    const RUNTIME: &str = "::cuda_embed_runtime";

    let kernel = &module.interface.kernels[index];
    let mut taken = HashSet::from(["stream", "launch"].map(str::to_owned));
    let (mut generics, mut params, mut args) = (String::new(), String::new(), String::new());
    for (position, param) in kernel.params.iter().enumerate() {
        let name = if param.name.is_empty() {
            format!("arg{position}")
        } else {
            idents::snake_case(&param.name)
        };
        // An enum's twin is a tuple struct, which a parameter may not shadow.
        let is_a_type = module.interface.records.contains_key(&name);
        let name = idents::unique(&if is_a_type { name + "_" } else { name }, &mut taken);
        let Type::Pointer { to, writable } = &param.ty else {
            params += &format!(", {name}: {}", records.rust_type(&param.ty, depth));
            args += &format!("{RUNTIME}::__private::Arg::value(&{name}),");
            continue;
        };
        let element = if **to == Type::Void {
            generics += &format!("Element{position},");
            format!("Element{position}")
        } else {
            records.rust_type(to, depth)
        };
        let (reference, buffer, arg) =
            if *writable { ("&mut", "BufferMut", "unique") } else { ("&", "Buffer", "shared") };
        params += &format!(", {name}: {reference} impl {RUNTIME}::{buffer}<{element}>");
        args += &format!("{RUNTIME}::__private::Arg::{arg}({name}),");
    }
    let doc = format!(
        "Launches `{}`.\n\n# Safety\n\nWith this grid and these arguments, the kernel must stay within its \
         buffers and be free of data races.",
        kernel.signature()
    );
    format!(
        "#[doc = {doc:?}]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn {name}<{generics}>(
            stream: &{RUNTIME}::cudarc::driver::CudaStream, launch: {RUNTIME}::Launch{params}
        ) -> ::core::result::Result<(), {RUNTIME}::Error> {{
            unsafe {{ {RUNTIME}::__private::launch(&{module}, {index}, stream, launch, [{args}]) }}
        }}\n",
        module = module.path(),
    )
}
