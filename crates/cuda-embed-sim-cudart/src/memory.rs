//! Memory, copies and variables.

use std::ffi::c_void;

use cuda_embed_sim_driver::code::*;
use cuda_embed_sim_driver::copy::*;
use cuda_embed_sim_driver::exports;
use cuda_embed_sim_driver::memory::*;
use cuda_embed_sim_driver::state::{self, Handle};

use crate::errors::{INVALID_MEMCPY_DIRECTION, check, dispatch};
use crate::registry::variable;

/// The start of `cudaPointerAttributes`.
#[repr(C)]
pub struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: u64,
    on_host: u64,
}

/// Each side is an address with its pitch. `kind` is a `cudaMemcpyKind`.
fn copy(
    to: (u64, usize),
    from: (u64, usize),
    (width, height): (usize, usize),
    kind: u32,
    stream: Handle,
) -> u32 {
    if kind > 4 {
        return INVALID_MEMCPY_DIRECTION;
    }
    let to = Rows { address: to.0, pitch: to.1, is_device: matches!(kind, 1 | 3) };
    let from = Rows { address: from.0, pitch: from.1, is_device: matches!(kind, 2 | 3) };
    state::dispatch("cuMemcpy", |state| {
        state.transfer(stream, Transfer { to, from, width, height })
    })
}

/// One side of a copy, at `offset` of a variable. The copy checks its own bounds.
unsafe fn inside(symbol: usize, offset: usize) -> Result<(u64, usize), u32> {
    let (address, size) = variable(symbol)?;
    Ok((address + size.min(offset as u64), 0))
}

exports! { via dispatch;
    fn cudaMalloc(address: *mut u64, len: usize) |()| {
        if len == 0 { give(address, 0) } else { check(cuMemAlloc_v2(address, len)) }
    }

    fn cudaMallocManaged(address: *mut u64, len: usize, flags: u32) |()| {
        if len == 0 { give(address, 0) } else { check(cuMemAllocManaged(address, len, flags)) }
    }

    fn cudaGetSymbolAddress(address: *mut u64, symbol: usize) |()| {
        give(address, variable(symbol)?.0)
    }

    fn cudaGetSymbolSize(size: *mut u64, symbol: usize) |()| {
        give(size, variable(symbol)?.1)
    }

    fn cudaPointerGetAttributes(out: *mut PointerAttributes, address: u64) |()| {
        give(out, match describe(address) {
            None => PointerAttributes { kind: 0, device: -2, on_device: 0, on_host: address },
            Some((2, false, ..)) => PointerAttributes { kind: 2, device: 0, on_device: address, on_host: 0 },
            Some((_, is_managed, ..)) => {
                PointerAttributes { kind: if is_managed { 3 } else { 1 }, device: 0, on_device: address, on_host: address }
            }
        })
    }
}

forwards! {
    cudaMallocPitch(address: *mut u64, pitch: *mut usize, width: usize, height: usize) => cuMemAllocPitch_v2(address, pitch, width, height, 4);
    [ptsz] cudaMallocAsync(address: *mut u64, len: usize, stream: Handle) => cuMemAllocAsync(address, len, stream);
    [ptsz] cudaMallocFromPoolAsync(address: *mut u64, len: usize, pool: Handle, stream: Handle) => cuMemAllocFromPoolAsync(address, len, pool, stream);
    cudaMallocHost(address: *mut u64, len: usize) => cuMemAllocHost_v2(address, len);
    cudaHostAlloc(address: *mut u64, len: usize, flags: u32) => cuMemHostAlloc(address, len, flags);
    cudaHostRegister(start: *mut u8, len: usize, flags: u32) => cuMemHostRegister_v2(start, len, flags);
    cudaHostUnregister(address: u64) => cuMemHostUnregister(address);
    cudaHostGetDevicePointer(device: *mut u64, address: u64, flags: u32) => cuMemHostGetDevicePointer_v2(device, address, flags);
    cudaFree(address: u64) => cuMemFree_v2(address);
    [ptsz] cudaFreeAsync(address: u64, stream: Handle) => cuMemFreeAsync(address, stream);
    cudaFreeHost(address: u64) => cuMemFreeHost(address);
    cudaMemGetInfo(free: *mut u64, total: *mut u64) => cuMemGetInfo_v2(free, total);
    cudaMemAdvise(address: u64) => cuMemAdvise(address);
    [ptsz] cudaMemPrefetchAsync(address: u64) => cuMemPrefetchAsync(address);
    [ptsz] cudaStreamAttachMemAsync(stream: Handle, address: u64, len: usize, flags: u32) => cuStreamAttachMemAsync(stream, address, len, flags);
    cudaDeviceGetDefaultMemPool(pool: *mut Handle, device: i32) => cuDeviceGetDefaultMemPool(pool, device);
    cudaDeviceGetMemPool(pool: *mut Handle, device: i32) => cuDeviceGetMemPool(pool, device);
    cudaDeviceSetMemPool(device: i32, pool: Handle) => cuDeviceSetMemPool(device, pool);
    cudaMemPoolCreate(pool: *mut Handle, properties: *const c_void) => cuMemPoolCreate(pool, properties);
    cudaMemPoolDestroy(pool: Handle) => cuMemPoolDestroy(pool);
    cudaMemPoolTrimTo(pool: Handle, kept: usize) => cuMemPoolTrimTo(pool, kept);
    cudaMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut c_void) => cuMemPoolGetAttribute(pool, attribute, value);
    cudaMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const c_void) => cuMemPoolSetAttribute(pool, attribute, value);

    [ptds] cudaMemcpy(to: u64, from: u64, len: usize, kind: u32) => copy((to, 0), (from, 0), (len, 1), kind, 0);
    [ptsz] cudaMemcpyAsync(to: u64, from: u64, len: usize, kind: u32, stream: Handle) => copy((to, 0), (from, 0), (len, 1), kind, stream);
    [ptds] cudaMemcpy2D(to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize, kind: u32)
        => copy((to, to_pitch), (from, from_pitch), (width, height), kind, 0);
    [ptsz] cudaMemcpy2DAsync(to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize, kind: u32, stream: Handle)
        => copy((to, to_pitch), (from, from_pitch), (width, height), kind, stream);
    [ptds] cudaMemcpyToSymbol(symbol: usize, from: u64, len: usize, offset: usize, kind: u32)
        => copy(inside(symbol, offset)?, (from, 0), (len, 1), kind, 0);
    [ptsz] cudaMemcpyToSymbolAsync(symbol: usize, from: u64, len: usize, offset: usize, kind: u32, stream: Handle)
        => copy(inside(symbol, offset)?, (from, 0), (len, 1), kind, stream);
    [ptds] cudaMemcpyFromSymbol(to: u64, symbol: usize, len: usize, offset: usize, kind: u32)
        => copy((to, 0), inside(symbol, offset)?, (len, 1), kind, 0);
    [ptsz] cudaMemcpyFromSymbolAsync(to: u64, symbol: usize, len: usize, offset: usize, kind: u32, stream: Handle)
        => copy((to, 0), inside(symbol, offset)?, (len, 1), kind, stream);
    [ptds] cudaMemset(to: u64, value: i32, len: usize) => cuMemsetD8_v2(to, value as u8, len);
    [ptsz] cudaMemsetAsync(to: u64, value: i32, len: usize, stream: Handle) => cuMemsetD8Async(to, value as u8, len, stream);
    [ptds] cudaMemset2D(to: u64, pitch: usize, value: i32, width: usize, height: usize) => cuMemsetD2D8_v2(to, pitch, value as u8, width, height);
    [ptsz] cudaMemset2DAsync(to: u64, pitch: usize, value: i32, width: usize, height: usize, stream: Handle)
        => cuMemsetD2D8Async(to, pitch, value as u8, width, height, stream);
}
