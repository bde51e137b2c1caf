//! Gets packs: from the prebuilt folder, a mirror, the cache or the author's server, in that order.

use std::fs::File;
use std::path::Path;

use super::{Pack, Packs};
use crate::base::cargo::Cargo;
use crate::base::digest::{Digest, Key};
use crate::base::error::{Result, bail};
use crate::base::package::Package;
use crate::base::watch::Watch;
use crate::exec::{Entry, Store, create_private_dir};
use crate::spec::mirror::{PACKS_VARIABLE, Place};

/// The folder of the cache in which builds take turns at a download.
const LOCKS: &str = "pack-locks";

pub(crate) struct Supply<'a> {
    pub package: &'a Package,
    /// Where the packs are that the prebuilt folder lacks.
    pub place: Option<Place>,
    pub store: Store,
}

/// The packs of one product, as far as they are on this machine.
#[derive(Default)]
pub(crate) struct Gathered {
    pub packs: Packs,
    /// Those that only a download can give.
    pub missing: Vec<Pack>,
}

fn key(pack: &Pack) -> Digest {
    Key::new("pack").add(&pack.hash).finish()
}

impl Supply<'_> {
    /// Reads what needs no network. The error says why a pack cannot be had at all.
    pub fn gather(
        &self,
        wanted: &[&Pack],
        folder: &Path,
        watch: &mut Watch,
    ) -> Result<Gathered, String> {
        let mut gathered = Gathered::default();
        for &pack in wanted {
            if gathered.packs.contains_key(&pack.hash) {
                continue;
            }
            let mut bytes = pack.read_in(folder)?;
            if let (None, Some(Place::Folder(mirror))) = (&bytes, &self.place) {
                watch.candidate(self.package, &mirror.join(&pack.file));
                bytes = pack.read_in(mirror)?;
            }
            let file = &pack.file;
            match (bytes.or_else(|| self.cached(pack)), &self.place) {
                (Some(bytes), _) => _ = gathered.packs.insert(pack.hash.clone(), bytes),
                (None, Some(Place::Address(_))) => gathered.missing.push(pack.clone()),
                (None, Some(Place::Folder(mirror))) => {
                    let mirror = mirror.display();
                    return Err(format!(
                        "{mirror} has no {file}; `cargo cuda-embed fetch --to DIR` fills such a folder"
                    ));
                }
                (None, None) => {
                    return Err(format!(
                        "{file} is not in the folder, and neither `.prebuilt_url` nor {PACKS_VARIABLE} says where it is"
                    ));
                }
            }
        }
        Ok(gathered)
    }

    /// Why nothing can be downloaded, if that is so.
    pub fn obstacle(&self, cargo: &Cargo) -> Option<String> {
        let Some(Place::Address(address)) = &self.place else { return None };
        let cause = match cargo.why_offline() {
            Some(why) => format!("Cargo is offline ({why})"),
            None if cfg!(feature = "download") => return None,
            None => "cuda-build's feature `download` is off".to_owned(),
        };
        Some(format!(
            "its device code must be downloaded from {address}, but {cause}. Set {PACKS_VARIABLE} \
             to a folder that has the packs, which `cargo cuda-embed fetch --to DIR` fills"
        ))
    }

    pub fn needs_missing_feature(&self) -> bool {
        matches!(self.place, Some(Place::Address(_))) && !cfg!(feature = "download")
    }

    fn cached(&self, pack: &Pack) -> Option<Vec<u8>> {
        Some(self.store.get(&key(pack))?.files.pop()?.0).filter(|bytes| pack.matches(bytes))
    }

    /// Spares later builds on this machine the download.
    pub fn remember(&self, pack: &Pack, bytes: &[u8]) {
        self.store.put(&key(pack), &Entry::new(pack.file.clone(), vec![bytes.to_vec()]));
    }

    /// Calls `download` unless another build has done so meanwhile. With no lock, each does its own.
    #[cfg_attr(not(feature = "download"), expect(dead_code))]
    pub(super) fn once(
        &self,
        pack: &Pack,
        download: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let _lock = self.store.dir().map(|cache| {
            create_private_dir(&cache.join(LOCKS))?;
            // Packs share 256 files, so that these never pile up.
            let file = File::create(cache.join(LOCKS).join(&pack.hash[..2]))?;
            file.lock().map(|()| file)
        });
        match self.cached(pack) {
            Some(bytes) => Ok(bytes),
            None => download().inspect(|bytes| self.remember(pack, bytes)),
        }
    }

    pub fn download(&self, packs: &[&Pack], cargo: &Cargo) -> Result<Packs> {
        match (&self.place, self.obstacle(cargo)) {
            _ if packs.is_empty() => Ok(Packs::new()),
            #[cfg(feature = "download")]
            (Some(Place::Address(address)), None) => {
                super::download::all(packs, address, self, cargo).inspect(|_| self.store.evict())
            }
            (_, why) => bail!(Fetch: "cannot get {}: {}", packs[0].file, why.unwrap_or_default()),
        }
    }
}
