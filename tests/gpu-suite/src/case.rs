//! What a case is, and how it checks a result.

use std::fmt::Debug;
use std::sync::Arc;

use cuda_embed_runtime::{Error, ErrorKind};
use cudarc::driver::sys::CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
use cudarc::driver::{CudaStream, DriverError};

/// One check on a real GPU. Each must compare something that a kernel computed.
#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub run: fn() -> Outcome,
    /// A variable to set for its process.
    pub environment: Option<(&'static str, &'static str)>,
    /// It cannot pass under `compute-sanitizer`, mostly since it makes the driver fail on purpose.
    pub provokes_errors: bool,
}

/// A [`Case`] that is named after its function.
macro_rules! case {
    ($function:ident $(, $field:ident: $value:expr)*) => {
        $crate::case::Case {
            $($field: $value,)*
            ..$crate::case::Case::new(stringify!($function), $function)
        }
    };
}
pub(crate) use case;

impl Case {
    pub const fn new(name: &'static str, run: fn() -> Outcome) -> Self {
        Self { name, run, environment: None, provokes_errors: false }
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

/// Why a case did not pass.
pub enum Stop {
    /// This machine lacks what it needs.
    Skipped(String),
    /// Every call succeeded, but the result differs from the CPU's.
    Wrong(String),
    Error(String),
}

impl<E: std::error::Error + 'static> From<E> for Stop {
    fn from(error: E) -> Self {
        // A driver can be new enough for the machine code and too old for the PTX.
        let any: &dyn std::error::Error = &error;
        let is_too_old = any.downcast_ref().map(Error::kind) == Some(ErrorKind::DriverTooOld)
            || any.downcast_ref() == Some(&DriverError(CUDA_ERROR_UNSUPPORTED_PTX_VERSION));
        match is_too_old {
            true => Self::Skipped(format!("needs a newer driver: {error}")),
            false => Self::Error(error.to_string()),
        }
    }
}

/// The default stream of GPU 0.
pub fn stream() -> Outcome<Arc<CudaStream>> {
    Ok(cuda_embed_runtime::context(0)?.default_stream())
}

/// Ten times the major version plus the minor one.
pub fn capability(stream: &CudaStream) -> Outcome<u32> {
    let (major, minor) = stream.context().compute_capability()?;
    Ok((10 * major + minor) as u32)
}

/// As `cuDriverGetVersion` gives it: 12040 is CUDA 12.4.
pub fn driver_version() -> Outcome<i32> {
    let mut version = 0;
    // SAFETY: `version` is writable.
    unsafe { cudarc::driver::sys::cuDriverGetVersion(&mut version).result()? };
    Ok(version)
}

pub fn skip_unless(condition: bool, need: &str) -> Outcome {
    if condition { Ok(()) } else { Err(Stop::Skipped(format!("needs {need}"))) }
}

/// Compares the GPU's values with the CPU's.
pub fn expect<T: PartialEq + Debug>(gpu: &[T], cpu: impl IntoIterator<Item = T>) -> Outcome {
    let cpu: Vec<T> = cpu.into_iter().collect();
    match (0..gpu.len().max(cpu.len())).find(|&index| gpu.get(index) != cpu.get(index)) {
        None => Ok(()),
        Some(index) => Err(Stop::Wrong(format!(
            "value {index} is {:?} on the GPU and {:?} on the CPU",
            gpu.get(index),
            cpu.get(index)
        ))),
    }
}

/// Checks that a call failed with `kind`, and that its message holds `words`.
pub fn expect_error<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) -> Outcome {
    match result {
        Err(error) if error.kind() == kind && error.to_string().contains(words) => Ok(()),
        Err(error) => Err(Stop::Error(format!(
            "wanted {kind:?} with {words:?}, got {:?}: {error}",
            error.kind()
        ))),
        Ok(_) => Err(Stop::Wrong(format!("wanted {kind:?}, but the call succeeded"))),
    }
}
