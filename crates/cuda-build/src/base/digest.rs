//! Hashes of contents and of keys.

use std::fs::File;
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
