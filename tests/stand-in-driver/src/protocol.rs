//! What the tests and the library tell each other, as JSON.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Gpu;

/// The environment variable that holds the [`Config`].
pub const VARIABLE: &str = "STAND_IN_DRIVER";

/// The name of the [`Call`] that stands in the record where a host function returned.
pub const HOST_FUNCTION_RETURNED: &str = "a host function returned";

/// The machine to play.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    /// Before `CUDA_VISIBLE_DEVICES` is applied.
    pub gpus: Vec<Gpu>,
    /// As `cuDriverGetVersion` gives it.
    pub version: u32,
    /// Answer every call as the toolkit's stub does.
    pub stub: bool,
    /// Report an unfit image at `cuLibraryLoadData`, and not at its first use.
    pub eager: bool,
    /// Folders with NVIDIA's ptxas and nvlink. A later one serves for PTX that is too new.
    pub toolkits: Vec<PathBuf>,
    /// NVIDIA's nvJitLink library, to do the linking.
    pub linker: Option<PathBuf>,
    /// Where each [`Call`] is appended as one line.
    pub log: PathBuf,
}

/// One call to the driver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Such as `cuLaunchKernel`.
    pub name: String,
    /// The `CUresult`.
    pub code: u32,
    /// The stream's handle, if it takes one.
    pub stream: Option<usize>,
    /// The event's handle, if it takes one.
    pub event: Option<usize>,
    /// The address of the image, if it takes one.
    pub image: Option<usize>,
    /// For a launch that was accepted.
    pub launch: Option<KernelLaunch>,
    /// A rule of `cuda.h` that the call broke, where a real driver need not notice.
    pub violation: Option<String>,
}

/// A launch that the stand-in accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelLaunch {
    /// The kernel's symbol.
    pub kernel: String,
    /// The image that would run, such as `sm_80` or `compute_75`.
    pub target: String,
    /// The GPU's ordinal.
    pub device: usize,
    /// Blocks, also where the kernel's grid was given in clusters.
    pub grid: [u32; 3],
    /// Threads.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The launch attribute.
    pub cluster: Option<[u32; 3]>,
    /// The launch attribute.
    pub cooperative: bool,
    /// The launch attribute for programmatic stream serialization.
    pub dependent: bool,
    /// Whether it went into a graph.
    pub captured: bool,
    /// Each argument, of the size that the image gives its parameter.
    pub args: Vec<Vec<u8>>,
}

/// How many of each resource exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Live {
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub allocations: usize,
    pub libraries: usize,
    pub modules: usize,
    pub link_states: usize,
    pub graphs: usize,
}

/// A request to the library; see the functions of the same names.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Command {
    Fail { name: Option<String>, skip: usize, code: u32 },
    StopFailing,
    FaultKernel { device: usize, code: u32 },
    GoIdle,
    Live,
}
