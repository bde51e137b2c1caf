//! Learns whether this machine can run the suite.

use std::process::ExitCode;

use cuda_embed_runtime::testing::is_gpu_required;
use cuda_embed_runtime::{ErrorKind, context, device_count};

use crate::case::{Outcome, Stop, capability, driver_version, stream};
use crate::child::{self, Limits, SKIPPED, Verdict};
use crate::cuda_modules::BASICS;

pub struct Machine {
    pub description: String,
    pub is_simulated: bool,
}

impl Machine {
    /// The error is the exit status, after the reason why none of the `cases` runs was printed.
    ///
    /// A child opens the GPU, since one in exclusive mode takes only one process at a time.
    pub fn find(cases: usize, limits: Limits) -> Result<Self, ExitCode> {
        let description = match child::run(&mut child::this(&["--machine"]), limits) {
            Verdict::Passed(description) => description.trim_end().to_owned(),
            Verdict::Skipped(why) => {
                println!("GPU suite: all {cases} cases skipped: {why}");
                if is_gpu_required() {
                    println!("That is a failure, since CUDA_EMBED_REQUIRE_GPU is set.");
                    return Err(ExitCode::FAILURE);
                }
                return Err(ExitCode::from(SKIPPED));
            }
            other => format!("The GPU is unknown: {other}"),
        };
        // While one process has the driver open, the others need not start the GPU again.
        std::thread::spawn(device_count);
        Ok(Self { is_simulated: description.contains("Simulated "), description })
    }

    /// What a summary adds to its title.
    pub fn place(&self) -> &'static str {
        if self.is_simulated { " on the simulator" } else { "" }
    }
}

/// Why there is no GPU, if there is none. It opens no context where there is one.
pub fn no_gpu() -> Option<String> {
    (device_count() == 0).then(|| context(0).err()).flatten().map(|error| error.to_string())
}

/// Prints the GPU and its driver, or skips if the driver is too old for this program.
pub fn describe() -> Outcome {
    let (stream, version) = (stream()?, driver_version()?);
    if let Err(error) = BASICS.preload(stream.context())
        && error.kind() == ErrorKind::DriverTooOld
    {
        let fix = "`cargo xtask gpu-bundle --toolkit 12.9` serves drivers from r525.";
        return Err(Stop::Skipped(format!("{error} {fix}")));
    }
    let (name, capability, count) =
        (stream.context().name()?, capability(&stream)?, device_count());
    let (major, minor) = (version / 1000, version % 1000 / 10);
    println!("{name}, sm_{capability}, GPU 0 of {count}, driver for CUDA {major}.{minor}");
    Ok(())
}
