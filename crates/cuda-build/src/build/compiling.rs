//! Compiles the products that no prebuilt folder serves.

use std::collections::HashSet;

use cuda_embed_manifest::Library;

use super::partial::Candidates;
use super::pipeline::Pipeline;
use crate::base::error::{Error, Result};
use crate::base::warnings::warn;
use crate::exec::{Store, Wrapper, try_join, try_join_all};
use crate::kernels::choosing::kernels_named;
use crate::library::linkage::{NeededLibrary, needed_libraries, unlinked_archives};
use crate::library::{CompiledLibrary, compile_library};
use crate::module::{CompiledModule, compile_module};
use crate::output::archive::{self, Archive};
use crate::output::{causes, reruns, timings};
use crate::product::{Log, Product, Session, inline_source};
use crate::sources::freshness::record::{Compiled, recorded_or};
use crate::spec::Spec;
use crate::toolkit::find::Nvcc;
use crate::toolkit::{NvccCommand, Tool};

impl Pipeline<'_> {
    pub(super) fn compile(
        &mut self,
        specs: &[&Spec],
        nvcc: Nvcc,
        draft: bool,
    ) -> Result<Vec<Compiled<CompiledModule>>> {
        let session = self.open_session(nvcc, draft)?;
        let waiting = std::mem::take(&mut self.waiting_libraries);
        let (mut seen, mut fetched) = (HashSet::new(), Vec::new());
        for headers in specs.iter().copied().chain(&waiting).flat_map(|spec| &spec.headers) {
            if seen.insert(headers) {
                fetched.push(headers.fetch(self.package)?);
            }
        }
        self.compile_in(&session, specs, &waiting).map_err(|error| {
            fetched.iter().find_map(|headers| headers.interference()).unwrap_or(error)
        })
    }

    fn compile_in(
        &mut self,
        session: &Session,
        specs: &[&Spec],
        waiting: &[Spec],
    ) -> Result<Vec<Compiled<CompiledModule>>> {
        let begin = |spec: &Spec| Ok::<_, Error>((Product::new(spec, session)?, Log::default()));
        let modules = specs.iter().map(|spec| begin(spec)).collect::<Result<Vec<_>>>()?;
        let (mut libraries, mut needs) = (Vec::new(), Vec::new());
        for spec in waiting {
            let (library, log) = begin(spec)?;
            // A missing library is reported now, not after the minutes that the sources may take.
            let needed = needed_libraries(&library)?;
            libraries.push((library.with_device_archives(unlinked_archives(&needed)), log));
            needs.push(needed);
        }
        let outcome = session.drive(async {
            let modules =
                modules.iter().map(|(it, log)| recorded_or(it, log, compile_module(it, log)));
            let libraries =
                libraries.iter().map(|(it, log)| recorded_or(it, log, compile_library(it, log)));
            try_join(try_join_all(modules), try_join_all(libraries)).await
        });
        timings::add_steps(session, modules.iter().chain(&libraries));
        let (products, compiled_libraries) = outcome?;
        for ((module, _), compiled) in modules.iter().zip(&products) {
            self.take_note_of(module, compiled)?;
        }
        self.link_libraries(&libraries, compiled_libraries, needs)?;

        for file in session.toolkit.files_consulted() {
            self.watch.system_file(self.package, &self.package.label(&file));
        }
        Ok(products)
    }

    fn link_libraries(
        &mut self,
        libraries: &[(Product, Log)],
        products: Vec<Compiled<CompiledLibrary>>,
        needs: Vec<Vec<NeededLibrary>>,
    ) -> Result<()> {
        let mut archives = Vec::new();
        for (((library, _), compiled), needs) in libraries.iter().zip(&products).zip(&needs) {
            self.take_note_of(library, compiled)?;
            self.built.targets.extend(&library.targets.shipped);
            let spec = &library.spec;
            self.candidates.push(Candidates {
                product: spec.name.clone(),
                kernels: kernels_named(&compiled.contents.kernels),
                is_partial: !spec.is_separately_compiled() && !spec.device_debug,
            });
            let interface = Some(compiled.contents.interface.clone());
            self.libraries.push(Library { name: spec.name.clone(), interface });
            for file in needs.iter().filter_map(NeededLibrary::file) {
                self.watch.system_file(self.package, &self.package.label(file));
            }
            archives.push(Archive { product: library, compiled, needs });
        }
        archive::link_all(&archives, self.package)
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
        self.measured.insert(spec.name.clone(), compiled.summary.usage.clone());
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
