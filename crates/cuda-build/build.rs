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

fn fingerprint(paths: &[&str]) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for path in paths.iter().map(Path::new).filter(|path| path.exists()) {
        hash_tree(path, &mut hasher)?;
        println!("cargo::rerun-if-changed={}", path.display());
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn main() -> io::Result<()> {
    // The sibling crates are here only in a checkout. A registry's are pinned by their version.
    let all = fingerprint(&["src", "../cuda-fatbin/src", "../cuda-embed-manifest/src"])?;
    println!("cargo::rustc-env=CUDA_BUILD_FINGERPRINT={all}");
    let executor =
        fingerprint(&["src/exec/step.rs", "src/exec/perform.rs", "src/exec/process.rs"])?;
    println!("cargo::rustc-env=CUDA_BUILD_EXECUTOR_FINGERPRINT={executor}");
    // `doctor` runs outside Cargo, and `cc` needs to know the platform.
    println!("cargo::rustc-env=CUDA_BUILD_HOST={}", std::env::var("TARGET").unwrap_or_default());
    Ok(())
}
