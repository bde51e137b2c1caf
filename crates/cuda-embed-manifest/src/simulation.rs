//! What `cargo cuda-embed sim` tells build scripts and the simulator.

/// The variable that names the simulated GPU, such as `sm_89`.
pub const GPU_VARIABLE: &str = "CUDA_EMBED_SIM_GPU";

/// The directory inside Cargo's `target` that holds simulated builds. A build elsewhere is real.
pub const TARGET_DIR: &str = "cuda-embed-sim";

/// The simulator's library, which a simulated build links in place of the CUDA runtime.
pub const LIBRARY: &str = "cuda_embed_sim";

/// The variable that holds a [`Run`], as JSON. Without it the simulator finds no GPU.
pub const RUN_VARIABLE: &str = "CUDA_EMBED_SIM";

/// The start of a simulated GPU's name.
pub const NAME_PREFIX: &str = "Simulated ";

/// What the command tells the simulator inside each program.
#[derive(Clone, Debug)]
pub struct Run {
    /// The GPU's compute capability, such as 89.
    pub capability: u32,
    /// Shuffles the order of blocks and warps, unless it is 0.
    pub seed: u64,
    /// Whether to look for races on shared memory.
    pub checks_races: bool,
    /// The most instructions that the warps of one launch may run.
    pub max_steps: u64,
    /// The size of the GPU's memory, and the most that the threads of one launch may need.
    pub max_memory: u64,
    /// The file to which each report's first line is appended.
    pub findings: String,
    /// The directory of ptxas and nvlink, if there is a toolkit.
    pub toolkit: Option<String>,
    /// The directory for what ptxas makes of PTX that a program loads.
    pub assembled: String,
}

crate::json_object!(Run: capability, seed, checks_races, max_steps, max_memory, findings, toolkit, assembled);
