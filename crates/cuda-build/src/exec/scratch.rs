//! A build's temporary files. They live in `OUT_DIR`, which Cargo locks, so the next run can
//! remove what a killed one left.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::digest::Digest;
use crate::base::error::{Cannot, Result, bail};
use cuda_embed_manifest::json;

use super::store::create_private_dir;

/// The last part of every step's folder, by which its path can be found in a tool's output.
pub(crate) const STEP_DIR: &str = "cuda-embed-step";

/// A file in the scratch folder. It counts by its contents.
#[derive(Clone)]
pub(crate) struct Blob {
    pub path: PathBuf,
    pub digest: Digest,
}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl Blob {
    pub fn parse<T: json::FromJson>(&self) -> Result<T> {
        json::parse(&String::from_utf8_lossy(&self.read()?)).cannot("read", &self.path)
    }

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
        check_space(&dir)?;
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

/// Fails if the disk is full, which a tool may report as anything or not at all.
pub(super) fn check_space(dir: &Path) -> Result<()> {
    let probe = dir.join("space.probe");
    if let Err(error) = fs::write(&probe, vec![1u8; 1 << 16]).and_then(|()| fs::remove_file(&probe))
    {
        bail!(Io: "cannot write to {}: {error}. Free some space there and build again", dir.display());
    }
    Ok(())
}
