//! Finds a driver call by its name, as libcu++ does in place of linking the driver.

use std::ffi::{CStr, CString, c_char, c_void};

use cuda_embed_sim_driver::code::*;

/// The calls whose later form came after CUDA 12.0, each with its first version. Newest first.
const LATER_FORMS: [(&str, u32); 9] = [
    ("cuCtxCreate_v4", 12050),
    ("cuCtxCreate_v3", 11040),
    ("cuCtxGetDevice_v2", 13000),
    ("cuCtxSynchronize_v2", 13000),
    ("cuMemAdvise_v2", 12020),
    ("cuMemPrefetchAsync_v2", 12020),
    ("cuStreamGetCtx_v2", 12050),
    ("cuStreamGetCaptureInfo_v3", 12030),
    ("cuStreamUpdateCaptureDependencies_v2", 12030),
];
const PER_THREAD_STREAM: u64 = 2;
const SYMBOL_NOT_FOUND: u32 = 1;

fn export(name: &str) -> Option<*mut c_void> {
    let name = CString::new(name).ok()?;
    // SAFETY: both names end in a NUL. With `RTLD_NOLOAD` the call only finds this very library.
    let address = unsafe {
        libc::dlsym(
            libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD),
            name.as_ptr(),
        )
    };
    (!address.is_null()).then_some(address)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress_v2(
    name: *const c_char,
    address: *mut *mut c_void,
    version: u32,
    flags: u64,
    status: *mut u32,
) -> u32 {
    if name.is_null() {
        return INVALID_VALUE;
    }
    let name = CStr::from_ptr(name).to_string_lossy();
    let forms = ["_v4", "_v3", "_v2", ""].map(|form| format!("{name}{form}"));
    let exists = |form: &&String| {
        LATER_FORMS.iter().all(|(later, first)| later != form || *first <= version)
    };
    let streams: &[&str] = if flags == PER_THREAD_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    let found = forms
        .iter()
        .filter(exists)
        .find_map(|form| streams.iter().find_map(|end| export(&format!("{form}{end}"))));
    let _ = give(status, if found.is_some() { 0 } else { SYMBOL_NOT_FOUND });
    give(address, found.unwrap_or_default()).err().unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetProcAddress(
    name: *const c_char,
    address: *mut *mut c_void,
    version: u32,
    flags: u64,
) -> u32 {
    cuGetProcAddress_v2(name, address, version, flags, std::ptr::null_mut())
}

forwards! {
    [ptsz] cudaGetDriverEntryPointByVersion(name: *const c_char, address: *mut *mut c_void, version: u32, flags: u64, status: *mut u32)
        => cuGetProcAddress_v2(name, address, version, flags, status);
    [ptsz] cudaGetDriverEntryPoint(name: *const c_char, address: *mut *mut c_void, flags: u64, status: *mut u32)
        => cuGetProcAddress_v2(name, address, 12000, flags, status);
}
