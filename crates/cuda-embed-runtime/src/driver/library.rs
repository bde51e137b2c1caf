//! Finds the same `libcuda` that cudarc uses, without panicking.

use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;

/// The name that a program linked against the driver asks for.
pub(crate) const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Whether the C library is linked statically. Loading a shared library then fails or crashes.
///
/// `cfg(target_feature)` would miss a flag that only the final crate was given.
#[cfg(target_os = "linux")]
pub(super) fn is_static_program() -> bool {
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const std::ffi::c_char) -> *mut c_void;
    }
    // SAFETY: null is `RTLD_DEFAULT`, and the name ends in a NUL.
    unsafe { dlsym(std::ptr::null_mut(), c"malloc".as_ptr()) }.is_null()
}

/// A static C runtime is no obstacle on Windows.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_static_program() -> bool {
    false
}

/// Loads the driver through cudarc, since a second copy would not know cudarc's handles.
pub(super) fn find() -> Option<&'static Library> {
    // cudarc has `is_culib_present` and `culib` only when it loads the driver itself, and no `cfg`
    // tells us which way it was built. Where they exist, this import hides the two functions below.
    #[allow(unused_imports)]
    use cudarc::driver::sys::*;
    // SAFETY: loading the driver runs no code with preconditions, and `culib` panics only if it
    // is absent.
    unsafe { is_culib_present().then(|| culib()) }
}

static LINKED: OnceLock<Library> = OnceLock::new();

/// Under `dynamic-linking` the driver is in the process already, and opening it gives that copy.
#[allow(dead_code)]
unsafe fn is_culib_present() -> bool {
    // SAFETY: as in `find`.
    unsafe { Library::new(NAME) }.map(|library| LINKED.get_or_init(|| library)).is_ok()
}

#[allow(dead_code)]
unsafe fn culib() -> &'static Library {
    LINKED.wait()
}

/// The file that holds the function at `address`.
#[cfg(target_os = "linux")]
pub(super) fn path_of(address: *const c_void) -> Option<String> {
    use std::ffi::{CStr, c_char, c_int};
    unsafe extern "C" {
        fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    }
    let mut info = [std::ptr::null(); 4];
    // SAFETY: `Dl_info` is four pointers, and the first is the file's name or null.
    unsafe {
        (dladdr(address, &mut info) != 0 && !info[0].is_null())
            .then(|| CStr::from_ptr(info[0]).to_string_lossy().into_owned())
    }
}

/// Only Linux toolkits have a stub, which is the one case that needs the path.
#[cfg(not(target_os = "linux"))]
pub(super) fn path_of(_: *const c_void) -> Option<String> {
    None
}
