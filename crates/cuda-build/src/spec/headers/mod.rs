//! Headers from another repository, pinned to a commit.

mod checkouts;
mod git;
mod patience;
mod pinned;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::checkouts::Checkouts;
pub(crate) use self::pinned::PinnedHeaders;
use crate::base::text::without_credentials;

/// Headers that the build takes from one commit of a git repository.
///
/// ```no_run
/// use cuda_build::{Build, Headers, Module};
///
/// const COMMIT: &str = "7d49e6c7e2f8896c47f586706e67e1fb215529dc";
/// let cutlass = Headers::git("cutlass", "https://github.com/NVIDIA/cutlass", COMMIT).include("include");
/// Build::new().module(Module::new("gemm").file("kernels/gemm.cu").headers(cutlass)).compile();
/// ```
///
/// The user's own `git` fetches the commit into the shared cache, once per machine, and only if
/// something must be compiled. An offline Cargo never fetches. `CUDA_EMBED_HEADERS_CUTLASS` names a
/// folder to use instead.
#[derive(Clone, PartialEq, Eq)]
#[must_use = "pass it to `.headers`"]
pub struct Headers {
    name: String,
    url: String,
    commit: String,
    includes: Vec<PathBuf>,
}

/// The URL is shown without its credentials.
impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, url, commit, includes } = self;
        f.debug_struct("Headers")
            .field("name", name)
            .field("url", &without_credentials(url))
            .field("commit", commit)
            .field("includes", includes)
            .finish()
    }
}

impl Headers {
    /// `commit` is a full commit id, never a branch or a tag. `name`, in capitals, completes the
    /// variable `CUDA_EMBED_HEADERS_<NAME>`.
    pub fn git(name: impl AsRef<str>, url: impl AsRef<str>, commit: impl AsRef<str>) -> Self {
        Self {
            name: name.as_ref().trim().to_owned(),
            url: url.as_ref().trim().to_owned(),
            commit: commit.as_ref().trim().to_owned(),
            includes: Vec::new(),
        }
    }

    /// Searches this folder of the repository. Without any, its top folder is searched.
    pub fn include(mut self, dir: impl AsRef<Path>) -> Self {
        self.includes.push(dir.as_ref().to_owned());
        self
    }
}
