//! One shared context for each GPU.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaContext;

use crate::driver::Driver;
use crate::error::{Error, ErrorKind};

/// The context of GPU `ordinal`, made current on this thread.
///
/// Every call gives the same value, which lives as long as the process. Two values from
/// `CudaContext::new` would not track each other's buffers.
///
/// ```no_run
/// let stream = cuda_embed_runtime::context(0)?.default_stream();
/// let zeros = stream.alloc_zeros::<f32>(1000)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// With no driver or no such GPU. Unlike `CudaContext::new` it never panics, so a program can fall
/// back to its CPU path.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>, Error> {
    static CONTEXTS: Mutex<BTreeMap<usize, Arc<CudaContext>>> = Mutex::new(BTreeMap::new());

    let driver = Driver::get()?;
    let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(context) = contexts.get(&ordinal) {
        driver.bind(context)?;
        return Ok(context.clone());
    }
    match count(driver)? {
        0 => return Err(Error::no_device()),
        count if ordinal >= count => return Err(no_such_gpu(ordinal, count)),
        _ => {}
    }
    let context = CudaContext::new(ordinal)
        .map_err(|error| Error::from(error).during(format_args!("cannot open GPU {ordinal}")))?;
    contexts.insert(ordinal, context.clone());
    Ok(context)
}

/// How many GPUs this process can use: 0 with no driver or no GPU, where [`context`] says why.
pub fn device_count() -> usize {
    Driver::get().and_then(count).unwrap_or(0)
}

fn count(driver: &Driver) -> Result<usize, Error> {
    let mut count = 0;
    // SAFETY: `cuInit` may be called any number of times, and `count` is writable.
    unsafe {
        driver.cuInit(0)?;
        driver.cuDeviceGetCount(&mut count)?;
    }
    Ok(count as usize)
}

fn no_such_gpu(ordinal: usize, count: usize) -> Error {
    let filter = std::env::var_os("CUDA_VISIBLE_DEVICES")
        .map(|value| format!(" with CUDA_VISIBLE_DEVICES={value:?}"))
        .unwrap_or_default();
    let message = format!(
        "there is no GPU {ordinal}: the driver finds {count}{filter}, numbered from 0. Choose a \
         number below {count}."
    );
    Error::new(ErrorKind::NoDevice, message)
}
