//! One `compile` call: the order of its phases.

mod budgets;
mod builder;
mod built;
mod compiling;
mod fetching;
mod installed;
mod offer;
mod origins;
mod partial;
mod pipeline;
mod prebuilding;

pub use self::builder::Build;
pub use self::built::Built;
pub use self::installed::Toolkit;
use self::pipeline::Pipeline;
pub use self::prebuilding::PREBUILD_VARIABLE;
use crate::base::error::Error;
use crate::base::package::Package;
use crate::base::watch::Watch;
use crate::output::reruns;

impl Build {
    /// Builds everything, or prints the error and exits. A second call in one script adds to the first.
    pub fn compile(self) -> Built {
        // Cargo reruns a failed script anyway, and would print the watch list above the error.
        let built = Package::from_cargo()
            .and_then(|package| Pipeline::run(&self, &package, &mut Watch::default()));
        built.unwrap_or_else(|error| {
            eprintln!("error: {error}");
            std::process::exit(1)
        })
    }

    /// Like [`compile`](Self::compile), but returns the error.
    pub fn try_compile(self) -> Result<Built, Error> {
        let (package, mut watch) = (Package::from_cargo()?, Watch::default());
        Pipeline::run(&self, &package, &mut watch)
            .inspect_err(|_| reruns::tell_cargo(&watch, &package))
    }
}
