//! Compiles the products that no prebuilt folder serves.

use std::collections::HashSet;

use super::pipeline::{Contents, Pipeline, is_draft};
use crate::base::error::{Error, Result};
use crate::base::warnings::warn;
use crate::exec::{Store, Wrapper, try_join_all};
use crate::library::compile_library;
use crate::library::linkage::{NeededLibrary, host_runtimes, needed_libraries, unlinked_archives};
use crate::module::compile_module;
use crate::output::archive::Archive;
use crate::output::prebuilt::packing::Toolchain;
use crate::output::{causes, reruns, timings};
use crate::product::targets::why_toolkit_cannot_build;
use crate::product::{Dependencies, Log, Mode, Product, Session, inline_source};
use crate::sources::freshness::record::{Compiled, recorded_or};
use crate::spec::Spec;
use crate::toolkit::find::Nvcc;
use crate::toolkit::{NvccCommand, Tool, release_of};

pub(super) struct Compilation {
    pub contents: Contents,
    pub dependencies: Dependencies,
    /// This is known only for a library that is being prebuilt.
    pub toolchain: Option<Toolchain>,
}

async fn compile_one(
    product: &Product<'_>,
    log: &Log,
    needs: &[NeededLibrary],
) -> Result<Compiled<Contents>> {
    if product.spec.library.is_none() {
        let Compiled { contents, summary, candidates } =
            recorded_or(product, log, compile_module(product, log)).await?;
        return Ok(Compiled { contents: Contents::Module(contents), summary, candidates });
    }
    let Compiled { contents, summary, candidates } =
        recorded_or(product, log, compile_library(product, log)).await?;
    let archive = Archive {
        spec: (*product.spec).clone(),
        compiled: contents,
        dependencies: summary.dependencies.clone(),
        targets: product.targets.shipped.clone(),
        needs: needs.to_vec(),
        device_archives: product.device_archives.clone(),
        host: Some(product.host.clone()),
        cuda_major: release_of(&product.session.toolkit.version).major(),
    };
    Ok(Compiled { contents: Contents::Library(archive.into()), summary, candidates })
}

impl Pipeline<'_> {
    /// In place of a product whose targets this toolkit lacks, the list has that cause.
    pub(super) fn compile(
        &mut self,
        specs: &[&Spec],
        is_prebuilding: bool,
    ) -> Result<Vec<Result<Compilation, String>>> {
        if specs.is_empty() {
            return Ok(Vec::new());
        }
        let nvcc = self.find_nvcc()?;
        let session = self.open_session(nvcc, is_draft()?)?;
        let obstacles =
            Vec::from_iter(specs.iter().map(|it| why_toolkit_cannot_build(it, &session.toolkit)));
        let possible = specs.iter().zip(&obstacles).filter(|(_, obstacle)| obstacle.is_none());
        let possible = Vec::from_iter(possible.map(|(spec, _)| *spec));
        let (mut seen, mut fetched) = (HashSet::new(), Vec::new());
        for headers in possible.iter().flat_map(|spec| &spec.headers) {
            if seen.insert(headers) {
                fetched.push(headers.fetch(self.package)?);
            }
        }
        let compiled = self.compile_in(&session, &possible, is_prebuilding).map_err(|error| {
            fetched.iter().find_map(|headers| headers.interference()).unwrap_or(error)
        });
        let mut compiled = compiled?.into_iter();
        Ok(obstacles
            .into_iter()
            .filter_map(|it| it.map(Err).or_else(|| compiled.next().map(Ok)))
            .collect())
    }

    fn compile_in(
        &mut self,
        session: &Session,
        specs: &[&Spec],
        is_prebuilding: bool,
    ) -> Result<Vec<Compilation>> {
        let (mut products, mut needs, mut toolchains) = (Vec::new(), Vec::new(), Vec::new());
        for spec in specs {
            let product = Product::new(spec, session)?;
            // What is missing or unfit is reported now, not after the minutes that the sources may take.
            let needed = if spec.types_only { Vec::new() } else { needed_libraries(&product)? };
            toolchains.push(
                (is_prebuilding && spec.library.is_some())
                    .then(|| toolchain(&product))
                    .transpose()?,
            );
            let product = match spec.library {
                Some(_) => product.with_device_archives(unlinked_archives(&needed)),
                None => product,
            };
            products.push((product, Log::default()));
            needs.push(needed);
        }
        let all = products.iter().zip(&needs).map(|((it, log), needs)| compile_one(it, log, needs));
        let outcome = session.drive(try_join_all(all));
        timings::add_steps(session, &products);
        let mut compilations = Vec::new();
        for (((product, _), compiled), toolchain) in products.iter().zip(outcome?).zip(toolchains) {
            self.take_note_of(product, &compiled)?;
            let (contents, dependencies) = (compiled.contents, compiled.summary.dependencies);
            compilations.push(Compilation { contents, dependencies, toolchain });
        }
        for file in session.toolkit.files_consulted() {
            self.watch.system_file(self.package, &self.package.label(&file));
        }
        Ok(compilations)
    }

    fn open_session(&mut self, nvcc: Nvcc, draft: bool) -> Result<Session> {
        let base = &self.package.dir;
        let wrapper = Wrapper::from_env(base)?;
        let session = Session::open(self.package, nvcc, Store::from_env(base)?, wrapper)?;
        let toolkit = &session.toolkit;
        self.built.nvcc = Some((toolkit.nvcc.path.clone(), toolkit.version.clone()));
        if draft {
            warn(match toolkit.has_option("--Ofast-compile") {
                true => {
                    "CUDA_EMBED_DRAFT is set: the device code is not optimised, and will be slow"
                        .to_owned()
                }
                false => {
                    format!("CUDA_EMBED_DRAFT has no effect: nvcc {} lacks -Ofc", toolkit.version)
                }
            });
        }
        Ok(Session { keep: self.keep.clone(), draft, ..session })
    }

    /// Passes on a product's warnings, and watches what it was made from.
    fn take_note_of<T>(&mut self, product: &Product, compiled: &Compiled<T>) -> Result<()> {
        let Product { spec, recipes, targets, .. } = product;
        reruns::watch_product(self.watch, product, compiled);
        causes::remember(product);
        if !spec.types_only {
            self.measured.insert(spec.name.clone(), compiled.summary.usage.clone());
        }
        compiled
            .summary
            .warnings
            .iter()
            .map(|warning| inline_source::restore_message(spec, warning))
            .for_each(warn);
        self.built.library_dirs = recipes
            .command(recipes.source_mode(), targets.any(), Tool::Cicc)?
            .toolkit_library_dirs();
        Ok(())
    }
}

/// Refuses host code that would run only on CPUs like this one.
fn toolchain(library: &Product) -> Result<Toolchain> {
    let Product { spec, recipes, targets, host, .. } = library;
    let compile = recipes.host_command(recipes.source_mode(), targets.any(), Tool::HostCompiler)?;
    let mut flags = compile.args.iter().chain(recipes.host_flags(Mode::C));
    if let Some(flag) =
        flags.find(|it| ["-march=native", "-mcpu=native"].contains(&&***it) && !spec.types_only)
    {
        return Err(Error::new(format!(
            "{} cannot be prebuilt with {flag}, since other people's CPUs may lack this one's \
             instructions. Take it out of build.rs, CXXFLAGS and CFLAGS",
            spec.title()
        )));
    }
    let name = host.program.file_name().unwrap_or_default().display();
    Ok(Toolchain {
        compiler: format!("{name} {}", host.version),
        runtimes: host_runtimes(library)?,
    })
}
