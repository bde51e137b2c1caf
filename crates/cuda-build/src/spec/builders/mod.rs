//! What a build script calls. These types only collect settings.

mod build;
mod module;
mod options;

pub use build::Build;
pub use module::Module;
pub(crate) use module::SourceRequest;
pub use options::Compression;
pub(crate) use options::Options;
