//! The content-addressed cache. Whatever goes wrong in it costs time and nothing else.

mod files;
mod header_search;
pub(crate) mod record;
mod store;

pub(crate) use files::Files;
pub(crate) use store::{Entry, create_private_dir};
pub use store::{Store, Usage};
