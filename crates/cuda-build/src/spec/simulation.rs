//! Whether `cargo cuda-embed sim` asked for this build.

use cuda_embed_manifest::simulation::{GPU_VARIABLE, TARGET_DIR};
use cuda_fatbin::Gpu;

use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::package::Package;

/// The GPU that the simulator plays. The variable counts only in the simulator's own target
/// directory, so a simulated build can never replace a real one.
pub(crate) fn simulated_gpu(package: &Package) -> Result<Option<Gpu>> {
    let is_simulators_dir = package.out_dir.iter().any(|part| part == TARGET_DIR);
    let name = is_simulators_dir.then(|| env::text(GPU_VARIABLE)).flatten();
    let gpu = name.map(|name| name.parse()).transpose();
    gpu.map_err(|why| Error::new(format!("{GPU_VARIABLE}: {why}")))
}
