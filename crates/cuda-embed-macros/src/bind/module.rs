//! The launchers, variables, constants and types of a module.

use std::collections::{BTreeSet, HashSet};

use cuda_embed_manifest::{Global, Kernel};
use cuda_embed_names::{closest, suggestion};
use proc_macro2::TokenStream;
use syn::Error;

use super::input::{Glob, Input};
use super::launcher::{self, Launchers};
use super::records::{Records, Side};
use super::scope::Scope;
use super::{constants, idents};
use crate::package::{Module, Package};
use crate::{cpp_names, lookup};

pub fn bind(package: &Package, module: &Module, input: &Input) -> syn::Result<TokenStream> {
    if !module.is_described {
        return Err(input.error(format!(
            "`bind!` needs the kernels' types, and this build compiled nothing of module `{0}`\n\
             publish them with `cargo cuda-embed prebuild --types-only`, or put this under `#[cfg(cuda_has = {0:?})]`",
            module.name
        )));
    }
    let interface = &module.interface;
    let Chosen { kernels, variables } = Chosen::by(input, module)?;
    launcher::expect_read_only(input, kernels.iter().flat_map(|&i| &interface.kernels[i].params))?;
    let mut root = Scope::of_kernels(module, &kernels).map_err(|clashes| {
        let errors = clashes.into_iter().map(|clash| input.error(clash));
        crate::combined(errors).expect_err("there is a clash")
    })?;

    let mut records = Records::new(Side::Device(module), interface, root.inner_names());
    let mut code = records.use_given(input)?;
    let mut items = package.same_manifest_check() + &constants::exports(interface, &mut records);
    items += &constants::all(interface, &mut records);
    root.write_launchers(0, &mut Launchers { module, input, records: &mut records });
    items += &records.definitions();
    records.expect_features(input, &format!("module `{}` has kernels", module.name))?;

    // The variables come in through a glob import, which gives way to any item of the same name
    // that the user declared beside `bind!`.
    let mut extra = Scope::default();
    for &index in &variables {
        let global = &interface.globals[index];
        let (path, _) = cpp_names::split(&global.name);
        let namespaces: Vec<_> = path.split("::").collect();
        let namespaces = &namespaces[..namespaces.len() - 1];
        if records.has_features_for(&global.ty) {
            let is_shared = namespaces.first().is_some_and(|outer| root.has_inner(outer));
            let scope = if is_shared { &mut root } else { &mut extra }.inner_mut(namespaces);
            let name = scope.claim(&variable_name(global, &interface.globals));
            records.now_used_by(&global.name);
            scope.add(&variable(
                &name,
                module,
                index,
                records.rust_type(&global.ty, namespaces.len()),
            ));
        }
    }
    items += &root.code();
    if !variables.is_empty() {
        let (hidden, definitions) =
            (format!("__variables_{}", records.unique_id()), records.definitions());
        items += &format!(
            "#[allow(unused_imports, dead_code)] mod {hidden} {{ use super::*; {definitions} {} }}
            #[allow(unused_imports)] pub use {hidden}::*;",
            extra.code()
        );
    }
    code.extend(super::copy::kept_tokens(input, &items)?);
    Ok(code)
}

/// The indices of what `only` and `except` leave.
#[derive(Default)]
struct Chosen {
    kernels: BTreeSet<usize>,
    variables: BTreeSet<usize>,
}

impl Chosen {
    fn by(input: &Input, module: &Module) -> syn::Result<Self> {
        let mut errors = Vec::new();
        let mut listed = |globs: &[Glob]| {
            let mut all = Self::default();
            for glob in globs {
                let Self { kernels, variables } = Self::matching(glob, module);
                if kernels.is_empty() && variables.is_empty() {
                    let hint =
                        suggestion(&glob.text, module.interface.kernels.iter().map(Kernel::name));
                    let message =
                        format!("module `{}` has no kernel `{}`{hint}", module.name, glob.text);
                    errors.push(Error::new(glob.span, message));
                }
                all.kernels.extend(kernels);
                all.variables.extend(variables);
            }
            all
        };
        let everything = || Self {
            kernels: (0..module.interface.kernels.len()).collect(),
            variables: (0..module.interface.globals.len()).collect(),
        };
        let kept = input.only.as_deref().map_or_else(everything, &mut listed);
        let dropped = listed(&input.except);
        crate::combined(errors)?;
        Ok(Self {
            kernels: &kept.kernels - &dropped.kernels,
            variables: &kept.variables - &dropped.variables,
        })
    }

    fn matching(glob: &Glob, module: &Module) -> Self {
        let mut kernels = BTreeSet::from_iter(closest(lookup::kernels_named(module, &glob.text)));
        if glob.has_wildcard() {
            let all = module.interface.kernels.iter().enumerate();
            kernels.extend(all.filter(|it| it.1.matches(&glob.pattern)).map(|(index, _)| index));
        }
        let globals = module.interface.globals.iter().enumerate();
        let variables =
            globals.filter(|(_, global)| glob.matches(&global.name)).map(|(index, _)| index);
        Self { kernels, variables: variables.collect() }
    }
}

/// `COEFFS`, or `COEFFS_FIRST` if a file other than `first.cu` has a `static` of that name too.
fn variable_name(global: &Global, all: &[Global]) -> String {
    let (word, arguments) = (cpp_names::word(&global.name), cpp_names::split(&global.name).1);
    let mut name = idents::snake_case(word) + &cpp_names::suffix(arguments);
    let twins: HashSet<_> =
        all.iter().filter(|it| it.name == global.name).map(|it| &it.symbol).collect();
    if let Some(location) = global.location.as_ref().filter(|_| twins.len() > 1) {
        let file = std::path::Path::new(&location.file).file_stem().unwrap_or_default();
        name += &format!("_{}", file.display());
    }
    name.to_uppercase()
}

fn variable(name: &str, module: &Module, index: usize, ty: String) -> String {
    let global = &module.interface.globals[index];
    let doc = format!("The device variable `{}`.", lookup::Item::declaration(global));
    format!(
        "#[doc = {doc:?}] #[allow(dead_code)]
        pub static {name}: ::cuda_embed_runtime::Global<{ty}> =
            ::cuda_embed_runtime::__private::global(&{}, {index});\n",
        module.path()
    )
}
