//! Links with NVIDIA's nvJitLink, which reads and compiles images as a driver does and needs no GPU.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::Library;

type Linker = *mut c_void;

/// nvJitLink can loop for ever on a damaged input, so `SIGALRM` ends the process after this time.
const TIME_LIMIT_SECONDS: u32 = 60;

#[cfg(unix)]
unsafe extern "C" {
    safe fn alarm(seconds: u32) -> u32;
}

#[cfg(not(unix))]
fn alarm(_: u32) {}

/// One image to link.
pub struct Input {
    /// What the log calls it.
    pub name: String,
    /// What the bytes are.
    pub kind: Kind,
    /// PTX ends in a NUL.
    pub bytes: Vec<u8>,
}

/// The values of `nvJitLinkInputType`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Kind {
    Cubin = 1,
    Ptx = 2,
    Fatbin = 4,
}

/// The library that `cargo xtask test` fetched. A test that calls this is `#[ignore]`d, and has
/// `nvidias_own_linker` in its name, by which that task runs it.
pub fn library() -> PathBuf {
    std::env::var_os("NVJITLINK_LIBRARY").expect("NVJITLINK_LIBRARY is not set").into()
}

/// The cubin for `arch`, such as `sm_90`, or the error log.
pub fn link(library: &Path, arch: &str, inputs: &[Input]) -> Result<Vec<u8>, String> {
    // SAFETY: loading nvJitLink runs no code with preconditions.
    let library = Box::leak(Box::new(unsafe { Library::new(library) }.unwrap()));
    macro_rules! call {
        ($name:expr, $($argument:expr => $type:ty),*) => {
            // SAFETY: the types are those of `nvJitLink.h`, and each pointer outlives the call.
            unsafe {
                library.get::<unsafe extern "C" fn($($type),*) -> u32>($name).unwrap()($($argument),*)
            }
        };
    }
    let (mut linker, arch) = (ptr::null_mut(), CString::new(format!("-arch={arch}")).unwrap());
    // With its cache nvJitLink calls the driver, which may be the stand-in that is calling it.
    let options = [arch.as_ptr(), c"-no-cache".as_ptr()];
    let created = call!("nvJitLinkCreate",
        &mut linker => *mut Linker, 2 => u32, options.as_ptr() => *const *const c_char);
    assert_eq!(created, 0, "nvJitLink does not take {arch:?}");

    alarm(TIME_LIMIT_SECONDS);
    let is_linked = inputs.iter().all(|Input { name, kind, bytes }| {
        let name = CString::new(name.as_str()).unwrap();
        0 == call!("nvJitLinkAddData", linker => Linker, *kind as u32 => u32,
            bytes.as_ptr() => *const u8, bytes.len() => usize, name.as_ptr() => *const c_char)
    }) && 0 == call!("nvJitLinkComplete", linker => Linker);
    alarm(0);

    let read = |getter: &str| {
        let mut len = 0;
        call!(&*format!("{getter}Size"), linker => Linker, &mut len => *mut usize);
        let mut bytes = vec![0; len + 1];
        call!(getter, linker => Linker, bytes.as_mut_ptr() => *mut u8);
        (bytes, len)
    };
    let result = if is_linked {
        let (cubin, len) = read("nvJitLinkGetLinkedCubin");
        Ok(cubin[..len].to_vec())
    } else {
        let (log, _) = read("nvJitLinkGetErrorLog");
        Err(CStr::from_bytes_until_nul(&log).unwrap().to_string_lossy().into_owned())
    };
    call!("nvJitLinkDestroy", &mut linker => *mut Linker);
    result
}
