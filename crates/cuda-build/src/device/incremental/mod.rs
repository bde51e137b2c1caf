//! Compiles some kernels of a module and not others: `only`, and incremental builds.
//!
//! The front end makes link-time IR of a whole file quickly, and nvlink then optimises the kernels
//! that it is asked for. `grouping` deals the kernels into shards, each of which becomes a fatbin.
//! A shard's run of nvlink is cached by the fingerprint of all that the shard reaches, in place of
//! the IR's bytes. `program` makes that fingerprint from `lowered` and `outline`.
//! `host_edit` uses one fingerprint of a whole source to spare a library its device compile.

mod choosing;
mod functions;
mod grouping;
mod host_edit;
mod images;
mod layout;
mod lowered;
mod normal_form;
mod outline;
mod program;
mod shard_ptx;
mod steps;
mod tokens;

pub(crate) use choosing::require_match;
