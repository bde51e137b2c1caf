//! What a build script calls. These types only collect settings.

mod budget;
mod build;
mod library;
mod module;
mod options;
mod sources;

pub use budget::Budget;
pub use build::Build;
pub use library::{Cudart, Library};
pub use module::Module;
pub use options::Compression;
pub(crate) use options::Options;
pub(crate) use sources::SourceRequest;
