//! What `<<<>>>` turns into: the caller pushes a configuration, and the kernel's stub pops it and
//! launches. CUDA 12 launches with `cudaLaunchKernel`, and CUDA 13 with `__cudaLaunchKernel`.

use std::cell::RefCell;
use std::slice;

use stand_in_cudart::{Event, FAIL_VARIABLE, Launch};

use crate::{
    INVALID_CONFIGURATION, INVALID_DEVICE_FUNCTION, MISSING_CONFIGURATION, record, registry, status,
};

const MOST_THREADS: u64 = 1024;
/// `cudaStreamPerThread`.
const PER_THREAD_STREAM: usize = 2;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

impl Dim3 {
    fn count(self) -> u64 {
        self.0.iter().fold(1, |count, side| count.saturating_mul(u64::from(*side)))
    }
}

thread_local!(static PUSHED: RefCell<Vec<(Dim3, Dim3, usize, usize)>> = const { RefCell::new(Vec::new()) });

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: usize,
) -> u32 {
    PUSHED.with_borrow_mut(|pushed| pushed.push((grid, block, shared_bytes, stream)));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaPopCallConfiguration(
    grid: *mut Dim3,
    block: *mut Dim3,
    shared_bytes: *mut usize,
    stream: *mut usize,
) -> i32 {
    let popped = PUSHED.with_borrow_mut(Vec::pop).ok_or(MISSING_CONFIGURATION);
    // SAFETY: nvcc's stub passes four of its local variables.
    status(popped.map(|popped| unsafe { (*grid, *block, *shared_bytes, *stream) = popped }))
}

/// A kernel's handle is the address of its host function.
#[unsafe(no_mangle)]
extern "C" fn __cudaGetKernel(handle: &mut usize, host_function: usize) -> i32 {
    status(
        registry::kernel(host_function)
            .map(|_| *handle = host_function)
            .ok_or(INVALID_DEVICE_FUNCTION),
    )
}

/// # Safety
/// `args` points at one pointer for each of the kernel's parameters.
unsafe fn launch(
    handle: usize,
    grid: Dim3,
    block: Dim3,
    args: *const *const u8,
    shared_bytes: usize,
    stream: usize,
) -> Result<(), i32> {
    let kernel = registry::kernel(handle).ok_or(INVALID_DEVICE_FUNCTION)?;
    if grid.count() == 0 || !(1..=MOST_THREADS).contains(&block.count()) {
        return Err(INVALID_CONFIGURATION);
    }
    if let Ok(code) = std::env::var(FAIL_VARIABLE) {
        return Err(code.parse().unwrap());
    }
    let args = kernel.params().iter().enumerate().map(|(index, param)| {
        // SAFETY: each pointer leads to a value of its parameter's type.
        unsafe { slice::from_raw_parts(*args.add(index), param.size() as usize) }.to_vec()
    });
    record(Event::Launch(Launch {
        kernel: registry::shown(&kernel),
        grid: grid.0,
        block: block.0,
        shared_bytes,
        stream,
        args: args.collect(),
    }));
    Ok(())
}

macro_rules! launchers {
    ($($name:ident: $default_stream:expr,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: usize, grid: Dim3, block: Dim3, args: *const *const u8, shared_bytes: usize, stream: usize) -> i32 {
            let stream = if stream == 0 { $default_stream } else { stream };
            // SAFETY: the runtime's own function asks the same of its caller.
            status(unsafe { launch(handle, grid, block, args, shared_bytes, stream) })
        }
    )*};
}

launchers! {
    cudaLaunchKernel: 0,
    __cudaLaunchKernel: 0,
    cudaLaunchKernel_ptsz: PER_THREAD_STREAM,
    __cudaLaunchKernel_ptsz: PER_THREAD_STREAM,
}
