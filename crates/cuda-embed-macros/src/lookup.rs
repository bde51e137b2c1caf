//! Finds the kernel or variable that a declaration names, or says why there is not exactly one.

use cuda_embed_manifest::{Global, Kernel, Location};
use cuda_embed_names::{Distance, KernelPattern, closest, nearest, split_params};
use cuda_embed_syntax::Options;

use crate::cpp_names;
use crate::package::{Module, Package};

/// A kernel or variable. In a check-only build nothing is known of it, and `item` is `None`.
pub struct Found<'a, T> {
    pub module: &'a Module,
    pub index: usize,
    pub item: Option<&'a T>,
}

struct Candidate<'a, T> {
    module: &'a Module,
    index: usize,
    item: &'a T,
}

/// What lookup needs of a kernel or a variable.
pub trait Item {
    const KIND: &str;
    fn name(&self) -> &str;
    fn symbol(&self) -> &str;
    fn location(&self) -> Option<&Location>;
    /// As C++ declares it.
    fn declaration(&self) -> String;
    /// A `name` that tells it from its overloads.
    fn full_name(&self) -> String;

    /// ``kernel `step` (kernels/step.cu:12)``, and the declaration on the next line.
    fn cite(&self) -> String {
        format!("{} `{}`{}\n{}", Self::KIND, self.name(), at(self.location()), self.declaration())
    }
}

pub fn at(location: Option<&Location>) -> String {
    location.map_or_else(String::new, |Location { file, line }| format!(" ({file}:{line})"))
}

impl Item for Kernel {
    const KIND: &str = "kernel";

    fn name(&self) -> &str {
        Kernel::name(self)
    }

    fn symbol(&self) -> &str {
        &self.symbol
    }

    fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    fn declaration(&self) -> String {
        format!("__global__ void {}", self.signature())
    }

    fn full_name(&self) -> String {
        Kernel::full_name(self)
    }
}

impl Item for Global {
    const KIND: &str = "variable";

    fn name(&self) -> &str {
        &self.name
    }

    fn symbol(&self) -> &str {
        &self.symbol
    }

    fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    fn declaration(&self) -> String {
        let (element, lengths) = self.cpp.split_at(self.cpp.find('[').unwrap_or(self.cpp.len()));
        format!("{element} {}{lengths}", self.name)
    }

    fn full_name(&self) -> String {
        self.name.clone()
    }
}

/// Of a module's overloads, those are kept that `could_be` what was declared.
pub fn kernel<'a>(
    package: &'a Package,
    options: &Options,
    could_be: impl Fn(&Kernel) -> bool,
) -> syn::Result<Found<'a, Kernel>> {
    let modules = modules(package, options)?;
    let mut candidates = Vec::new();
    for &module in &modules {
        let found = kernels_named(module, &options.name).into_iter();
        candidates.extend(found.map(|(distance, index)| {
            (distance, Candidate { module, index, item: &module.interface.kernels[index] })
        }));
    }
    candidates.retain(|(_, candidate)| is_in_file(candidate.item, options));
    let mut candidates = closest(candidates);
    let in_one_module =
        candidates.windows(2).all(|pair| pair[0].module.name == pair[1].module.name);
    if in_one_module && candidates.iter().any(|candidate| could_be(candidate.item)) {
        candidates.retain(|candidate| could_be(candidate.item));
    }
    only(candidates, &modules, options, |module| &module.interface.kernels)
}

/// The indices of the kernels that `name` can mean, each with how loosely it does so.
pub fn kernels_named(module: &Module, name: &str) -> Vec<(Distance, usize)> {
    let (pattern, kernels) = (KernelPattern::new(name), &module.interface.kernels);
    let indices = match pattern.is_glob() {
        true => Vec::from_iter(0..kernels.len()),
        false => module.kernels_like(split_params(name).0).to_vec(),
    };
    indices.into_iter().filter_map(|at| Some((kernels[at].distance(&pattern)?, at))).collect()
}

pub fn global<'a>(package: &'a Package, options: &Options) -> syn::Result<Found<'a, Global>> {
    let modules = modules(package, options)?;
    let (pattern, mut candidates) = (KernelPattern::new(&options.name), Vec::new());
    for &module in &modules {
        for (index, item) in module.interface.globals.iter().enumerate() {
            let distance = pattern.distance(&item.symbol, &[&item.name], || None);
            // A Rust `static` is in capitals, whatever C++ calls it.
            let is_folded =
                cpp_names::folded(&options.name) == cpp_names::folded(cpp_names::word(&item.name));
            if distance.is_some() || is_folded {
                candidates
                    .push(((distance.is_none(), distance), Candidate { module, index, item }));
            }
        }
    }
    candidates.retain(|(_, candidate)| is_in_file(candidate.item, options));
    only(closest(candidates), &modules, options, |module| &module.interface.globals)
}

fn is_in_file(item: &impl Item, options: &Options) -> bool {
    let Some(wanted) = &options.file else { return true };
    let path = |text: &str| {
        std::path::PathBuf::from(text.trim().replace('\\', "/").trim_start_matches("./"))
    };
    item.location().is_some_and(|location| path(&location.file).ends_with(path(&wanted.value())))
}

pub fn modules<'a>(package: &'a Package, options: &Options) -> syn::Result<Vec<&'a Module>> {
    match &options.module {
        Some(name) => Ok(vec![package.module(name)?]),
        None => Ok(package.modules.iter().collect()),
    }
}

fn only<'a, T: Item>(
    candidates: Vec<Candidate<'a, T>>,
    modules: &[&'a Module],
    options: &Options,
    items: impl Fn(&Module) -> &[T],
) -> syn::Result<Found<'a, T>> {
    match candidates[..] {
        [Candidate { module, index, item }] => Ok(Found { module, index, item: Some(item) }),
        [] => {
            match modules.iter().find(|module| !module.is_described) {
                Some(module) => Ok(Found { module, index: 0, item: None }),
                None => Err(options
                    .error(unknown(options, modules.iter().flat_map(|module| items(module))))),
            }
        }
        _ => Err(options.error(ambiguous(&options.name, &candidates))),
    }
}

fn unknown<'a, T: Item + 'a>(options: &Options, items: impl Iterator<Item = &'a T>) -> String {
    let wanted = &options.name;
    let mut message = match &options.module {
        Some(module) => format!("module `{}` has no {} `{wanted}`", module.value(), T::KIND),
        None => format!("no module of this package has a {} `{wanted}`", T::KIND),
    };
    message.extend(options.file.as_ref().map(|file| format!(" in {}", file.value())));
    for (i, item) in nearest(wanted, items, T::name).into_iter().enumerate() {
        message += if i == 0 { "; the nearest are:" } else { "" };
        message += &format!("\n{}{}", item.full_name(), at(item.location()));
    }
    if T::KIND == Kernel::KIND && wanted.contains('<') {
        message += &format!(
            "\nto compile this instance, add `.instantiate({wanted:?})` to its module in build.rs"
        );
    }
    message
}

fn ambiguous<T: Item>(name: &str, candidates: &[Candidate<T>]) -> String {
    let mut message = format!("`{name}` names {} {}s; choose one with:", candidates.len(), T::KIND);
    for Candidate { module, item, .. } in candidates {
        let neighbours: Vec<_> =
            candidates.iter().filter(|other| other.module.name == module.name).collect();
        let mut cure = Vec::new();
        if neighbours.len() < candidates.len() {
            cure.push(format!("module = {:?}", module.name));
        }
        if neighbours.len() > 1 {
            let twins: Vec<_> = neighbours
                .iter()
                .filter(|other| other.item.full_name() == item.full_name())
                .collect();
            let file = |item: &T| item.location().map(|location| location.file.clone());
            let is_alone_there = twins.iter().filter(|it| file(it.item) == file(item)).count() == 1;
            cure.push(match file(item) {
                _ if twins.len() == 1 => format!("name = {:?}", item.full_name()),
                Some(file) if is_alone_there => format!("file = {file:?}"),
                _ => format!("name = {:?}", item.symbol()),
            });
        }
        message +=
            &format!("\n`{}` for {}{}", cure.join(", "), item.declaration(), at(item.location()));
    }
    message
}
