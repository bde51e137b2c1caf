//! Launches, and questions about kernels.

use std::cell::RefCell;
use std::ptr;

use cuda_embed_sim_driver::code::*;
use cuda_embed_sim_driver::exports;
use cuda_embed_sim_driver::function::*;
use cuda_embed_sim_driver::launch::{Arguments, Attribute, LaunchConfig, Shape, cuLaunchKernelEx};
use cuda_embed_sim_driver::occupancy::*;
use cuda_embed_sim_driver::state::{self, Handle};

use crate::errors::{INVALID_CONFIGURATION, MISSING_CONFIGURATION, check, dispatch, remember};
use crate::registry::kernel;

/// `dim3`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3([u32; 3]);

/// `cudaLaunchConfig_t`.
#[repr(C)]
pub struct Config {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

thread_local! {
    /// The `<<<>>>` of each launch whose arguments are being evaluated.
    static PUSHED: RefCell<Vec<(Dim3, Dim3, usize, Handle)>> = const { RefCell::new(Vec::new()) };
}

fn shape(Dim3(grid): Dim3, Dim3(block): Dim3, shared_bytes: usize) -> Result<Shape, u32> {
    let shape = Shape {
        grid,
        block,
        shared_bytes: shared_bytes.try_into().or(Err(INVALID_VALUE))?,
        ..Shape::default()
    };
    require(shape.is_possible(65535), INVALID_CONFIGURATION).map(|()| shape)
}

unsafe fn launch(
    function: usize,
    shape: Shape,
    args: Arguments,
    stream: Handle,
) -> Result<(), u32> {
    let kernel = kernel(function)?;
    check(state::dispatch("cuLaunchKernel", |state| {
        state.launch(kernel, stream, shape, args, ptr::null())
    }))
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: Handle,
) -> u32 {
    PUSHED.with_borrow_mut(|pushed| pushed.push((grid, block, shared_bytes, stream)));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaPopCallConfiguration(
    grid: *mut Dim3,
    block: *mut Dim3,
    shared_bytes: *mut usize,
    stream: *mut Handle,
) -> u32 {
    let Some(pushed) = PUSHED.with_borrow_mut(Vec::pop) else {
        return remember(MISSING_CONFIGURATION);
    };
    (*grid, *block, *shared_bytes, *stream) = pushed;
    0
}

/// A stub keeps the result for good and ignores a failure, so the kernel is looked up at its launch.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaGetKernel(handle: *mut usize, function: usize) -> u32 {
    give(handle, function).map_or_else(remember, |()| 0)
}

exports! { via dispatch;
    [ptsz]
    fn cudaLaunchKernel(function: usize, grid: Dim3, block: Dim3, args: Arguments, shared: usize, stream: Handle) |()| {
        launch(function, shape(grid, block, shared)?, args, stream)
    }

    [ptsz]
    fn __cudaLaunchKernel(function: usize, grid: Dim3, block: Dim3, args: Arguments, shared: usize, stream: Handle) |()| {
        launch(function, shape(grid, block, shared)?, args, stream)
    }

    [ptsz]
    fn cudaLaunchCooperativeKernel(function: usize, grid: Dim3, block: Dim3, args: Arguments, shared: usize, stream: Handle) |()| {
        launch(function, Shape { is_cooperative: true, ..shape(grid, block, shared)? }, args, stream)
    }

    [ptsz]
    fn cudaLaunchKernelExC(config: Option<&Config>, function: usize, args: Arguments) |()| {
        let &Config { grid, block, shared_bytes, stream, attributes, attribute_count } = config.ok_or(INVALID_VALUE)?;
        let Shape { grid, block, shared_bytes, .. } = shape(grid, block, shared_bytes)?;
        let config = LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count };
        check(cuLaunchKernelEx(Some(&config), kernel(function)?, args, ptr::null()))
    }

    fn cudaGetKernel(handle: *mut Handle, function: usize) |()| {
        give(handle, kernel(function)?)
    }

    // `cudaFuncAttributes` has three sizes of eight bytes, and then the other attributes in order.
    fn cudaFuncGetAttributes(out: *mut [u32; 35], function: usize) |()| {
        let (kernel, mut fields) = (kernel(function)?, [0; 35]);
        let others = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14].into_iter().zip(6..);
        for (attribute, field) in [(1, 0), (2, 2), (3, 4)].into_iter().chain(others) {
            check(cuFuncGetAttribute(&mut fields[field], attribute, kernel))?;
        }
        give(out, fields)
    }
}

forwards! {
    cudaGetFuncBySymbol(out: *mut Handle, function: usize) => cuKernelGetFunction(out, kernel(function)?);
    cudaFuncSetAttribute(function: usize, attribute: u32, value: u32) => cuFuncSetAttribute(kernel(function)?, attribute, value);
    cudaFuncSetCacheConfig(function: usize, config: u32) => cuFuncSetCacheConfig(kernel(function)?, config);
    cudaFuncSetSharedMemConfig(function: usize, config: u32) => cuFuncSetSharedMemConfig(kernel(function)?, config);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut u32, function: usize, threads: i32, shared: usize)
        => cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel(function)?, threads, shared);
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: *mut u32, function: usize, threads: i32, shared: usize)
        => cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel(function)?, threads, shared);
    cudaOccupancyAvailableDynamicSMemPerBlock(bytes: *mut usize, function: usize, blocks: i32, threads: i32)
        => cuOccupancyAvailableDynamicSMemPerBlock(bytes, kernel(function)?, blocks, threads);
}
