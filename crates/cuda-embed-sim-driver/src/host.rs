//! The machine that the driver plays, and who is told of each call.
//!
//! That is the simulator, unless a test's own host is installed before the first call.

use std::path::PathBuf;
use std::sync::OnceLock;

use cuda_embed_sim::{Finding, Settings};
use cuda_fatbin::Target;

use crate::code::Refusal;
use crate::device::Specs;
use crate::launch::Shape;
use crate::linker::Input;
use crate::simulator::Simulator;
use crate::state::Handle;

/// What stays the same for a whole process.
pub struct Config {
    /// Before `CUDA_VISIBLE_DEVICES` is applied.
    pub gpus: Vec<Specs>,
    /// As `cuDriverGetVersion` gives it. `None` is a driver that loads any toolkit's code.
    pub version: Option<u32>,
    /// An unfit image fails at `cuLibraryLoadData`, and not at its first use.
    pub is_eager: bool,
    /// Directories with ptxas and nvlink. A later one serves for PTX that is too new.
    pub toolkits: Vec<PathBuf>,
    /// Where those tools work, and where ptxas's results are kept.
    pub assembled: PathBuf,
    /// The size of the GPUs' memory.
    pub memory_bytes: u64,
    /// `None` checks each launch and runs nothing.
    pub settings: Option<Settings>,
}

/// What one call did.
#[derive(Default)]
pub struct Record {
    /// The handle of its stream.
    pub stream: Option<Handle>,
    /// The handle of its event.
    pub event: Option<Handle>,
    /// The address of its image.
    pub image: Option<usize>,
    /// A launch that was accepted.
    pub launch: Option<LaunchRecord>,
    /// A rule of `cuda.h` that it broke, or something that `cuda.h` does not promise to allow.
    pub doubt: Option<&'static str>,
}

/// A launch that was accepted.
pub struct LaunchRecord {
    /// The kernel's symbol.
    pub kernel: String,
    /// The image that runs.
    pub target: Target,
    /// The GPU's ordinal.
    pub device: usize,
    /// Its size and attributes.
    pub shape: Shape,
    /// Whether it went into a graph.
    pub is_captured: bool,
    /// The bytes of each argument.
    pub args: Vec<Vec<u8>>,
}

/// Links inputs into a cubin for a compute capability.
pub type Linker = fn(u32, &[Input]) -> Result<Vec<u8>, Refusal>;

/// See the module's documentation.
pub trait Host: Send + Sync {
    /// The machine.
    fn config(&self) -> &Config;

    /// A fault of the program, or something that the simulator does not run.
    fn report(&self, finding: &Finding);

    /// May answer a call in the driver's place.
    fn intercept(&self, _name: &'static str) -> Option<u32> {
        None
    }

    /// Follows every call that the driver answered.
    fn record(&self, _name: &'static str, _code: u32, _record: Record) {}

    /// Runs a host function of the program's. The work behind it starts when this returns.
    fn call(&self, function: Box<dyn FnOnce() + Send>) {
        function();
    }

    /// What links in the place of ptxas and nvlink, if anything does.
    fn linker(&self) -> Option<Linker> {
        None
    }
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// Has no effect after the first call to the driver.
pub fn install(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

/// The installed host.
#[inline]
pub fn host() -> &'static dyn Host {
    *HOST.get_or_init(|| Box::leak(Box::new(Simulator::from_environment())))
}

/// Reports that the program uses `what`, which the simulator lacks. Returns the code for that.
pub fn refuse(what: &str, help: &str) -> u32 {
    let title = format!("the program uses {what}, which the simulator does not run");
    host().report(&Finding::new(
        cuda_embed_sim::Cause::Unsupported,
        &title,
        &[format!("help: {help}")],
    ));
    crate::code::NOT_SUPPORTED
}
