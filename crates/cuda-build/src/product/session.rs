//! What all products of one `compile` call share.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Purpose, report};
use crate::base::error::Result;
use crate::base::package::Package;
use crate::exec::{Engine, Limits, Scratch, Store, Workspace, Wrapper};
use crate::toolkit::Toolkit;
use crate::toolkit::find::Nvcc;

pub(crate) struct Session {
    pub package: Arc<Package>,
    pub toolkit: Toolkit,
    pub engine: Engine<Purpose>,
    /// `CUDA_EMBED_KEEP`.
    pub keep: Option<PathBuf>,
    pub draft: bool,
}

impl Session {
    pub fn open(
        package: &Package,
        nvcc: Nvcc,
        store: Store,
        wrapper: Option<Wrapper>,
    ) -> Result<Self> {
        let scratch = Scratch::create(&package.work_dir())?;
        let toolkit = Toolkit::open(nvcc, &scratch.dir)?;
        let engine = Engine::new(
            Arc::new(Workspace::new(store, scratch, wrapper)),
            Limits::from_env()?,
            &package.name,
        );
        Ok(Self { package: Arc::new(package.clone()), toolkit, engine, keep: None, draft: false })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.engine.workspace
    }

    /// Runs the steps that `build` asks for. If one fails, the error explains that step.
    pub fn drive<T>(&self, build: impl Future<Output = Result<T>>) -> Result<T> {
        let result = self.engine.block_on(build);
        self.workspace().store.evict();
        report::explain(&self.engine.take_history(), &self.toolkit, &self.package)
            .map_or(result, Err)
    }
}
