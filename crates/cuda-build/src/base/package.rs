//! The package being built, and names for its files that hold in any checkout.

use std::path::{Component, Path, PathBuf};

use crate::base::env;
use crate::base::error::{Result, bail};

const OUT_DIR_LABEL: &str = "$OUT_DIR";

#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    pub dir: PathBuf,
    pub out_dir: PathBuf,
}

impl Package {
    pub fn from_cargo() -> Result<Self> {
        let (Some(dir), Some(out_dir)) =
            (env::unwatched("CARGO_MANIFEST_DIR"), env::unwatched("OUT_DIR"))
        else {
            bail!("OUT_DIR or CARGO_MANIFEST_DIR is not set: call cuda-build from build.rs");
        };
        let name = env::unwatched("CARGO_PKG_NAME").unwrap_or_default();
        let version = env::unwatched("CARGO_PKG_VERSION").unwrap_or_default();
        Ok(Self { name, version, dir: dir.into(), out_dir: out_dir.into() })
    }

    /// Our part of `OUT_DIR`.
    pub fn work_dir(&self) -> PathBuf {
        self.out_dir.join("cuda-embed")
    }

    /// Cargo leaves these files in what it takes from a registry, from git or from a vendor folder.
    pub fn is_downloaded(&self) -> bool {
        self.dir.join(".cargo-checksum.json").exists()
            || self.dir.ancestors().any(|dir| dir.join(".cargo-ok").exists())
    }

    /// `path` without the parts that differ between checkouts and profiles.
    pub fn label(&self, path: &Path) -> String {
        let portable: PathBuf = match path.strip_prefix(&self.out_dir) {
            Ok(rest) => Path::new(OUT_DIR_LABEL).join(rest),
            Err(_) => path.strip_prefix(&self.dir).unwrap_or(path).to_owned(),
        };
        let tidy: PathBuf = portable.components().filter(|c| *c != Component::CurDir).collect();
        match slashed(&tidy) {
            label if label.is_empty() => ".".to_owned(),
            label => label,
        }
    }

    /// The absolute path of a label.
    pub fn locate(&self, label: &str) -> PathBuf {
        match Path::new(label).strip_prefix(OUT_DIR_LABEL) {
            Ok(rest) => self.out_dir.join(rest),
            Err(_) if label == "." => self.dir.clone(),
            Err(_) => self.dir.join(label),
        }
    }

    /// A label as an argument of a compiler that runs in the package's folder. It stays relative
    /// so that `__FILE__` does.
    pub fn argument(&self, label: &str) -> String {
        if label.starts_with(OUT_DIR_LABEL) {
            slashed(&self.locate(label))
        } else if label.starts_with(['-', '@', '=']) {
            format!("./{label}")
        } else {
            label.to_owned()
        }
    }

    /// The prefixes that [`Self::label`] removes, each with its replacement, outermost first.
    pub fn prefixes(&self) -> [(&Path, &'static str); 2] {
        [(&self.dir, "."), (&self.out_dir, OUT_DIR_LABEL)]
    }
}

/// A path as text, with `/` on every system.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
