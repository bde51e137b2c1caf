//! Compiles the products that no prebuilt folder serves.

use super::pipeline::Pipeline;
use crate::base::error::Result;
use crate::device::freshness::Product;
use crate::device::preprocess::inline_source;
use crate::device::{Compilation, CompiledModule, Session, compile_module};
use crate::exec::{Store, Wrapper, try_join_all};
use crate::output::reruns;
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
        let modules = specs.iter().map(|spec| Compilation::new(spec, &session, &mut self.warnings));
        let modules = modules.collect::<Result<Vec<_>>>()?;
        let products = session.drive(try_join_all(
            modules.iter().map(|module| module.recorded_or(compile_module(module))),
        ))?;
        for (module, product) in modules.iter().zip(&products) {
            self.take_note_of(module, product)?;
        }
        self.warnings.extend(session.workspace().notes());
        for file in session.toolkit.files_consulted() {
            self.watch.system_file(self.package, &self.package.label(&file));
        }
        Ok(products)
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
        self.warnings.extend(
            product.warnings.iter().map(|warning| inline_source::restore_message(spec, warning)),
        );
        self.built.library_dirs = recipes
            .command(recipes.source_mode(), targets.any(), Tool::Cicc)?
            .toolkit_library_dirs();
        Ok(())
    }
}
