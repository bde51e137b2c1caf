//! cuda-build with the real nvcc. Most tests run the `script` binary as Cargo would.
#![cfg(unix)]

mod budgets;
mod cache;
mod cargo;
mod citizen;
mod constants;
mod discovery;
mod documented;
mod errors;
mod faults;
mod flags;
mod harness;
mod headers;
mod host;
mod host_edits;
mod incremental;
mod judge;
mod last_build;
mod layers;
mod layouts;
mod libraries;
mod linking;
mod links;
mod machines;
mod manual;
mod messages;
mod only;
mod options;
mod prebuilt;
mod reproducible;
mod sccache;
mod setup_commands;
mod stale;
mod targets;
mod timings;
mod tuning_page;
