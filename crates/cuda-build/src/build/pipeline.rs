//! One `compile` call: gets each product from its origin, and publishes them all.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;

use cuda_embed_manifest::{Code, HostInterface, Interface, Library, Module};
use cuda_fatbin::Target;

use super::budgets::{Measured, described_kernels};
use super::offer::Shelf;
use super::origins::{self, Absence, Origin, Types};
use super::partial::{self, Candidates};
use super::{Build, Built, fetching, prebuilding};
use crate::base::error::{Cannot, Error, Result};
use crate::base::package::Package;
use crate::base::warnings::warn;
use crate::base::watch::Watch;
use crate::base::{env, warnings};
use crate::exec::{Store, on_own_stack};
use crate::kernels::choosing::kernels_named;
use crate::library::linkage::NeededLibrary;
use crate::library::symbols::versions;
use crate::module::{CompiledModule, targets_of};
use crate::output::archive::{self, Archive};
use crate::output::prebuilt::Folder;
use crate::output::prebuilt::supply::Supply;
use crate::output::{self, manifest, presence, reruns, sources, stubs, timings};
use crate::product::matching::unserved_gpus;
use crate::spec::mirror::{self, Place};
use crate::spec::{self, Spec};
use crate::toolkit::find;

/// A draft is for the code that the user is editing, so a downloaded dependency is spared.
pub(super) fn is_draft() -> Result<bool> {
    Ok(!Package::from_cargo()?.is_downloaded() && env::switch("CUDA_EMBED_DRAFT")?)
}

pub(super) struct Pipeline<'a> {
    pub package: &'a Package,
    /// `CUDA_EMBED_KEEP`.
    pub keep: Option<PathBuf>,
    pub is_optional: bool,
    pub watch: &'a mut Watch,
    pub built: Built,
    pub measured: Measured,
}

/// A product's code and types, whether compiled or prebuilt.
pub(super) enum Contents {
    Module(CompiledModule),
    Library(Box<Archive>),
}

pub(super) enum Outcome {
    Present(Contents),
    /// With the types of a module or of a library, if they are known.
    Absent(Absence, Option<Interface>, Option<HostInterface>),
}

impl Outcome {
    /// `contents` were compiled only for their types.
    pub fn absent(absence: Absence, contents: Contents) -> Self {
        match contents {
            Contents::Module(module) => Self::Absent(absence, Some(module.interface), None),
            Contents::Library(library) => {
                Self::Absent(absence, None, Some(library.compiled.interface))
            }
        }
    }

    /// The kernels of a library that was compiled.
    fn candidates(&self) -> Option<Candidates> {
        let Self::Present(Contents::Library(library)) = self else { return None };
        let Archive { spec, compiled, host, .. } = &**library;
        host.is_some().then(|| Candidates {
            product: spec.name.clone(),
            kernels: kernels_named(&compiled.kernels),
            is_partial: !spec.is_separately_compiled() && !spec.device_debug,
        })
    }

    fn targets(&self) -> BTreeSet<Target> {
        match self {
            Self::Present(Contents::Module(module)) => targets_of(&module.fatbin),
            Self::Present(Contents::Library(library)) => library.targets.clone(),
            Self::Absent(absence, ..) => absence.awaited.clone(),
        }
    }
}

impl Pipeline<'_> {
    pub fn run(build: &Build, package: &Package, watch: &mut Watch) -> Result<Built> {
        on_own_stack(|| Self::run_phases(build, package, watch))
    }

    fn run_phases(build: &Build, package: &Package, watch: &mut Watch) -> Result<Built> {
        // An earlier call that failed may have left some.
        warnings::take();
        let store = Store::from_env(&package.dir)?;
        let keep = env::path("CUDA_EMBED_KEEP").map(|dir| package.dir.join(dir));
        keep.as_deref().into_iter().chain(store.dir()).for_each(|dir| watch.never(dir));
        let specs = spec::resolve(&build.requests(), package, watch)?;
        manifest::check_names(&specs)?;
        fs::create_dir_all(package.work_dir()).cannot("create", &package.work_dir())?;
        timings::begin(package);
        sources::publish(package, &specs)?;
        let shelf = open_shelf(build, package, store)?;
        let (built, measured, is_optional) = (Built::default(), Measured::new(), build.is_optional);
        let mut pipeline = Pipeline { package, keep, is_optional, watch, built, measured };

        let outcomes = match prebuilding::Request::of(package)?.zip(shelf.as_ref()) {
            Some((request, shelf)) => {
                prebuilding::prebuild(&mut pipeline, shelf, &specs, &request)?
            }
            None => make_all(&mut pipeline, shelf.as_ref(), &specs)?,
        };
        announce_code(&mut pipeline.built, &specs, &outcomes);
        let libraries = link_libraries(&mut pipeline, &specs, &outcomes)?;
        let candidates = outcomes.iter().filter_map(Outcome::candidates).collect();
        let modules = write_modules(package, &specs, outcomes)?;
        partial::report(package, &specs, &modules, candidates)?;
        let described = described_kernels(&specs, modules.iter().flat_map(|it| &it.interface));
        manifest::publish(package, modules, libraries)?;
        // After the manifest, so that `cargo cuda-embed kernels` can show what is over a budget.
        pipeline.check_budgets(&specs, &described, is_draft()?)?;
        let Pipeline { watch, built, .. } = pipeline;
        output::print_warnings();
        reruns::tell_cargo(watch, package);
        Ok(built)
    }

    pub fn find_nvcc(&mut self) -> Result<find::Nvcc> {
        find::search_and_watch(self.package, self.watch)
    }
}

fn open_shelf<'a>(build: &Build, package: &'a Package, store: Store) -> Result<Option<Shelf<'a>>> {
    let Some(dir) = &build.prebuilt else {
        let lacks_folder = "`.prebuilt_url` needs the folder with the packs' hashes; add `.prebuilt(\"prebuilt\")`";
        return build.prebuilt_url.as_ref().map_or(Ok(None), |_| Err(Error::new(lacks_folder)));
    };
    let place = Place::of_packs(build.prebuilt_url.as_deref(), package)?;
    Ok(Some(Shelf::new(
        Folder { dir: package.dir.join(dir), package },
        Supply { package, place, store },
    )))
}

/// Downloads come first, since they fail sooner than a compile ends.
fn make_all(
    pipeline: &mut Pipeline,
    shelf: Option<&Shelf>,
    specs: &[Spec],
) -> Result<Vec<Outcome>> {
    let (fetch_dir, mut origins) = (mirror::fetch_dir(), Vec::new());
    for spec in specs {
        origins.push(match &fetch_dir {
            Some(dir) => fetching::fetch(pipeline, shelf, spec, dir)?,
            None => origins::decide(pipeline, shelf, spec)?,
        });
    }
    let (mut missing, mut seen, mut to_compile) = (Vec::new(), HashSet::new(), Vec::new());
    for (spec, origin) in specs.iter().zip(&origins) {
        match origin {
            Origin::Prebuilt(offer) => {
                missing.extend(offer.missing_packs().iter().filter(|it| seen.insert(&it.hash)))
            }
            Origin::Sources => to_compile.push(spec.clone()),
            Origin::Absent(_, Types::Sources) => {
                to_compile.push(Spec { types_only: true, ..spec.clone() })
            }
            Origin::Absent(..) => {}
        }
    }
    let downloaded =
        shelf.map(|it| it.supply.download(&missing, &it.cargo)).transpose()?.unwrap_or_default();
    let mut compiled = pipeline.compile(&Vec::from_iter(&to_compile), false)?.into_iter();
    let mut next = || compiled.next().ok_or_else(|| Error::bug("a product was not compiled"));
    let mut outcomes = Vec::new();
    for (spec, origin) in specs.iter().zip(origins) {
        outcomes.push(match (origin, shelf) {
            (Origin::Prebuilt(offer), Some(shelf)) => {
                timings::add_prebuilt(pipeline.package, spec);
                Outcome::Present(
                    shelf
                        .unpack(spec, *offer, &downloaded)
                        .map_err(|it| it.within(spec.title()))?,
                )
            }
            (Origin::Absent(absence, Types::Unknown), _) => Outcome::Absent(absence, None, None),
            (Origin::Absent(absence, Types::Stored(it)), _) => {
                Outcome::Absent(absence, it.interface, it.host_interface)
            }
            (origin, _) => match (origin, next()?) {
                (Origin::Absent(absence, _), Ok(it)) => Outcome::absent(absence, it.contents),
                (_, Ok(it)) => Outcome::Present(it.contents),
                (Origin::Absent(absence, _), Err(_)) => Outcome::Absent(absence, None, None),
                (_, Err(cause)) => {
                    warn(format!("{} is left out: {cause}", spec.title()));
                    let found = shelf.and_then(|it| it.folder.find(spec, pipeline.watch).ok());
                    let record = found.map(|it| it.record).unwrap_or_default();
                    Outcome::Absent(
                        Absence::left_out(cause),
                        record.interface,
                        record.host_interface,
                    )
                }
            },
        });
    }
    Ok(outcomes)
}

/// Tells the script and the crate's Rust what has code, and the user which GPUs lack it.
fn announce_code(built: &mut Built, specs: &[Spec], outcomes: &[Outcome]) {
    for (spec, outcome) in specs.iter().zip(outcomes) {
        let targets = outcome.targets();
        presence::publish(spec, &targets);
        if !targets.is_empty() {
            unserved_gpus(spec, &targets).into_iter().for_each(warn);
            built.with_code.push(spec.name.clone());
        }
        built.targets.extend(targets);
    }
}

fn link_libraries(
    pipeline: &mut Pipeline,
    specs: &[Spec],
    outcomes: &[Outcome],
) -> Result<Vec<Library>> {
    let package = pipeline.package;
    let archives = Vec::from_iter(outcomes.iter().filter_map(|outcome| match outcome {
        Outcome::Present(Contents::Library(archive)) => Some(&**archive),
        _ => None,
    }));
    for file in archives.iter().flat_map(|it| &it.needs).filter_map(NeededLibrary::file) {
        pipeline.watch.system_file(package, &package.label(file));
    }
    archive::link_all(&archives, package)?;
    let functions = archives.iter().flat_map(|it| &it.compiled.interface.functions);
    let defined = HashSet::from_iter(functions.map(|function| &*function.symbol));
    let mut libraries = Vec::new();
    for (spec, outcome) in specs.iter().zip(outcomes).filter(|(spec, _)| spec.library.is_some()) {
        let (interface, stub) = match outcome {
            Outcome::Present(Contents::Library(archive)) => {
                (Some(archive.compiled.interface.clone()), None)
            }
            Outcome::Present(Contents::Module(_)) => continue,
            Outcome::Absent(absence, _, types) => {
                stubs::link(spec, types.as_ref(), &absence.cause, &defined, package)?;
                (types.clone(), Some(stubs::general_stub(spec, package)))
            }
        };
        let is_check_only = matches!(outcome, Outcome::Absent(it, ..) if it.is_check_only);
        let symbol_suffix = versions::suffix(spec, package);
        libraries.push(Library {
            name: spec.name.clone(),
            interface,
            symbol_suffix,
            stub,
            is_check_only,
        });
    }
    Ok(libraries)
}

fn write_modules(package: &Package, specs: &[Spec], outcomes: Vec<Outcome>) -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    for (spec, outcome) in specs.iter().zip(outcomes).filter(|(spec, _)| spec.library.is_none()) {
        let (code, interface) = match outcome {
            Outcome::Present(Contents::Module(CompiledModule { fatbin, places, interface })) => {
                let code = match places {
                    Some(places) => manifest::shards(package, spec, &fatbin, &places)?,
                    None => manifest::fatbin(package, spec, &fatbin)?,
                };
                (code, Some(interface))
            }
            Outcome::Present(Contents::Library(_)) => continue,
            Outcome::Absent(Absence { cause, is_check_only, .. }, types, _) => {
                (Code::Absent { cause, is_check_only }, types)
            }
        };
        modules.push(manifest::module(spec, code, interface));
    }
    Ok(modules)
}
