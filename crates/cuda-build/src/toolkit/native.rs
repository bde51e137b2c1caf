//! Asks the driver for this machine's GPUs.

use std::ffi::{CStr, c_char, c_int, c_uint};

use cuda_fatbin::{Arch, Variant};
use libloading::Library;

use super::Toolkit;
use crate::base::env;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
// From cuda.h.
const ERROR_STUB_LIBRARY: c_int = 34;
const ERROR_NO_DEVICE: c_int = 100;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;

type Init = unsafe extern "system" fn(c_uint) -> c_int;
type GetInt = unsafe extern "system" fn(*mut c_int) -> c_int;
type GetDevice = unsafe extern "system" fn(*mut c_int, c_int) -> c_int;
type GetAttribute = unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_int;
type GetName = unsafe extern "system" fn(*mut c_char, c_int, c_int) -> c_int;

pub(crate) struct Gpu {
    pub ordinal: c_int,
    pub name: String,
    pub arch: Arch,
}

impl Gpu {
    /// Why `toolkit` cannot make machine code for this GPU, with the cure.
    pub fn mismatch(&self, toolkit: &Toolkit) -> Option<String> {
        let Self { ordinal, name, arch } = self;
        let (oldest, newest) = (toolkit.archs.first()?.number(), toolkit.archs.last()?.number());
        let (age, cure) = match arch.number() {
            _ if toolkit.archs.contains(arch) => return None,
            number if number < oldest => (
                "too new",
                "an older toolkit's nvcc, or hide the GPU with CUDA_VISIBLE_DEVICES".to_owned(),
            ),
            _ => (
                "too old",
                format!("a newer toolkit's nvcc, or build PTX (compute_{})", {
                    newest.min(oldest.max(arch.number() / 10 * 10))
                }),
            ),
        };
        Some(format!(
            "GPU {ordinal} ({name}) is sm_{arch}, and nvcc {} is {age} for it. \
             Set CUDA_EMBED_NVCC to {cure}",
            toolkit.version
        ))
    }
}

pub(crate) struct Driver {
    /// The newest CUDA that it supports, as 1000 x major + 10 x minor.
    pub version: c_int,
    /// Never empty; the error says why there are none.
    pub gpus: Result<Vec<Gpu>, String>,
}

impl Driver {
    pub fn ask() -> Result<Self, String> {
        // SAFETY: NVIDIA's driver library has no initialiser with preconditions.
        let library = unsafe { Library::new(LIBRARY) }
            .map_err(|_| format!("this machine has no GPU driver ({LIBRARY} does not load)"))?;
        // The driver starts threads of its own, so it must never be unloaded.
        let library: &'static Library = Box::leak(Box::new(library));
        let mut version: c_int = 0;
        // SAFETY: the signature is cuda.h's, and the pointer is to a live integer.
        check(unsafe { function::<GetInt>(library, "cuDriverGetVersion")?(&mut version) })?;
        Ok(Self { version, gpus: gpus(library) })
    }
}

fn gpus(library: &'static Library) -> Result<Vec<Gpu>, String> {
    let mut count: c_int = 0;
    // SAFETY: the signatures are cuda.h's, and the pointer is to a live integer.
    unsafe {
        check(function::<Init>(library, "cuInit")?(0))?;
        check(function::<GetInt>(library, "cuDeviceGetCount")?(&mut count))?;
    }
    env::text("CUDA_VISIBLE_DEVICES");
    check(if count > 0 { 0 } else { ERROR_NO_DEVICE })?;
    let describe = |ordinal: c_int| -> Result<Gpu, String> {
        let (mut device, mut major, mut minor, mut name) = (0, 0, 0, [0u8; 256]);
        // SAFETY: the signatures are cuda.h's, the pointers are to live values, and `name` holds
        // more than the 255 bytes that the driver is offered.
        unsafe {
            check(function::<GetDevice>(library, "cuDeviceGet")?(&mut device, ordinal))?;
            let attribute = function::<GetAttribute>(library, "cuDeviceGetAttribute")?;
            check(attribute(&mut major, COMPUTE_CAPABILITY_MAJOR, device))?;
            check(attribute(&mut minor, COMPUTE_CAPABILITY_MINOR, device))?;
            let get_name = function::<GetName>(library, "cuDeviceGetName")?;
            check(get_name(name.as_mut_ptr().cast(), 255, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let arch = Arch::new((major * 10 + minor).unsigned_abs(), Variant::Plain);
        Ok(Gpu { ordinal, name: name.into_owned(), arch })
    };
    (0..count).map(describe).collect()
}

/// # Safety
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    let symbol = unsafe { library.get::<F>(name.as_bytes()) };
    symbol.map(|symbol| *symbol).map_err(|_| format!("the GPU driver lacks {name}"))
}

fn check(code: c_int) -> Result<(), String> {
    Err(match code {
        0 => return Ok(()),
        ERROR_STUB_LIBRARY => format!("{LIBRARY} is the toolkit's stub, which sees no GPU"),
        ERROR_NO_DEVICE if env::text("CUDA_VISIBLE_DEVICES").is_some() => {
            "the driver finds no GPU that CUDA_VISIBLE_DEVICES allows".to_owned()
        }
        ERROR_NO_DEVICE => "the driver finds no GPU".to_owned(),
        _ => format!("the GPU driver fails with error {code}"),
    })
}
