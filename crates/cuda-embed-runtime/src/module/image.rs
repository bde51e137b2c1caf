//! A module's bytes: where they come from, and the checks before the driver sees them.

use std::ffi::c_void;
use std::path::Path;
use std::slice;

use cuda_fatbin::{Fatbin, Image, ImageKind};

use super::{Module, Place};
use crate::error::{Error, ErrorKind};

/// Gives bytes the alignment that nvcc gives a fatbin.
#[repr(C, align(8))]
pub struct Aligned<T>(pub T);

pub(crate) enum Code {
    Static(&'static [u8]),
    /// Words, for their alignment. A NUL follows the `len` bytes.
    Owned {
        words: Box<[u64]>,
        len: usize,
    },
    Absent {
        cause: &'static str,
        is_check_only: bool,
    },
}

impl Code {
    /// Checks and copies an image. `name` is for the error.
    pub(crate) fn copy(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let bytes = Image::parse(bytes).map_err(|error| invalid(name, error))?.bytes();
        let mut words = vec![0u64; bytes.len() / 8 + 1].into_boxed_slice();
        // SAFETY: `words` is longer than `bytes`.
        unsafe { words.as_mut_ptr().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(Self::Owned { words, len: bytes.len() })
    }

    /// All that is stored, a final NUL included.
    pub(super) fn raw(&self) -> &[u8] {
        match self {
            Self::Static(bytes) => bytes,
            // SAFETY: `words` holds at least `len + 1` bytes.
            Self::Owned { words, len } => unsafe {
                slice::from_raw_parts(words.as_ptr().cast(), len + 1)
            },
            Self::Absent { .. } => &[],
        }
    }

    pub(super) fn image(&self) -> Result<Image<'_>, cuda_fatbin::Error> {
        Image::parse(self.raw())
    }

    /// An image whose start can go to a driver that takes no length.
    pub(crate) fn for_driver(&self, name: &str) -> Result<Image<'_>, Error> {
        self.for_driver_at(Place::default(), name)
    }

    /// As [`Self::for_driver`], for one of several images.
    pub(super) fn for_driver_at(&self, place: Place, name: &str) -> Result<Image<'_>, Error> {
        let bytes = self.raw().get(place.0..).unwrap_or_default();
        let image = Image::parse(bytes).map_err(|error| invalid(name, error))?;
        match image.kind() {
            ImageKind::Ptx if self.raw().last() != Some(&0) => {
                Err(invalid(name, "its PTX does not end in a NUL"))
            }
            ImageKind::Ptx => Ok(image),
            _ if !image.bytes().as_ptr().cast::<u64>().is_aligned() => {
                Err(invalid(name, "it is not aligned to 8 bytes"))
            }
            _ => Ok(image),
        }
    }
}

fn invalid(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidImage, format!("`{name}` cannot be loaded: {cause}"))
}

/// `__fatBinC_Wrapper_t` of `fatbinary_section.h`, up to the last field that is needed.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const u8,
}

const WRAPPER_MAGIC: u32 = 0x4662_43B1;

impl Module {
    /// Copies a cubin, a fatbin or PTX text, such as NVRTC's output. It needs no driver.
    ///
    /// # Errors
    /// If `bytes` is none of those, or is cut short.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::copy("image", bytes.as_ref())
    }

    /// Reads a cubin, fatbin or PTX file, whatever its extension. It needs no driver.
    ///
    /// # Errors
    /// If the file cannot be read, and as [`Self::from_bytes`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot read `{}`: {error}", path.display()))
        })?;
        let code = Code::copy(&path.to_string_lossy(), &bytes)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self::new(name.into(), code, None, &[]))
    }

    /// Copies the fatbin behind the struct that nvcc passes to `__cudaRegisterFatBinary`.
    ///
    /// # Errors
    /// If `wrapper` is null or is not that struct, and as [`Self::from_bytes`].
    ///
    /// # Safety
    /// Unless null, `wrapper` must point to 16 readable bytes. If they are that struct, the fatbin
    /// that it points to must be readable for the length that its header gives.
    pub unsafe fn from_wrapper(wrapper: *const c_void) -> Result<Self, Error> {
        let name = "fatbin wrapper";
        if wrapper.is_null() {
            return Err(invalid(name, "the pointer is null"));
        }
        // SAFETY: the caller's promise.
        let Wrapper { magic, version, fatbin } =
            unsafe { wrapper.cast::<Wrapper>().read_unaligned() };
        if magic != WRAPPER_MAGIC {
            let cause = format!(
                "it starts with {magic:#x}, not {WRAPPER_MAGIC:#x}. For a fatbin itself use \
                 `Module::from_bytes`"
            );
            return Err(invalid(name, cause));
        }
        if !matches!(version, 1 | 2) {
            return Err(invalid(name, format!("its version is {version}; 1 and 2 are known")));
        }
        if fatbin.is_null() {
            return Err(invalid(name, "its pointer to the fatbin is null"));
        }
        // SAFETY: the caller's promise.
        let header = unsafe { slice::from_raw_parts(fatbin, Fatbin::HEADER_SIZE) };
        let len = Fatbin::declared_size(header).map_err(|error| invalid(name, error))?;
        // SAFETY: the caller's promise.
        Self::copy(name, unsafe { slice::from_raw_parts(fatbin, len) })
    }

    pub(crate) fn copy(name: &'static str, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self::new(name.into(), Code::copy(name, bytes)?, None, &[]))
    }
}
