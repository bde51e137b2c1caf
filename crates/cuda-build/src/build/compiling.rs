//! Compiles the products that no prebuilt folder serves.

use std::collections::HashSet;

use cuda_embed_manifest::Library;

use super::pipeline::Pipeline;
use crate::base::error::Result;
use crate::device::freshness::Product;
use crate::device::preprocess::inline_source;
use crate::device::{Compilation, CompiledModule, Session, compile_module};
use crate::exec::{Store, Wrapper, try_join, try_join_all};
use crate::host::{CompiledLibrary, NeededLibrary, compile_library, needed_libraries};
use crate::output::archive::{self, Archive};
use crate::output::{causes, reruns, timings};
use crate::spec::Spec;
use crate::toolkit::Tool;
use crate::toolkit::find::Nvcc;

impl Pipeline<'_> {
    pub(super) fn compile(
        &mut self,
        specs: &[&Spec],
        nvcc: Nvcc,
        draft: bool,
    ) -> Result<Vec<Product<CompiledModule>>> {
        let session = self.open_session(nvcc, draft)?;
        let waiting = std::mem::take(&mut self.waiting_libraries);
        let (mut seen, mut fetched) = (HashSet::new(), Vec::new());
        for headers in specs.iter().copied().chain(&waiting).flat_map(|spec| &spec.headers) {
            if seen.insert(headers) {
                fetched.push(headers.fetch(self.package, &mut self.warnings)?);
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
    ) -> Result<Vec<Product<CompiledModule>>> {
        let mut begin = |spec: &Spec| Compilation::new(spec, session, &mut self.warnings);
        let modules = specs.iter().map(|spec| begin(spec)).collect::<Result<Vec<_>>>()?;
        let libraries = waiting.iter().map(begin).collect::<Result<Vec<_>>>()?;
        // A missing library is reported now, not after the minutes that the sources may take.
        let needs = libraries.iter().map(needed_libraries).collect::<Result<Vec<_>>>()?;
        let outcome = session.drive(async {
            let modules = modules.iter().map(|each| each.recorded_or(compile_module(each)));
            let libraries = libraries.iter().map(|each| each.recorded_or(compile_library(each)));
            try_join(try_join_all(modules), try_join_all(libraries)).await
        });
        timings::add_steps(session, modules.iter().chain(&libraries));
        let (products, compiled_libraries) = outcome?;
        for (module, product) in modules.iter().zip(&products) {
            self.take_note_of(module, product)?;
        }
        self.link_libraries(&libraries, compiled_libraries, needs)?;
        self.warnings.extend(session.workspace().notes());
        for file in session.toolkit.files_consulted() {
            self.watch.system_file(self.package, &self.package.label(&file));
        }
        Ok(products)
    }

    fn link_libraries(
        &mut self,
        libraries: &[Compilation],
        products: Vec<Product<CompiledLibrary>>,
        needs: Vec<Vec<NeededLibrary>>,
    ) -> Result<()> {
        let mut archives = Vec::new();
        for ((library, product), needs) in libraries.iter().zip(&products).zip(needs) {
            self.take_note_of(library, product)?;
            self.built.targets.extend(&library.targets.shipped);
            let (spec, compiled) = (&*library.spec, &product.contents);
            let interface = Some(compiled.interface.clone());
            self.libraries.push(Library { name: spec.name.clone(), interface });
            for file in needs.iter().filter_map(NeededLibrary::file) {
                self.watch.system_file(self.package, &self.package.label(file));
            }
            archives.push(Archive { spec, compiled, needs, host_compiler: &library.host.program });
        }
        archive::link_all(&archives, self.package, &mut self.warnings)
    }

    fn open_session(&mut self, nvcc: Nvcc, draft: bool) -> Result<Session> {
        let base = &self.package.dir;
        let wrapper = Wrapper::from_env(base, &mut self.warnings);
        let session = Session::open(self.package, nvcc, Store::from_env(base)?, wrapper)?;
        let toolkit = &session.toolkit;
        self.built.nvcc = Some((toolkit.nvcc.path.clone(), toolkit.version.clone()));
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
        Ok(Session { keep: self.keep.clone(), draft, ..session })
    }

    /// Passes on a product's warnings, and watches what it was made from.
    fn take_note_of<T>(&mut self, compilation: &Compilation, product: &Product<T>) -> Result<()> {
        let Compilation { spec, recipes, targets, .. } = compilation;
        reruns::watch_product(self.watch, compilation, product);
        causes::remember(compilation);
        self.measured.insert(spec.name.clone(), product.figures.clone());
        self.warnings.extend(
            product.warnings.iter().map(|warning| inline_source::restore_message(spec, warning)),
        );
        self.built.library_dirs = recipes
            .command(recipes.source_mode(), targets.any(), Tool::Cicc)?
            .toolkit_library_dirs();
        Ok(())
    }
}
