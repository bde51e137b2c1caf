//! A build's temporary files. They live in `OUT_DIR`, which Cargo locks, so the next run can
//! remove what a killed one left.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::digest::Digest;
use crate::base::error::{Cannot, Result};
use crate::cache::create_private_dir;

/// The last part of every step's folder, by which its path can be found in a tool's output.
pub(super) const STEP_DIR: &str = "cuda-embed-step";

/// A file in the scratch folder.
#[derive(Clone)]
pub(crate) struct Blob {
    pub path: PathBuf,
    pub digest: Digest,
}

impl Blob {
    pub fn read(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).cannot("read", &self.path)
    }
}

pub(crate) struct Scratch {
    pub dir: PathBuf,
    next: AtomicUsize,
}

impl Scratch {
    pub fn create(parent: &Path) -> Result<Self> {
        let all: PathBuf = parent.join("scratch");
        let _ = fs::remove_dir_all(&all);
        // A new name, in case a killed build's compiler still writes to the old one.
        let dir: PathBuf = all.join(std::process::id().to_string());
        fs::create_dir_all(parent)
            .and_then(|()| create_private_dir(&dir))
            .cannot("create", &dir)?;
        Ok(Self { dir, next: AtomicUsize::new(0) })
    }

    fn new_path(&self) -> PathBuf {
        self.dir.join(self.next.fetch_add(1, Ordering::Relaxed).to_string())
    }

    pub fn new_dir(&self) -> Result<PathBuf> {
        let dir: PathBuf = self.new_path().join(STEP_DIR);
        fs::create_dir_all(&dir).cannot("create", &dir)?;
        Ok(dir)
    }

    pub fn remove(&self, dir: &Path) {
        let _ = fs::remove_dir_all(dir);
    }

    pub fn store(&self, bytes: &[u8]) -> Result<Blob> {
        self.store_hashed(bytes, blake3::hash(bytes))
    }

    pub fn store_hashed(&self, bytes: &[u8], digest: Digest) -> Result<Blob> {
        let path: PathBuf = self.new_path();
        fs::write(&path, bytes).cannot("write", &path)?;
        Ok(Blob { path, digest })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.dir.parent().unwrap_or(&self.dir));
    }
}
