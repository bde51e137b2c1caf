//! Hashes of contents and of keys.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::path::Path;

pub(crate) type Digest = blake3::Hash;

pub(crate) fn of_file(path: &Path) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize())
}

/// A hash of a sequence of parts, in which no two sequences run together.
pub(crate) struct Key(blake3::Hasher);

impl Key {
    pub fn new(purpose: &str) -> Self {
        let mut key = Self(blake3::Hasher::new());
        key.add(purpose);
        key
    }

    /// A key for a result that this crate's own code shapes.
    pub fn versioned(purpose: &str) -> Self {
        let mut key = Self::new(purpose);
        key.add(env!("CARGO_PKG_VERSION")).add(env!("CUDA_BUILD_FINGERPRINT"));
        key
    }

    /// A key for a result that only the code that runs steps can shape.
    pub fn versioned_by_executor(purpose: &str) -> Self {
        let mut key = Self::new(purpose);
        key.add(env!("CUDA_BUILD_EXECUTOR_FINGERPRINT"));
        key
    }

    /// Adds all that `Hash` sees of a value. The result holds only on this platform.
    pub fn add_value(&mut self, value: &impl Hash) -> &mut Self {
        let mut bytes = Collected(Vec::new());
        value.hash(&mut bytes);
        self.add(bytes.0)
    }

    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let bytes: &[u8] = part.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    pub fn add_all<T: AsRef<[u8]>>(&mut self, parts: impl IntoIterator<Item = T>) -> &mut Self {
        let count: usize = parts.into_iter().map(|part| _ = self.add(part)).count();
        self.add((count as u64).to_le_bytes())
    }

    pub fn finish(&self) -> Digest {
        self.0.finalize()
    }

    pub fn hex(&self) -> String {
        self.finish().to_hex().to_string()
    }
}

/// Keeps the bytes that `Hash` writes, since its own 64 bits are too few for a key.
struct Collected(Vec<u8>);

impl Hasher for Collected {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
