//! Links with NVIDIA's nvJitLink, which needs no GPU.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr;

use libloading::Library;

use crate::linker::Input;

type Linker = *mut c_void;

/// nvJitLink can loop for ever on a damaged input, so `SIGALRM` ends the process after this time.
const TIME_LIMIT_SECONDS: u32 = 60;

unsafe extern "C" {
    safe fn alarm(seconds: u32) -> u32;
}

/// The linked cubin, or the error log.
pub unsafe fn link(library: &Path, gpu: u32, inputs: &[Input]) -> Result<Vec<u8>, String> {
    let library = Box::leak(Box::new(Library::new(library).unwrap()));
    macro_rules! call {
        ($name:expr, $($argument:expr => $type:ty),*) => {
            library.get::<unsafe extern "C" fn($($type),*) -> u32>($name).unwrap()($($argument),*)
        };
    }
    let (mut linker, arch) = (ptr::null_mut(), CString::new(format!("-arch=sm_{gpu}")).unwrap());
    let options = [arch.as_ptr()];
    let created = call!("nvJitLinkCreate",
        &mut linker => *mut Linker, 1 => u32, options.as_ptr() => *const *const c_char);
    assert_eq!(created, 0);

    alarm(TIME_LIMIT_SECONDS);
    let is_linked = inputs.iter().all(|Input { name, kind, bytes }| {
        // From `CUjitInputType` to `nvJitLinkInputType`: cubin, PTX, fatbin.
        let kind = [1, 2, 4][*kind as usize];
        0 == call!("nvJitLinkAddData", linker => Linker, kind => u32, bytes.as_ptr() => *const u8,
            bytes.len() => usize, name.as_ptr() => *const c_char)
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
