//! Fingerprints this crate's own code. Cached results depend on it, and a version number does not
//! tell two git revisions apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut children: Vec<PathBuf> = entries.collect::<io::Result<_>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash_tree(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=CUDA_BUILD_FINGERPRINT={:016x}", hasher.finish());
    // `doctor` runs outside Cargo, and `cc` needs to know the platform.
    println!("cargo::rustc-env=CUDA_BUILD_HOST={}", std::env::var("TARGET").unwrap_or_default());
    Ok(())
}
