//! Runs steps: in parallel under Cargo's jobserver, through the cache.

mod memory;
pub(crate) mod process;
mod progress;
mod ptx;
mod schedule;
mod scratch;
mod step;
mod wrapper;

pub(crate) use process::{Cancel, Failure};
pub(crate) use ptx::KernelList;
pub(crate) use schedule::{Outcome, Pool, Task};
pub(crate) use scratch::{Blob, Scratch};
pub(crate) use step::{Artifact, perform};
pub(crate) use wrapper::Wrapper;
