//! A module: device code that is loaded once for every GPU.

mod explain;
mod image;
mod included;
mod kernels;
#[cfg(feature = "read-images")]
mod listing;
mod loading;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use cuda_fatbin::Target;

pub(crate) use explain::Wanted;
pub use image::Aligned;
pub(crate) use image::Code;
pub use included::Included;
use kernels::Kernels;
use loading::{Library, Place};

use crate::entry::{GlobalEntry, KernelTable};
use crate::error::{Error, ErrorKind};

/// Device code: a module of [`embed!`](crate::embed), or a ready-made cubin, fatbin or PTX.
///
/// It is loaded on first use, once, and then serves every GPU, context and thread. A load that
/// failed is tried again at the next use. Dropping a module unloads it, so keep it for as long as
/// its kernels run or a graph holds them.
///
/// ```no_run
/// let module = cuda_embed_runtime::Module::from_file("kernels/vendor.fatbin")?;
/// module.preload(&*cuda_embed_runtime::context(0)?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Module {
    name: Cow<'static, str>,
    libraries: Mutex<BTreeMap<Place, Library>>,
    code: Code,
    /// For each kernel and then each variable, its image's offset as a little-endian `u32`. Empty
    /// if one image holds them all.
    places: &'static [u8],
    kernels: Kernels,
    pub(crate) globals: &'static [GlobalEntry],
}

/// A module that `cuda-build` compiled. `fatbin` is aligned to 8.
pub const fn embedded_module(
    name: &'static str,
    fatbin: &'static [u8],
    kernels: &'static KernelTable,
    globals: &'static [GlobalEntry],
) -> Module {
    Module::new(Cow::Borrowed(name), Code::Static(fatbin), Some(kernels), globals)
}

/// A module of an incremental or partial build. `fatbins` is aligned to 8, and so is each of them.
pub const fn sharded_module(
    name: &'static str,
    fatbins: &'static [u8],
    places: &'static [u8],
    kernels: &'static KernelTable,
    globals: &'static [GlobalEntry],
) -> Module {
    let mut module = embedded_module(name, fatbins, kernels, globals);
    module.places = places;
    module
}

/// A module that was left out, or only checked. `cause` says why.
pub const fn absent_module(
    name: &'static str,
    cause: &'static str,
    is_check_only: bool,
    kernels: &'static KernelTable,
    globals: &'static [GlobalEntry],
) -> Module {
    Module::new(Cow::Borrowed(name), Code::Absent { cause, is_check_only }, Some(kernels), globals)
}

/// A ready-made image. `bytes` is aligned to 8, and PTX ends in a NUL.
pub const fn image_module(name: &'static str, bytes: &'static [u8]) -> Module {
    Module::new(Cow::Borrowed(name), Code::Static(bytes), None, &[])
}

impl Module {
    const fn new(
        name: Cow<'static, str>,
        code: Code,
        kernels: Option<&'static KernelTable>,
        globals: &'static [GlobalEntry],
    ) -> Self {
        Self {
            name,
            code,
            kernels: Kernels::new(kernels),
            globals,
            places: &[],
            libraries: Mutex::new(BTreeMap::new()),
        }
    }

    /// The name from `build.rs`, or that of a ready-made image's file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The fatbin, cubin or PTX text. Empty in a check-only build.
    ///
    /// After an incremental build these are several fatbins, end to end. A driver that is given
    /// them loads only the first.
    pub fn bytes(&self) -> &[u8] {
        if !self.places.is_empty() {
            return self.code.raw();
        }
        self.code.image().map_or(self.code.raw(), |image| image.bytes())
    }

    /// The targets that it has code for: machine code from old to new, then PTX.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = Target> + use<> {
        let image = self.code.image().ok();
        let entries = image.iter().flat_map(|image| image.entries());
        let mut targets: Vec<_> = entries.map(|entry| entry.target()).collect();
        targets.sort_unstable();
        targets.dedup();
        targets.into_iter()
    }

    /// Fails if the module was left out, or only checked.
    pub(crate) fn require_code(&self) -> Result<(), Error> {
        let Code::Absent { cause, is_check_only } = self.code else { return Ok(()) };
        let kind = if is_check_only { ErrorKind::CheckOnly } else { ErrorKind::NoImage };
        let message = format!("module `{}` has no device code, because {cause}.", self.name);
        Err(Error::new(kind, message))
    }
}

/// The same as [`Module::bytes`], so that a [`Linker`](crate::Linker) takes a module.
impl AsRef<[u8]> for Module {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets: Vec<_> = self.targets().map(|target| target.to_string()).collect();
        f.debug_struct("Module").field("name", &self.name).field("targets", &targets).finish()
    }
}
