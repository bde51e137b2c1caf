//! Collects the error messages of the driver's compiler and linker.

use std::ffi::{c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::CUjit_option::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
};

/// The JIT options that a driver call takes to write its log.
pub(crate) struct JitLog {
    pub(crate) count: c_uint,
    pub(crate) options: *mut c_uint,
    pub(crate) values: *mut *mut c_void,
}

impl JitLog {
    const CAPACITY: usize = 16 * 1024;

    /// Gives the result of `run` and the log. The driver may keep the options until `run` ends.
    pub(crate) fn collect<T>(run: impl FnOnce(Self) -> T) -> (T, String) {
        let mut buffer = vec![0u8; Self::CAPACITY];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER as _, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as _];
        let mut values = [buffer.as_mut_ptr().cast(), ptr::without_provenance_mut(Self::CAPACITY)];
        let result =
            run(Self { count: 2, options: options.as_mut_ptr(), values: values.as_mut_ptr() });
        let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
        (result, String::from_utf8_lossy(text).trim().to_owned())
    }
}
