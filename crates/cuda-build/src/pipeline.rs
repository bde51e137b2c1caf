//! One `compile` call: decides where each module comes from, and publishes them all.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cuda_embed_manifest::{Code, Interface, Module};

use crate::base::digest::Digest;
use crate::base::env;
use crate::base::error::{Cannot, Error, Result, bail};
use crate::base::package::Package;
use crate::cache::record::Records;
use crate::cache::{Files, Store};
use crate::compiled::{self, Compiled};
use crate::job::{Job, Session};
use crate::output::watch::Watch;
use crate::output::{self, keep, manifest};
use crate::prebuilt::{Folder, Prebuilt, WRITE_VARIABLE};
use crate::preprocess::inline_source;
use crate::report::Warnings;
use crate::run::{Pool, Scratch, Wrapper};
use crate::spec::{self, Spec};
use crate::toolkit::{Toolkit, find};
use crate::{Build, Built, compile};

pub(crate) fn run(build: &Build, watch: &mut Watch) -> Result<Built> {
    let package = Package::from_cargo()?;
    let store = Store::from_env(&package.dir)?;
    let keep: Option<PathBuf> = env::path("CUDA_EMBED_KEEP").map(|dir| package.dir.join(dir));
    keep.as_deref().into_iter().chain(store.dir()).for_each(|dir| watch.never(dir));
    let specs: Vec<Spec> = spec::resolve(build, &package, watch)?;
    manifest::check_names(&specs)?;
    fs::create_dir_all(package.work_dir()).cannot("create", &package.work_dir())?;
    let folder =
        build.prebuilt.as_ref().map(|dir| Folder { dir: package.dir.join(dir), package: &package });
    let warnings: Vec<String> = std::mem::take(&mut watch.warnings);
    let built = Built { nvcc: None, targets: BTreeSet::new() };
    let mut call = Call { package: &package, store, keep, watch, warnings, built };

    let modules: Vec<Module> = match (check_only_variable()?, folder) {
        (_, folder) if is_prebuilding(&package) => call.prebuild(&specs, folder)?,
        (Some(variable), folder) => call.check_only(&specs, variable, folder),
        // Only a compile has files to keep.
        (None, Some(folder)) if call.keep.is_none() => call.prefer_prebuilt(&specs, &folder)?,
        (None, _) => {
            let nvcc: PathBuf = find::search(&package.dir)?.map_err(Error::new)?.nvcc;
            let compiled = call.compile(&Vec::from_iter(&specs), nvcc, is_draft()?)?;
            let modules = specs.iter().zip(compiled);
            modules
                .map(|(spec, one)| call.module(spec, &one.fatbin, one.facts.interface))
                .collect::<Result<_>>()?
        }
    };
    manifest::publish(&package, modules)?;
    let mut once = Warnings::default();
    once.extend(call.warnings);
    once.0.iter().for_each(|warning| output::warn(warning));
    call.watch.tell_cargo();
    Ok(call.built)
}

fn is_draft() -> Result<bool> {
    env::switch("CUDA_EMBED_DRAFT")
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

struct Call<'a> {
    package: &'a Package,
    store: Store,
    keep: Option<PathBuf>,
    watch: &'a mut Watch,
    warnings: Vec<String>,
    built: Built,
}

impl Call<'_> {
    fn module(&mut self, spec: &Spec, fatbin: &[u8], interface: Interface) -> Result<Module> {
        self.built.targets.extend(compiled::targets_of(fatbin));
        Ok(manifest::module(
            spec,
            manifest::fatbin(self.package, &spec.name, fatbin)?,
            Some(interface),
        ))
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
        self.warnings.push(format!(
            "{variable} is set, so no device code was built and every launch will fail. Unset it \
             for a real build"
        ));
        let mut module = |spec: &Spec| {
            let prebuilt = folder.as_ref().and_then(|folder| self.read_prebuilt(spec, folder).ok());
            if let Some(stale) =
                prebuilt.as_ref().filter(|p| !p.changes.is_empty() && !p.has_more_targets)
            {
                self.warnings.push(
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
        let mut compiled: Vec<Compiled> = Vec::new();
        if !to_compile.is_empty() {
            match find::search(&self.package.dir).and_then(|found| found.map_err(Error::new)) {
                Ok(found) => compiled = self.compile(&to_compile, found.nvcc, is_draft()?)?,
                Err(none) if !reasons.is_empty() => {
                    bail!("{}\nCompiling needs a toolkit, and {none}", reasons.join("\n"))
                }
                Err(_) => {
                    self.warnings.push("there is no nvcc, so the prebuilt modules are used, which have more targets than the environment asks for".to_owned());
                    to_compile.clear();
                }
            }
            let cure = "\nIt was compiled instead. `cargo cuda-embed prebuild` updates the folder";
            self.warnings.extend(reasons.into_iter().map(|reason| reason + cure));
        }
        let mut compiled = compiled.into_iter();
        let mut modules: Vec<Module> = Vec::new();
        for (spec, found) in specs.iter().zip(found) {
            let fresh =
                to_compile.iter().find(|each| each.name == spec.name).and_then(|_| compiled.next());
            let (fatbin, interface) = match fresh {
                Some(one) => (one.fatbin, one.facts.interface),
                None => found.map(|one| (one.fatbin, one.interface)).map_err(Error::new)?,
            };
            modules.push(self.module(spec, &fatbin, interface)?);
        }
        Ok(modules)
    }

    fn prebuild(&mut self, specs: &[Spec], folder: Option<Folder>) -> Result<Vec<Module>> {
        if let Some(list) = specs.iter().find_map(|spec| spec.chosen_archs.as_ref()) {
            self.warnings.push(format!(
                "prebuilding for {list}, as {} says; builds without that setting will not use the folder",
                list.origin
            ));
        }
        let nvcc: PathBuf = find::search(&self.package.dir)?.map_err(Error::new)?.nvcc;
        let compiled: Vec<Compiled> = self.compile(&Vec::from_iter(specs), nvcc, false)?;
        let mut modules: Vec<Module> = Vec::new();
        for (spec, one) in specs.iter().zip(compiled) {
            if let Some(folder) = &folder {
                folder.write(spec, &one, self.built.nvcc_version().unwrap_or_default())?;
                // `cargo cuda-embed prebuild` reads this from Cargo's JSON messages.
                println!("cargo::rustc-env={WRITE_VARIABLE}_WROTE={}", folder.dir.display());
            }
            modules.push(self.module(spec, &one.fatbin, one.facts.interface)?);
        }
        Ok(modules)
    }

    fn compile(&mut self, specs: &[&Spec], nvcc: PathBuf, draft: bool) -> Result<Vec<Compiled>> {
        let (package, store, files) = (self.package, &self.store, &Files::default());
        let scratch = &Scratch::create(&package.work_dir())?;
        let toolkit = &Toolkit::open(nvcc, &package.work_dir(), &scratch.dir, files)?;
        self.built.nvcc = Some((toolkit.nvcc.clone(), toolkit.version.clone()));
        if draft {
            self.warnings.push(match toolkit.has_option("--Ofast-compile") {
                true => {
                    "CUDA_EMBED_DRAFT is set: the device code is not optimised, and will be slow"
                        .to_owned()
                }
                false => {
                    format!("CUDA_EMBED_DRAFT has no effect: nvcc {} lacks -Ofc", toolkit.version)
                }
            });
        }
        let (pool, wrapper) =
            (Pool::from_env()?, Wrapper::from_env(&package.dir, &mut self.warnings));
        let session = Session {
            package,
            toolkit,
            files,
            store,
            scratch,
            pool,
            wrapper,
            keep: self.keep.clone(),
            draft,
        };
        let jobs = specs.iter().map(|spec| Job::new(spec, &session, &mut self.warnings));
        let jobs: Vec<Job> = jobs.collect::<Result<_>>()?;
        let compiled: Result<Vec<Compiled>> = through_the_cache(&session, &jobs);
        store.evict();
        let compiled: Vec<Compiled> = compiled?;
        session.pool.finish();
        for (job, Compiled { facts, .. }) in jobs.iter().zip(&compiled) {
            self.watch.reached(package, &facts.reach);
            for tool in job.tools.iter().chain(&toolkit.programs()) {
                self.watch.file(package, &package.label(tool));
            }
            let restore = |warning: &String| inline_source::restore_message(job.spec, warning);
            self.warnings.extend(facts.warnings.iter().map(restore));
        }
        Ok(compiled)
    }
}

fn through_the_cache(session: &Session, jobs: &[Job]) -> Result<Vec<Compiled>> {
    let records = Records { store: session.store, files: session.files, package: session.package };
    let keys: Vec<Digest> = jobs.iter().map(|job| job.key(session)).collect::<Result<_>>()?;
    // Kept files come from the steps, which a module's record skips.
    let find = |key: &Digest| records.find(key).filter(|_| session.keep.is_none());
    let mut found: Vec<Option<Compiled>> = keys.iter().map(find).collect();
    let missing: Vec<usize> = (0..jobs.len()).filter(|index| found[*index].is_none()).collect();
    if let Some(dir) = &session.keep {
        jobs.iter().try_for_each(|job| keep::begin(dir, &job.spec.name))?;
    }
    let start = SystemTime::now();
    let to_compile: Vec<&Job> = missing.iter().map(|index| &jobs[*index]).collect();
    for (index, compiled) in missing.into_iter().zip(compile::modules(session, &to_compile)?) {
        records.save(&keys[index], &compiled, start);
        found[index] = Some(compiled);
    }
    Ok(found.into_iter().flatten().collect())
}

fn mismatch(spec: &Spec, changes: &[String]) -> String {
    format!(
        "the prebuilt module `{}` does not match this build:\n  {}",
        spec.name,
        changes.join("\n  ")
    )
}
