//! A file that is known by its hash. A pack of device code is fatbins, end to end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use cuda_embed_manifest::json_object;
use cuda_fatbin::{Fatbin, Target};

use crate::base::error::{Error, ErrorKind, Result, bail};

/// A program cannot link more, and GitHub's releases take no larger file.
pub(super) const MAX_BYTES: u64 = 2_000_000_000;
const EXTENSION: &str = ".pack";
/// So many digits of the hash are in a pack's name.
const NAME_DIGITS: usize = 16;

#[derive(Clone, PartialEq)]
pub(crate) struct Pack {
    pub file: String,
    pub size: u64,
    /// BLAKE3, in hex.
    pub hash: String,
}

json_object!(Pack: file, size, hash);

/// The checked contents of packs, by their hashes.
pub(crate) type Packs = HashMap<String, Vec<u8>>;

impl Pack {
    /// The name has a part of the hash, so no server or mirror can hold a stale file under it.
    pub fn new(stem: &str, bytes: Vec<u8>, packs: &mut Packs) -> Result<Self> {
        let (size, hash) = (bytes.len() as u64, blake3::hash(&bytes).to_hex().to_string());
        if size > MAX_BYTES {
            bail!(
                "the pack {stem} would have {size} bytes, and the limit is {MAX_BYTES}. Split the \
                 sources among several libraries, or choose `Compression::Size`"
            );
        }
        let file = format!("{stem}-{}{EXTENSION}", &hash[..NAME_DIGITS]);
        packs.insert(hash.clone(), bytes);
        Ok(Self { file, size, hash })
    }

    /// Whether its name is safe in a path and in an address, and its size within the limit.
    pub fn is_well_formed(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let has_name = self.file.chars().all(is_plain) && self.file.contains(char::is_alphanumeric);
        has_name && self.size <= MAX_BYTES && blake3::Hash::from_hex(&self.hash).is_ok()
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        bytes.len() as u64 == self.size && blake3::hash(bytes).to_hex().as_str() == self.hash
    }

    /// The contents of its file in `dir`. `None` if there is no such file.
    pub fn read_in(&self, dir: &Path) -> Result<Option<Vec<u8>>, String> {
        let (path, mut bytes) = (dir.join(&self.file), Vec::new());
        match File::open(&path).and_then(|file| file.take(self.size + 1).read_to_end(&mut bytes)) {
            Ok(_) if self.matches(&bytes) => Ok(Some(bytes)),
            Ok(_) => {
                Err(format!("{} is damaged, or is not the one that was prebuilt", path.display()))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("{} cannot be read ({error})", path.display())),
        }
    }
}

/// Whether [`Pack::new`] could have given this name.
pub(super) fn is_name(name: &str) -> bool {
    let digits = name.strip_suffix(EXTENSION).and_then(|stem| Some(stem.rsplit_once('-')?.1));
    digits.is_some_and(|it| it.len() == NAME_DIGITS && it.bytes().all(|b| b.is_ascii_hexdigit()))
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("a pack's fatbin cannot be read ({error}); update cuda-build"))
        .or_kind(ErrorKind::Toolkit)
}

/// The fatbins of a device pack.
pub(super) fn fatbins(mut pack: &[u8]) -> Result<Vec<&[u8]>> {
    let mut fatbins = Vec::new();
    while !pack.is_empty() {
        let fatbin = Fatbin::parse(pack).map_err(unreadable)?.bytes();
        pack = &pack[fatbin.len()..];
        fatbins.push(fatbin);
    }
    Ok(fatbins)
}

/// A fatbin with only the entries for `target`, which may be none.
pub(super) fn entries_for(target: Target, fatbin: &[u8]) -> Result<Vec<u8>> {
    let fatbin = Fatbin::parse(fatbin).map_err(unreadable)?;
    let (entries, bytes) = (fatbin.entries(), fatbin.bytes());
    if entries.iter().any(|entry| entry.is_grouped()) {
        bail!(
            "nvcc's `--concat` compresses all targets as one, so they cannot be packed apart; remove it"
        );
    }
    let mut part = join(&[])?;
    let ends = entries.iter().skip(1).map(|entry| entry.offset()).chain([bytes.len()]);
    for (entry, end) in entries.iter().zip(ends).filter(|(entry, _)| entry.target() == target) {
        part.extend_from_slice(&bytes[entry.offset()..end]);
    }
    // The header ends with the size of the entries.
    let size = (part.len() - Fatbin::HEADER_SIZE) as u64;
    part[8..Fatbin::HEADER_SIZE].copy_from_slice(&size.to_le_bytes());
    Ok(part)
}

pub(super) fn join(fatbins: &[Vec<u8>]) -> Result<Vec<u8>> {
    cuda_fatbin::join(&Vec::from_iter(fatbins.iter().map(Vec::as_slice))).map_err(unreadable)
}
