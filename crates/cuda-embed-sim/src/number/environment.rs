//! Kernels run on the program's own thread, whose CPU may be set to round up or to flush.

use std::ffi::c_int;

/// Room for a `fenv_t`.
type Environment = [u64; 8];

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// `FE_DFL_ENV`.
const DEFAULT: *const Environment = std::ptr::without_provenance(usize::MAX);

/// Runs `work` with IEEE's default rounding, and then restores the thread's own settings.
pub(crate) fn with_default_rounding<T>(work: &mut dyn FnMut() -> T) -> T {
    let mut saved = Environment::default();
    // SAFETY: `saved` is larger than a `fenv_t`, and is restored only after it was filled.
    unsafe {
        fegetenv(&mut saved);
        fesetenv(DEFAULT);
        let result = std::hint::black_box(work)();
        fesetenv(&saved);
        result
    }
}
