//! A checked [`Headers`], and the folder that holds its files.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::git::{self, Failure};
use super::{Checkouts, Headers, patience};
use crate::base::cargo::Cargo;
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result, bail, list};
use crate::base::package::{Package, slashed};
use crate::base::sorted::sort_by;
use crate::base::warnings::warn;
use crate::exec::Store;
use crate::spec::mirror::{self, Place};

/// The lengths of a SHA-1 and a SHA-256 commit id.
const ID_LENGTHS: [usize; 2] = [40, 64];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PinnedHeaders {
    name: String,
    url: String,
    commit: String,
    /// Relative to `root`.
    includes: Vec<PathBuf>,
    /// The label of the repository's top folder. It may not exist before [`Self::fetch`].
    pub root: String,
    /// Where the commit is kept. `None` if the user's variable replaces the fetch.
    checkouts: Option<Checkouts>,
}

/// Headers that were ready when a build began.
pub(crate) struct Fetched<'a> {
    headers: &'a PinnedHeaders,
    time: Option<SystemTime>,
}

impl Fetched<'_> {
    /// The true cause of a failed build, if something has touched the cache's copy since.
    pub fn interference(&self) -> Option<Error> {
        let PinnedHeaders { name, commit, checkouts, .. } = self.headers;
        let since = checkouts.as_ref()?.intact_since(commit);
        (since.is_none() || since != self.time).then(|| {
            let message = format!(
                "the cache's copy of the headers `{name}` was removed or changed during this \
                 build. Build again, which fetches them anew"
            );
            Error::new(message).or_kind(ErrorKind::Io)
        })
    }
}

impl PinnedHeaders {
    /// Checks the requests and chooses their folders, without git or the network.
    pub fn all(requests: &[Headers], package: &Package) -> Result<Vec<Self>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let store = Store::from_env(&package.dir)?;
        let mirror = match Place::of_packs(None, package)? {
            Some(Place::Folder(dir)) => Some(dir),
            _ => None,
        };
        let filled = mirror::fetch_dir();
        let new = |headers: &Headers| {
            let commit = headers.commit.to_ascii_lowercase();
            let mirror = mirror
                .as_deref()
                .filter(|dir| Checkouts::in_cache(dir).fetch_time(&commit).is_some());
            Self::new(headers, filled.as_deref().or(mirror).or(store.dir()), package)
        };
        requests.iter().map(new).collect()
    }

    fn new(headers: &Headers, cache: Option<&Path>, package: &Package) -> Result<Self> {
        let Headers { name, url, commit, includes } = headers;
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_name_char)
        {
            bail!(
                "{name:?} cannot name headers, since the name is part of a variable; use ASCII letters, digits, `-` and `_`"
            );
        }
        if url.is_empty() {
            bail!("the headers `{name}` have no URL; write `Headers::git(name, url, commit)`");
        }
        if !ID_LENGTHS.contains(&commit.len()) || !commit.chars().all(|c| c.is_ascii_hexdigit()) {
            bail!(
                "the headers `{name}` are pinned to {commit:?}, which is not a full commit id. A branch, a tag or a short id can come to mean other code. Write all 40 digits, which `git rev-parse` or `git ls-remote` prints"
            );
        }
        let commit = commit.to_ascii_lowercase();
        let mut includes =
            includes.iter().map(|dir| inside_repository(name, dir)).collect::<Result<Vec<_>>>()?;
        if includes.is_empty() {
            includes.push(PathBuf::new());
        }
        let (root, checkouts) = match env::path(&variable(name)) {
            Some(dir) => (package.dir.join(dir), None),
            None => {
                let shared =
                    cache.map(Checkouts::in_cache).filter(|shared| shared.can_hold(&commit));
                let checkouts = shared.unwrap_or_else(|| Checkouts::in_cache(&package.out_dir));
                (checkouts.folder(&commit), Some(checkouts))
            }
        };
        let root = package.label(&root);
        Ok(Self { name: name.clone(), url: url.clone(), commit, includes, root, checkouts })
    }

    /// The labels of the folders to search.
    pub fn include_dirs(&self) -> impl Iterator<Item = String> {
        self.includes
            .iter()
            .map(|dir| slashed(Path::new(&self.root).join(dir).components().as_path()))
    }

    /// What stands for the top folder wherever the builder's own path must not show.
    pub fn shown_root(&self) -> String {
        format!("${}", self.name)
    }

    /// The name of a file or folder that is the same on every machine, if it is one of these.
    pub fn shown(&self, label: &str) -> Option<String> {
        let rest = Path::new(label).strip_prefix(&self.root).ok()?;
        Some(format!("{}/{}", self.shown_root(), slashed(rest)))
    }

    /// The variable that replaces the fetch, if it is set.
    pub fn replaced_by(&self) -> Option<String> {
        self.checkouts.is_none().then(|| variable(&self.name))
    }

    /// What the build script asked for, the same on every machine. Prebuilt folders store it.
    pub fn setting(&self) -> String {
        let includes = Vec::from_iter(self.includes.iter().map(|dir| slashed(dir)));
        format!("{}@{}:{}", self.name, self.commit, includes.join(","))
    }

    /// Makes the include folders exist, with git if need be.
    pub fn fetch(&self, package: &Package) -> Result<Fetched<'_>> {
        if let Some(checkouts) = &self.checkouts {
            let changed = checkouts.fill_once(&self.commit, |scratch, tree| {
                if let Some(why) = Cargo::running(package).why_offline() {
                    return Err(self.cannot_fetch(
                        &format!("the cache has no intact copy, and Cargo is offline ({why})"),
                        "Build once with the network",
                    ));
                }
                git::check_out(&self.url, &self.commit, &package.dir, scratch, tree)
                    .map_err(|failure| self.explain(failure))
            })?;
            if let Some(aside) = changed {
                warn(format!(
                    "the cache's copy of the headers `{}` had changed, so it was moved to {} and \
                     fetched again. To build with your own edits, set {} to a folder that has them",
                    self.name,
                    aside.display(),
                    variable(&self.name)
                ));
            }
        }
        let time = self.checkouts.as_ref().and_then(|checkouts| checkouts.fetch_time(&self.commit));
        let (fetched, root) = (Fetched { headers: self, time }, package.locate(&self.root));
        match self.includes.iter().find(|dir| !root.join(dir).is_dir()) {
            Some(dir) => Err(fetched
                .interference()
                .unwrap_or_else(|| self.missing_include_error(&root, dir))),
            None => Ok(fetched),
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::NoGit(why) => self.cannot_fetch(&format!("git cannot be started ({why})"), "Install git and put it on PATH"),
            Failure::NoRoom(why) => self.cannot_fetch(&why.to_string(), "Make room, or choose another folder with CUDA_EMBED_CACHE"),
            Failure::Unreachable(said) => self.cannot_fetch(&format!("git cannot read the repository:\n{said}"), "Check the network, the URL and your access to it"),
            Failure::Silent => self.cannot_fetch(&format!("the server sent nothing for {} seconds", patience::limit().as_secs()), &format!("Check the network and the URL, allow more seconds with {}", patience::VARIABLE)),
            Failure::NoSuchCommit => self.cannot_fetch("the repository has no such commit", "Correct the id in the build script; `git ls-remote` lists those of the branches and tags. Or push the commit"),
            Failure::Local(said) => self.cannot_fetch(&format!("git cannot write the files:\n{said}"), "Make room, or choose another folder with CUDA_EMBED_CACHE"),
        }
    }

    fn cannot_fetch(&self, cause: &str, cure: &str) -> Error {
        let Self { name, url, commit, .. } = self;
        Error::new(format!(
            "cannot fetch the headers `{name}`, commit {commit} of {url}: {cause}\n{cure}, or set {} to a folder that has these files",
            variable(name)
        ))
        .or_kind(ErrorKind::Fetch)
    }

    fn missing_include_error(&self, top: &Path, dir: &Path) -> Error {
        let (name, root, dir) = (&self.name, top.display(), slashed(dir));
        Error::new(match self.replaced_by() {
            Some(variable) if !top.is_dir() => format!(
                "{variable} names {root}, which is not a folder. Set it to the absolute path of a copy of {}",
                self.url
            ),
            Some(variable) => format!(
                "{variable} names {root}, which has no folder `{dir}`. Set it to the repository's top folder, the one that holds `{dir}`"
            ),
            None => {
                let entries = fs::read_dir(top).into_iter().flatten().flatten();
                let folders = entries.filter(|entry| entry.path().is_dir());
                let mut names =
                    Vec::from_iter(folders.map(|entry| entry.file_name().display().to_string()));
                sort_by(&mut names, Ord::cmp);
                format!(
                    "the headers `{name}` have no folder `{dir}` at commit {}; correct the `.include`. The top folders are: {}. Submodules are not fetched: give each a `Headers::git` of its own",
                    self.commit,
                    list(names)
                )
            }
        })
    }
}

fn variable(name: &str) -> String {
    format!("CUDA_EMBED_HEADERS_{}", name.to_ascii_uppercase().replace(['-', '.'], "_"))
}

/// `dir` as a plain relative path, whichever separator it was written with.
fn inside_repository(name: &str, dir: &Path) -> Result<PathBuf> {
    let dir = PathBuf::from(dir.to_string_lossy().trim().replace('\\', "/"));
    let parts = dir.components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        bail!(
            "the headers `{name}` include {}, which is outside their repository; write a relative path without `..`",
            dir.display()
        );
    }
    Ok(parts.collect())
}
