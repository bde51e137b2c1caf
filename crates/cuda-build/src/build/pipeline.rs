//! One `compile` call: decides where each module comes from, and publishes them all.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::{Code, Library, Module};

use super::budgets::{Measured, described_kernels};
use super::{Build, Built, partial};
use crate::base::error::{Cannot, Error, ErrorKind, Result, bail};
use crate::base::package::Package;
use crate::base::warnings::warn;
use crate::base::watch::Watch;
use crate::base::{env, warnings};
use crate::exec::{Store, on_own_stack};
use crate::module::{CompiledModule, compile_module, targets_of};
use crate::output::prebuilt::{Folder, Prebuilt, WRITE_VARIABLE};
use crate::output::{self, manifest, reruns, sources, timings};
use crate::product::{Log, Product, Session};
use crate::sources::freshness::record::recorded_or;
use crate::spec::{self, Spec};
use crate::toolkit::find;

/// A draft is for the code that the user is editing, so a downloaded dependency is spared.
fn is_draft() -> Result<bool> {
    Ok(!Package::from_cargo()?.is_downloaded() && env::switch("CUDA_EMBED_DRAFT")?)
}

fn check_only_variable() -> Result<Option<&'static str>> {
    let docs_rs = env::text("DOCS_RS").filter(|value| env::truth(value) != Some(false));
    let own: bool = env::switch("CUDA_EMBED_CHECK_ONLY")?;
    Ok(own.then_some("CUDA_EMBED_CHECK_ONLY").or(docs_rs.map(|_| "DOCS_RS")))
}

/// The variable also reaches the package's dependencies, whose folders are not ours to write.
fn is_prebuilding(package: &Package) -> bool {
    let real = |dir: &Path| dir.canonicalize().ok();
    env::text(WRITE_VARIABLE).is_some_and(|value| {
        // After the last colon stands a number that makes Cargo run the script every time.
        value.rsplit_once(':').is_some_and(|(dir, _)| real(Path::new(dir)) == real(&package.dir))
    })
}

pub(super) struct Pipeline<'a> {
    pub package: &'a Package,
    /// `CUDA_EMBED_KEEP`.
    pub keep: Option<PathBuf>,
    pub watch: &'a mut Watch,

    pub built: Built,
    /// These join the first compile of modules, so that the two share the machine's cores.
    pub waiting_libraries: Vec<Spec>,
    pub libraries: Vec<Library>,
    /// The kernels of the libraries that were compiled.
    pub candidates: Vec<partial::Candidates>,
    pub measured: Measured,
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
        let all_specs = spec::resolve(&build.requests(), package, watch)?;
        manifest::check_names(&all_specs)?;
        fs::create_dir_all(package.work_dir()).cannot("create", &package.work_dir())?;
        timings::begin(package);
        sources::publish(package, &all_specs)?;
        let folder =
            build.prebuilt.as_ref().map(|dir| Folder { dir: package.dir.join(dir), package });
        let built = Built { nvcc: None, library_dirs: Vec::new(), targets: BTreeSet::new() };
        let (libraries, specs): (Vec<_>, Vec<_>) =
            all_specs.iter().cloned().partition(|spec| spec.library.is_some());
        let mut pipeline = Pipeline {
            package,
            keep,
            watch,

            built,
            waiting_libraries: libraries,
            libraries: Vec::new(),
            candidates: Vec::new(),
            measured: Measured::new(),
        };

        let is_simulated = spec::simulation::simulated_gpu(package)?.is_some();
        let modules = match (check_only_variable()?, folder) {
            _ if is_simulated && is_prebuilding(package) => {
                bail!("a simulated build must not be shipped; run `prebuild` outside of `sim`")
            }
            (_, folder) if is_prebuilding(package) => pipeline.prebuild(&specs, folder)?,
            (Some(variable), folder) => pipeline.check_only(&specs, variable, folder),
            // A prebuilt cubin has no PTX of its own, and prebuilt PTX has no line numbers.
            (None, _) if is_simulated && pipeline.find_nvcc().is_ok() => {
                pipeline.compile_all(&specs)?
            }
            // Only a compile has files to keep.
            (None, Some(folder)) if pipeline.keep.is_none() => {
                pipeline.prefer_prebuilt(&specs, &folder)?
            }
            (None, _) => pipeline.compile_all(&specs)?,
        };
        pipeline.compile_libraries_beside_prebuilt()?;
        partial::report(package, &all_specs, &modules, std::mem::take(&mut pipeline.candidates))?;
        let described = described_kernels(&specs, modules.iter().flat_map(|it| &it.interface));
        manifest::publish(package, modules, std::mem::take(&mut pipeline.libraries))?;
        // After the manifest, so that `cargo cuda-embed kernels` can show what is over a budget.
        pipeline.check_budgets(&all_specs, &described, is_draft()?)?;
        let Pipeline { watch, built, .. } = pipeline;
        output::print_warnings();
        reruns::tell_cargo(watch, package);
        Ok(built)
    }

    /// If there is none, Cargo is asked to run the script again once there is.
    fn find_nvcc(&mut self) -> Result<find::Nvcc> {
        find::search(&self.package.dir).inspect_err(|_| {
            for path in find::future_places(&self.package.dir) {
                self.watch.candidate(self.package, &path);
            }
        })
    }

    /// Whether a CPU with the other kind of `char` would get other code. Only a compile can tell.
    fn depends_on_sign_of_char(&mut self, spec: &Spec, module: &CompiledModule) -> Result<bool> {
        let other = Spec { data_model: spec.data_model.with_other_char(), ..spec.clone() };
        let session = Session::open(
            self.package,
            self.find_nvcc()?,
            Store::from_env(&self.package.dir)?,
            None,
        )?;
        let (product, log) = (Product::new(&other, &session)?, Log::default());
        match session.drive(recorded_or(&product, &log, compile_module(&product, &log))) {
            Err(error) if error.kind() == ErrorKind::Compile => Ok(true),
            result => Ok(result?.contents.fatbin != module.fatbin),
        }
    }

    fn compile_all(&mut self, specs: &[Spec]) -> Result<Vec<Module>> {
        let nvcc = self.find_nvcc()?;
        let products = self.compile(&Vec::from_iter(specs), nvcc, is_draft()?)?;
        let compiled = specs.iter().zip(products.into_iter().map(|product| product.contents));
        compiled.map(|(spec, module)| self.module(spec, module)).collect()
    }

    fn compile_libraries_beside_prebuilt(&mut self) -> Result<()> {
        let Some(first) = self.waiting_libraries.first() else { return Ok(()) };
        let why = never_prebuilt(first);
        let nvcc = self.find_nvcc().map_err(|none| {
            let message = format!("{why}\nCompiling it needs a toolkit, and {none}");
            Error::new(message).or_kind(none.kind())
        })?;
        self.compile(&[], nvcc, is_draft()?).map(drop)
    }

    fn module(&mut self, spec: &Spec, compiled: CompiledModule) -> Result<Module> {
        let CompiledModule { fatbin, places, interface } = compiled;
        self.built.targets.extend(targets_of(&fatbin));
        let code = match places {
            Some(places) => manifest::shards(self.package, spec, &fatbin, &places)?,
            None => manifest::fatbin(self.package, spec, &fatbin)?,
        };
        Ok(manifest::module(spec, code, Some(interface)))
    }

    fn read_prebuilt(&mut self, spec: &Spec, folder: &Folder) -> Result<Prebuilt, String> {
        if folder.dir.is_dir() {
            self.watch.tree(self.package, &self.package.label(&folder.dir));
        }
        folder.read(spec, self.watch)
    }

    fn check_only(
        &mut self,
        specs: &[Spec],
        variable: &str,
        folder: Option<Folder>,
    ) -> Vec<Module> {
        warn(format!(
            "{variable} is set, so no device code was built and every launch will fail. Unset it \
             for a real build"
        ));
        for spec in self.waiting_libraries.drain(..) {
            warn(format!(
                "{} was not built either, so a program that calls it will not link",
                spec.title()
            ));
            self.libraries.push(Library { name: spec.name, interface: None });
        }
        let mut module = |spec: &Spec| {
            let prebuilt = folder.as_ref().and_then(|folder| self.read_prebuilt(spec, folder).ok());
            if let Some(stale) =
                prebuilt.as_ref().filter(|p| !p.changes.is_empty() && !p.has_more_targets)
            {
                warn(
                    mismatch(spec, &stale.changes)
                        + "\nDeclarations are checked against the old code",
                );
            }
            let code = Code::Absent { variable: variable.to_owned() };
            manifest::module(spec, code, prebuilt.map(|prebuilt| prebuilt.interface))
        };
        specs.iter().map(&mut module).collect()
    }

    fn prefer_prebuilt(&mut self, specs: &[Spec], folder: &Folder) -> Result<Vec<Module>> {
        let found: Vec<Result<Prebuilt, String>> =
            specs.iter().map(|spec| self.read_prebuilt(spec, folder)).collect();
        let changes = |found: &Result<Prebuilt, String>| match found {
            Ok(prebuilt) => prebuilt.changes.clone(),
            Err(why) => vec![why.clone()],
        };
        let stale = || specs.iter().zip(&found).filter(|(_, found)| !changes(found).is_empty());
        let needs_toolkit =
            |found: &Result<Prebuilt, String>| !found.as_ref().is_ok_and(|p| p.has_more_targets);
        let reasons: Vec<String> = stale()
            .filter(|(_, found)| needs_toolkit(found))
            .map(|(spec, found)| mismatch(spec, &changes(found)))
            .collect();
        let mut to_compile: Vec<&Spec> = stale().map(|(spec, _)| spec).collect();
        let mut compiled = Vec::new();
        if !to_compile.is_empty() {
            match self.find_nvcc() {
                Ok(nvcc) => compiled = self.compile(&to_compile, nvcc, is_draft()?)?,
                Err(none) if !reasons.is_empty() => {
                    let message =
                        format!("{}\nCompiling needs a toolkit, and {none}", reasons.join("\n"));
                    return Err(Error::new(message).or_kind(none.kind()));
                }
                Err(_) => {
                    warn("there is no nvcc, so the prebuilt modules are used, which have more targets than the environment asks for".to_owned());
                    to_compile.clear();
                }
            }
            let cure = "\nIt was compiled instead. `cargo cuda-embed prebuild` updates the folder";
            reasons.into_iter().map(|reason| reason + cure).for_each(warn);
        }
        let mut compiled = compiled.into_iter();
        let mut modules: Vec<Module> = Vec::new();
        for (spec, found) in specs.iter().zip(found) {
            let fresh =
                to_compile.iter().find(|each| each.name == spec.name).and_then(|_| compiled.next());
            let module = match fresh {
                Some(one) => one.contents,
                None => {
                    timings::add_prebuilt(self.package, spec);
                    let Prebuilt { fatbin, interface, .. } = found.map_err(Error::new)?;
                    CompiledModule { fatbin, places: None, interface }
                }
            };
            modules.push(self.module(spec, module)?);
        }
        Ok(modules)
    }

    fn prebuild(&mut self, specs: &[Spec], folder: Option<Folder>) -> Result<Vec<Module>> {
        let all_specs = [specs, &self.waiting_libraries].concat();
        if let Some(library) = self.waiting_libraries.first().filter(|_| specs.is_empty()) {
            bail!("there is no module to prebuild: {}", never_prebuilt(library));
        }
        self.waiting_libraries.iter().map(never_prebuilt).for_each(warn);
        let specs = &partial::for_prebuilding(specs, is_draft()?)?;
        if let Some(list) = specs.iter().find_map(|spec| spec.chosen_archs.as_ref()) {
            warn(format!(
                "prebuilding for {list}, as {} says; builds without that setting will not use the folder",
                list.origin
            ));
        }
        let headers = specs.iter().flat_map(|spec| &spec.headers);
        headers.filter_map(|headers| headers.replaced_by()).map(|variable| {
            format!("prebuilding with the files of {variable}, which the folder records as the pinned commit")
        }).for_each(warn);
        let nvcc = self.find_nvcc()?;
        let compiled = self.compile(&Vec::from_iter(specs), nvcc, false)?;
        let described = described_kernels(specs, compiled.iter().map(|it| &it.contents.interface));
        self.check_budgets(&all_specs, &described, false)?;
        let mut modules: Vec<Module> = Vec::new();
        for (spec, one) in specs.iter().zip(compiled) {
            if let Some(folder) = &folder {
                folder.what_writing_replaces(spec).into_iter().for_each(warn);
                let depends_on_char = self.depends_on_sign_of_char(spec, &one.contents)?;
                folder.write(
                    spec,
                    &one,
                    depends_on_char,
                    self.built.nvcc_version().unwrap_or_default(),
                )?;
                // `cargo cuda-embed prebuild` reads this from Cargo's JSON messages.
                println!("cargo::rustc-env={WRITE_VARIABLE}_WROTE={}", folder.dir.display());
            }
            modules.push(self.module(spec, one.contents)?);
        }
        Ok(modules)
    }
}

fn never_prebuilt(library: &Spec) -> String {
    format!(
        "a prebuilt folder holds only modules, so {} is compiled by everyone who builds this \
         package, for their own system and C++ runtime",
        library.title()
    )
}

fn mismatch(spec: &Spec, changes: &[String]) -> String {
    format!(
        "the prebuilt module `{}` does not match this build:\n  {}",
        spec.name,
        changes.join("\n  ")
    )
}
