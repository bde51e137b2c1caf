//! Format 2, which docs/internals/formats.md describes.
//!
//! Users commit and publish these, so all that is stored here is fixed for good. A change that an
//! older reader must not ignore needs a new `FORMAT`.

use std::collections::BTreeMap;

use cuda_embed_manifest::{HostInterface, Interface, json_object};
use cuda_fatbin::Target;

use super::Pack;
use crate::base::sorted::map_of;

pub(super) const FORMAT: u32 = 2;

/// What a folder knows of one module, or of one library for one Rust target.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Record {
    pub format: u32,
    /// The version of the compiler, such as `13.0.88`.
    pub nvcc: String,
    /// Those that are not at their defaults, so that a new setting leaves old folders valid.
    pub settings: BTreeMap<String, Vec<String>>,
    /// The hash of each source and header. `null` is one that would shadow a header if it existed.
    pub files: BTreeMap<String, Option<String>>,
    /// The names of the system's and of fetched headers, which a file in an include folder would shadow.
    pub outside_headers: Vec<String>,
    /// The device code, by its target's name. A record of types alone has none.
    pub packs: BTreeMap<String, Pack>,
    /// `None` for a module, and in a record of types alone.
    pub host: Option<HostCode>,
    /// The types of a module.
    pub interface: Option<Interface>,
    /// The types of a library.
    pub host_interface: Option<HostInterface>,
}

json_object!(Record: format, nvcc, settings, files, [outside_headers], [packs], [host], [interface], [host_interface]);

/// The part of a library that does not depend on the GPU.
#[derive(Clone, PartialEq)]
pub(crate) struct HostCode {
    /// The name and version of the host compiler, for people.
    pub compiler: String,
    /// The objects, end to end. This pack always lies in the folder.
    pub pack: Pack,
    pub objects: Vec<HostObject>,
    /// The package's own files that were read, in which shared variables are looked up.
    pub read: Vec<String>,
    /// Whether the device link took in static libraries of the package.
    pub links_archives: bool,
    /// The host compiler's libraries that the objects need, such as `stdc++`.
    pub runtimes: Vec<String>,
    /// What they take from those and from the C library, each with the version that first had it.
    pub imports: BTreeMap<String, String>,
    /// The static CUDA runtime, if it was published.
    pub cudart: Option<Pack>,
}

json_object!(HostCode: compiler, pack, objects, read, [links_archives], runtimes, imports, [cudart]);

/// A device pack has one fatbin for each object that has a `symbol` or a `section`, in their order.
#[derive(Clone, PartialEq)]
pub(crate) struct HostObject {
    pub size: u64,
    /// The undefined symbol that stands for its fatbin.
    pub symbol: Option<String>,
    /// The empty section that its fatbin belongs in, for device-linked code.
    pub section: Option<String>,
}

json_object!(HostObject: size, [symbol], [section]);

impl Record {
    /// A target that this release cannot name is passed over.
    pub fn device_packs(&self) -> BTreeMap<Target, &Pack> {
        map_of(self.packs.iter().filter_map(|(name, pack)| Some((name.parse().ok()?, pack))))
    }

    pub fn all_packs(&self) -> impl Iterator<Item = &Pack> {
        let of_host =
            self.host.iter().flat_map(|host| [&host.pack].into_iter().chain(&host.cudart));
        self.packs.values().chain(of_host)
    }
}
