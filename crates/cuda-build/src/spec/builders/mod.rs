//! What a build script calls. These types only collect settings.

mod budget;

mod library;
mod module;
mod options;
mod sources;

pub use budget::Budget;

pub use library::{Cudart, Library};
pub use module::Module;
pub use options::Compression;
pub(crate) use options::{Options, shared_options};
pub(crate) use sources::SourceRequest;
