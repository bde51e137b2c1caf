//! How `cargo cuda-embed sim` asks for a simulated build.

/// The variable that names the simulated GPU, such as `sm_89`.
pub const GPU_VARIABLE: &str = "CUDA_EMBED_SIM_GPU";

/// The directory inside Cargo's `target` that holds simulated builds. A build elsewhere is real.
pub const TARGET_DIR: &str = "cuda-embed-sim";

/// The simulator's library, which a simulated build links in place of the CUDA runtime.
pub const LIBRARY: &str = "cuda_embed_sim";
