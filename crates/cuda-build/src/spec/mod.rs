//! What the user asked for: the builders, variables, flags and sources, checked and merged.
//! Nothing here needs a toolkit.

pub(crate) mod arch_list;
pub(crate) mod budgets;
pub(crate) mod builders;
pub(crate) mod data_model;
pub(crate) mod flags;
pub(crate) mod headers;
pub(crate) mod includes;
pub(crate) mod inline;
pub(crate) mod mirror;
mod patterns;
mod questions;
mod request;
pub(crate) mod selection;
pub(crate) mod simulation;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_embed_manifest::static_name;
use cuda_fatbin::{Arch, Gpu, Target};

use self::arch_list::ArchList;
use self::budgets::Budgets;
use self::builders::{Compression, Cudart, Library, Options};
use self::data_model::DataModel;
use self::flags::{Flags, ProductKind};
use self::headers::PinnedHeaders;
pub(crate) use self::questions::Question;
use self::request::Request;
pub(crate) use self::request::Requests;
use self::selection::Selection;
pub(crate) use self::sources::{Source, SourceKind};
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::package::Package;
use crate::base::watch::Watch;

/// A module or library with its options merged and its sources found. Paths are labels of the
/// package. The derived hash is in the cache's key, so a new field cannot be left out of it.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Spec {
    pub name: String,
    pub sources: Vec<Source>,
    pub instances: Vec<String>,
    pub questions: Vec<Question>,
    /// `None` is the default list.
    pub author_archs: Option<ArchList>,
    /// The environment's choice, if it applies to this product.
    pub chosen_archs: Option<ArchList>,
    /// The same, even if the product's own `.archs` overrules it.
    pub environment_archs: Option<ArchList>,
    pub min_arch: Option<Arch>,
    pub supports: Option<BTreeSet<Target>>,
    /// Only its types are read, and no device code is made.
    pub types_only: bool,
    pub includes: Vec<String>,
    pub headers: Vec<PinnedHeaders>,
    pub force_includes: Vec<String>,
    pub defines: BTreeMap<String, String>,
    pub flags: Flags,
    /// Its sources are device-linked by the build.
    pub linked: bool,
    /// It is left for the driver's linker.
    pub relocatable: bool,
    pub lto: bool,
    pub line_info: bool,
    pub device_debug: bool,
    pub selection: Selection,
    pub compression: Compression,
    pub host_compiler: Option<PathBuf>,
    pub budgets: Budgets,
    pub allows_host_launches: bool,
    pub data_model: DataModel,
    /// The GPU that the simulator plays, in a simulated build.
    pub simulated_gpu: Option<Gpu>,
    /// `None` for a module.
    pub library: Option<LibrarySpec>,
}

/// The settings that only a library has.
#[derive(Clone, Debug, Hash)]
pub(crate) struct LibrarySpec {
    pub host_flags: Vec<String>,
    pub links: Vec<String>,
    /// The labels of the static libraries among its files.
    pub archives: Vec<String>,
    pub shared_cudart: bool,
    pub versioned: bool,
}

impl Spec {
    pub fn noun(&self) -> &'static str {
        if self.library.is_some() { "library" } else { "module" }
    }

    /// What to call it in a message.
    pub fn title(&self) -> String {
        format!("{} `{}`", self.noun(), self.name)
    }

    /// The stem of its files. No two products share it, even where case is ignored.
    pub fn file_stem(&self) -> String {
        static_name(&self.name).to_ascii_lowercase()
    }

    /// The list that says which GPUs are wanted. `None` is the default.
    pub fn asked_archs(&self) -> Option<&ArchList> {
        self.chosen_archs.as_ref().or(self.author_archs.as_ref())
    }

    /// Whether `.min_arch` allows the target.
    pub fn is_new_enough(&self, target: Target) -> bool {
        self.min_arch.is_none_or(|oldest| target.arch().number() >= oldest.number())
    }

    /// Whether its sources become relocatable device code.
    pub fn is_separately_compiled(&self) -> bool {
        self.linked || self.relocatable
    }
}

pub(crate) fn resolve(build: &Requests, package: &Package, watch: &mut Watch) -> Result<Vec<Spec>> {
    let mut modules = build.modules.to_vec();
    for paths in build.per_file {
        modules.extend(sources::module_per_file(paths, &build.options.excludes, package, watch)?);
    }
    let libraries = build.libraries.iter().map(Request::Library);
    let requests = Vec::from_iter(modules.iter().map(Request::Module).chain(libraries));
    if requests.is_empty() {
        bail!(
            "the build has no modules; add one with `.module(Module::new(\"name\").file(..))`, or \
             a library with `.library`"
        );
    }
    let has_own_archs = |request: &Request| request.options().archs.is_some();
    let chosen =
        environment_archs(build.options.archs.is_some() || requests.iter().all(has_own_archs))?;
    let specs = requests.iter().map(|&request| {
        spec(request, build.options.with(request.options()), chosen.clone(), package, watch)
            .map_err(|error| error.within(format!("{} `{}`", request.noun(), request.name())))
    });
    let mut specs = specs.collect::<Result<Vec<_>>>()?;
    selection::apply_variables(&mut specs, package)?;
    Ok(specs)
}

/// `CUDA_COMPUTE_CAP` counts only if the build script leaves the targets open.
pub(crate) fn environment_archs(script_names_them: bool) -> Result<Option<ArchList>> {
    let (own, cudaforges) = ("CUDA_EMBED_ARCHS", "CUDA_COMPUTE_CAP");
    match env::text(own) {
        Some(list) => ArchList::parse(&list, own).map(Some),
        None if script_names_them => Ok(None),
        None => {
            env::text(cudaforges).map(|it| ArchList::of_compute_cap(&it, cudaforges)).transpose()
        }
    }
}

fn spec(
    request: Request,
    mut options: Options,
    environment_archs: Option<ArchList>,
    package: &Package,
    watch: &mut Watch,
) -> Result<Spec> {
    if !request.name().contains(|c: char| c.is_ascii_alphanumeric()) {
        bail!(
            "a {}'s name needs an ASCII letter or digit, since it names a Rust item",
            request.noun()
        );
    }
    let mut sources = sources::find(request, &options.excludes, package, watch)?;
    let product = if request.is_library() { ProductKind::Library } else { ProductKind::Module };
    let mut flags = flags::collect(&mut options, product, package)?;
    let library =
        request.library().map(|library| library_spec(library, &mut sources, &mut flags, package));
    let library = library.transpose()?;
    flags.files.iter().for_each(|file| watch.file(package, &package.label(file)));
    // Every field is named, so that a new option cannot be forgotten. `_` marks those used above.
    let Options {
        archs,
        min_arch,
        supports,
        excludes: _,
        includes,
        headers,
        force_includes,
        defines,
        questions,
        flags: _,
        arch_flags: _,
        std: _,
        fast_math: _,
        rdc,
        lto,
        line_info,
        device_debug,
        incremental,
        whole_files,
        compression,
        host_compiler,
        budgets,
        shared_budgets,
        allow_host_launches,
    } = options;
    let relocatable = request.module().is_some_and(|module| module.relocatable);
    if relocatable && (sources.len() > 1 || lto == Some(true)) {
        bail!(
            "a relocatable module has one source and no LTO. Make a module of each source, and \
             give them all to the `Linker`"
        );
    }
    let needs_link = if request.is_library() { lto == Some(true) } else { sources.len() > 1 };
    let linked = !relocatable && (needs_link || rdc == Some(true));
    let (lto, device_debug) = (linked && lto == Some(true), device_debug == Some(true));
    if lto && device_debug {
        bail!("nvcc cannot combine `.lto(true)` with `.device_debug(true)`; turn one off");
    }
    let label = |path: &Path| package.label(&sources::as_typed(path, package));
    let includes = Vec::from_iter(includes.iter().map(|dir| label(dir)));
    for dir in &includes {
        watch.tree(package, dir);
        self::includes::check_exists(package, dir)?;
    }
    Ok(Spec {
        name: request.name().to_owned(),
        sources,
        instances: request.module().map(|module| module.instances.clone()).unwrap_or_default(),
        questions: questions::checked(&questions)?,
        author_archs: archs.map(|list| ArchList::parse(&list, "`.archs`")).transpose()?,
        chosen_archs: environment_archs.clone().filter(|_| request.options().archs.is_none()),
        environment_archs,
        supports: supports.map(|it| arch_list::parse_targets(&it, "`.supports`")).transpose()?,
        types_only: false,
        min_arch: min_arch.map(|arch| arch_list::parse_arch(&arch, "`.min_arch`")).transpose()?,
        includes,
        headers: PinnedHeaders::all(&headers, package)?,
        force_includes: force_includes.iter().map(|header| label(header)).collect(),
        defines: defines.into_iter().map(checked_define).collect::<Result<_>>()?,
        flags,
        linked,
        relocatable,
        lto,
        line_info: line_info == Some(true),
        device_debug,
        selection: Selection {
            only: request.only().cloned(),
            chosen: None,
            incremental: incremental == Some(true),
            whole_files: whole_files == Some(true),
        },
        compression: compression.unwrap_or_default(),
        host_compiler,
        budgets: Budgets::new(&shared_budgets, &budgets)?,
        allows_host_launches: allow_host_launches == Some(true),
        data_model: DataModel::of_target(),
        simulated_gpu: simulation::simulated_gpu(package)?,
        library,
    })
}

fn library_spec(
    library: &Library,
    sources: &mut Vec<Source>,
    flags: &mut Flags,
    package: &Package,
) -> Result<LibrarySpec> {
    let archives = sources::take_archives(sources)?;
    if let Some(language) = &flags.language {
        sources.iter_mut().for_each(|source| source.kind = language.clone());
    }
    let named = library.links.iter().map(|name| name.trim().trim_start_matches("-l").to_owned());
    let shared_cudart = library.cudart.map(|cudart| cudart == Cudart::Shared);
    Ok(LibrarySpec {
        archives,
        host_flags: flags.for_host(&library.host_flags, package)?,
        links: named.chain(flags.link.libraries.iter().cloned()).collect(),
        shared_cudart: shared_cudart.or(flags.link.shared_cudart).unwrap_or(false),
        versioned: library.versioned,
    })
}

fn checked_define((name, value): (String, String)) -> Result<(String, String)> {
    let name: &str = name.trim();
    let identifier: &str = name.split_once('(').map_or(name, |(identifier, _)| identifier);
    if !identifier.starts_with(|c: char| c.is_alphabetic() || c == '_')
        || !identifier.chars().all(|c| c.is_alphanumeric() || c == '_')
    {
        bail!("{name:?} is not a macro's name; write `.define(\"NAME\", \"value\")`");
    }
    if value.trim().contains(['\n', '\r', '\0']) {
        bail!("the value of {name} has a line break; put it in a header and `.force_include` that");
    }
    Ok((name.to_owned(), value.trim().to_owned()))
}
