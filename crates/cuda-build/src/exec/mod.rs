//! Runs steps in parallel and through the cache. This folder knows nothing of CUDA.
//!
//! A build is ordinary `async` code that awaits [`Engine::attempt`] for each [`Step`]. The engine polls
//! that code on one thread and runs the steps on others, so a result can decide which steps follow.

mod cluster;
mod command;
mod engine;
mod files;
mod join;
mod limits;
mod memory;
mod meter;
mod once;
mod peaks;
mod perform;
mod process;
mod progress;
mod promise;
mod remote_pool;
mod scratch;
mod stack;
mod step;
mod store;
mod task;
mod turn;
mod wrapper;

pub(crate) use cluster::Cluster;
pub(crate) use command::Command;
pub(crate) use engine::{Engine, Finished, Purpose};
pub(crate) use files::{Files, TrackedFile, is_newer};
pub(crate) use join::{join, try_join, try_join_all};
pub(crate) use limits::Limits;
pub(crate) use meter::{Measurement, Site};
pub(crate) use once::Once;
pub(crate) use peaks::PeakNames;
pub(crate) use perform::{Workspace, link};
pub(crate) use process::{Cancel, Failure, Invocation, die_with_parent};
pub(crate) use progress::announce;
pub(crate) use scratch::{Blob, STEP_DIR, Scratch};
pub(crate) use stack::on_own_stack;
pub(crate) use step::{FunctionInput, Output, STEP_DIR_PLACEHOLDER, Step, THREADS_PLACEHOLDER};
pub(crate) use store::{Entry, create_private_dir};
pub use store::{Store, Usage, parse_size};
pub(crate) use wrapper::Wrapper;
