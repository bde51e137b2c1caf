//! Errors, digests, paths and the environment. This folder uses no other.

pub(crate) mod cargo;
pub(crate) mod code_page;
pub(crate) mod digest;
pub(crate) mod env;
pub(crate) mod error;
pub(crate) mod package;
pub(crate) mod sorted;
pub(crate) mod text;
pub(crate) mod warnings;
pub(crate) mod watch;
