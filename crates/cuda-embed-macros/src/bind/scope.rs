//! C++ namespaces as Rust modules, and the names of the launchers in them.

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{BTreeSet, HashSet};

use cuda_embed_manifest::Kernel;

use super::launcher::Launchers;
use super::{idents, short_names};
use crate::cpp_names;
use crate::lookup::{Item, at};
use crate::package::Module;

#[derive(Default)]
pub struct Scope {
    /// By the Rust name that spells out every template argument.
    kernels: BTreeMap<String, Launcher>,
    inner: BTreeMap<String, Scope>,
    /// The namespaces whose contents are here, though C++ has them one level down.
    versions: BTreeSet<String>,
    /// The names of the variables.
    taken: HashSet<String>,
    code: String,
}

struct Launcher {
    index: usize,
    short: Option<short_names::Short>,
}

impl Scope {
    /// Gives each kernel its Rust path, or says which kernels would share one.
    pub fn of_kernels(module: &Module, indices: &BTreeSet<usize>) -> Result<Self, Vec<String>> {
        let (mut root, mut clashes, kernels) =
            (Self::default(), Vec::new(), &module.interface.kernels);
        for &index in indices {
            let kernel = &kernels[index];
            let (path, arguments) = cpp_names::split(kernel.name());
            let mut namespaces: Vec<_> = path.split("::").collect();
            let word = namespaces.pop().unwrap_or(path);
            let name = idents::legal(&(word.to_owned() + &cpp_names::suffix(arguments)));
            let short = short_names::of(&name, word, arguments);
            match root.inner_mut(&namespaces).kernels.entry(name) {
                Entry::Vacant(slot) => _ = slot.insert(Launcher { index, short }),
                Entry::Occupied(slot) => {
                    clashes.push(clash(slot.key(), &kernels[slot.get().index], kernel));
                }
            }
        }
        if clashes.is_empty() { Ok(root) } else { Err(clashes) }
    }

    pub fn inner_mut(&mut self, namespaces: &[&str]) -> &mut Self {
        namespaces.iter().fold(self, |scope, &name| {
            if short_names::is_version(name) {
                scope.versions.insert(idents::legal(name));
                return scope;
            }
            scope.inner.entry(idents::legal(name)).or_default()
        })
    }

    pub fn has_inner(&self, namespace: &str) -> bool {
        self.inner.contains_key(&idents::legal(namespace))
    }

    pub fn inner_names(&self) -> HashSet<String> {
        self.inner.keys().cloned().collect()
    }

    /// A name like `wanted` that no launcher or variable here has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let wanted = if self.kernels.contains_key(wanted) { &format!("{wanted}_") } else { wanted };
        idents::unique(wanted, &mut self.taken)
    }

    pub fn add(&mut self, item: &str) {
        self.code += item;
    }

    pub fn write_launchers(&mut self, depth: usize, launchers: &mut Launchers) {
        let stems: Vec<_> =
            self.kernels.values().flat_map(|it| &it.short).map(|it| &it.stem).collect();
        for (long, Launcher { index, short }) in &self.kernels {
            let Some(short_names::Short { stem, stable }) = short else {
                self.code += &launchers.write(long, long, *index, depth);
                continue;
            };
            let is_alone = stems.iter().filter(|it| **it == stem).count() == 1
                && !self.kernels.contains_key(stem);
            self.code +=
                &launchers.write(stable, if is_alone { stem } else { stable }, *index, depth);
            self.code += &short_names::alias(stable, long, true);
            if is_alone {
                self.code += &short_names::alias(stable, stem, false);
            }
        }
        self.inner.values_mut().for_each(|inner| inner.write_launchers(depth + 1, launchers));
    }

    pub fn code(&self) -> String {
        let mut code = self.code.clone();
        for (name, inner) in &self.inner {
            let doc = format!("The C++ namespace `{}`.", name.trim_start_matches("r#"));
            code += &format!("#[doc = {doc:?}] pub mod {name} {{ {} }}\n", inner.code());
        }
        // Programs written against the first release name these.
        for version in &self.versions {
            code += &format!(
                "#[doc(hidden)] #[allow(unused_imports)] pub mod {version} {{ pub use super::*; }}\n"
            );
        }
        code
    }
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
