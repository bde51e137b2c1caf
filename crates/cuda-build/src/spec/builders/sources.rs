//! The ways to name sources that `Module` and `Library` share.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub(crate) enum SourceRequest {
    File(PathBuf),
    Glob(String),
    Inline(PathBuf),
}

macro_rules! source_methods {
    () => {
        /// Adds a source.
        pub fn file(mut self, path: impl AsRef<std::path::Path>) -> Self {
            self.sources.push(SourceRequest::File(path.as_ref().to_owned()));
            self
        }

        /// Adds sources.
        pub fn files(self, paths: impl IntoIterator<Item = impl AsRef<std::path::Path>>) -> Self {
            paths.into_iter().fold(self, Self::file)
        }

        /// Adds the sources that match a pattern such as `"kernels/**/*.cu"`, sorted. No match is
        /// an error.
        pub fn glob(mut self, pattern: impl AsRef<str>) -> Self {
            self.sources.push(SourceRequest::Glob(pattern.as_ref().to_owned()));
            self
        }
    };
}
pub(super) use source_methods;
