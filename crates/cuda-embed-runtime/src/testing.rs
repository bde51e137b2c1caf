//! For tests that need a GPU.
//!
//! ```no_run
//! // In a #[test]:
//! fn saxpy_matches_the_cpu() {
//!     let Some(gpu) = cuda_embed_runtime::testing::gpu() else { return };
//!     let stream = gpu.default_stream();
//!     // ...
//! }
//! ```

use std::io::Write;
use std::sync::Arc;

use cudarc::driver::CudaContext;

use crate::context::context;
use crate::error::ErrorKind;

const REQUIRE_GPU: &str = "CUDA_EMBED_REQUIRE_GPU";

/// The context of GPU 0, or `None` if this machine has no driver or no GPU. Under
/// `cargo cuda-embed sim` it is the simulated GPU.
///
/// With `None` it prints the test's name and the reason. `cargo test` shows that line without
/// `--nocapture`, although it counts a test that returns early as passed.
///
/// # Panics
/// In place of giving `None`, if `CUDA_EMBED_REQUIRE_GPU=1` is set: use that on a CI machine that
/// should have a GPU. That variable also refuses the simulator. Also if there is a GPU that cannot be opened.
#[track_caller]
pub fn gpu() -> Option<Arc<CudaContext>> {
    use ErrorKind::{DriverTooOld, NoDevice, NoDriver, StubDriver};
    match context(0) {
        Ok(context) => {
            let is_refused = is_gpu_required() && is_simulated(&context);
            assert!(!is_refused, "{REQUIRE_GPU} asks for a real GPU, and this one is simulated");
            Some(context)
        }
        Err(error) if matches!(error.kind(), NoDriver | StubDriver | DriverTooOld | NoDevice) => {
            assert!(!is_gpu_required(), "{REQUIRE_GPU} is set, so this test may not skip: {error}");
            let thread = std::thread::current();
            let line = format!("skipped {}: {error}\n", thread.name().unwrap_or("a test"));
            // The test harness hides what `eprintln!` prints, but not this.
            let _ = std::io::stderr().write_all(line.as_bytes());
            None
        }
        Err(error) => panic!("{error}"),
    }
}

/// Whether the GPU is that of `cargo cuda-embed sim`, whose times mean nothing.
pub fn is_simulated(context: &CudaContext) -> bool {
    context.name().is_ok_and(|name| name.starts_with("Simulated "))
}

/// Whether `CUDA_EMBED_REQUIRE_GPU` asks tests to fail where they would skip.
///
/// # Panics
/// If the variable's value is neither yes (`1`, `true`, `yes`, `on`) nor no (`0`, `false`, `no`,
/// `off`, nothing).
#[doc(hidden)]
#[track_caller]
pub fn is_gpu_required() -> bool {
    let value = std::env::var_os(REQUIRE_GPU).unwrap_or_default();
    let word = value.to_string_lossy().to_lowercase();
    match word.trim_start_matches('\u{feff}').trim() {
        "1" | "true" | "yes" | "on" => true,
        "" | "0" | "false" | "no" | "off" => false,
        _ => panic!("{REQUIRE_GPU} is {value:?}. Set it to 1 or 0."),
    }
}
