//! The GPU, and the context that the runtime makes for a thread that has none.

use std::sync::OnceLock;

use cuda_embed_sim_driver::code::*;
use cuda_embed_sim_driver::context::*;
use cuda_embed_sim_driver::device::*;
use cuda_embed_sim_driver::exports;
use cuda_embed_sim_driver::state::Handle;

use crate::errors::{check, dispatch};

const RUNTIME_VERSION: u32 = 13000;

/// The primary context of the simulator's one GPU, which the runtime keeps for good.
fn primary_context() -> Result<Handle, u32> {
    static PRIMARY: OnceLock<Result<Handle, u32>> = OnceLock::new();
    *PRIMARY.get_or_init(|| {
        let mut context = 0;
        // SAFETY: the pointer is to a live handle.
        unsafe {
            check(cuInit(0))
                .and_then(|()| check(cuDevicePrimaryCtxRetain(&mut context, 0)))
                .map(|()| context)
        }
    })
}

pub(crate) fn ensure_context() -> Result<(), u32> {
    let primary = primary_context()?;
    // SAFETY: the call takes no pointer.
    if current_handle() == 0 { check(unsafe { cuCtxSetCurrent(primary) }) } else { Ok(()) }
}

/// The fields of `cudaDeviceProp` that are attributes: the attribute, and the field's
/// offset in CUDA 12 and in CUDA 13. A field that a release lacks has the offset 0.
#[rustfmt::skip]
const PROPERTIES: &[(u32, [usize; 2])] = &[
    (8, [296, 296]), (12, [304, 304]), (10, [308, 308]), (11, [312, 312]),
    (1, [320, 320]), (2, [324, 324]), (3, [328, 328]), (4, [332, 332]),
    (5, [336, 336]), (6, [340, 340]), (7, [344, 344]), (13, [348, 0]),
    (9, [352, 352]), (75, [360, 360]), (76, [364, 364]), (16, [388, 384]),
    (19, [400, 392]), (41, [604, 588]), (36, [608, 0]), (37, [612, 592]),
    (38, [616, 596]), (39, [624, 604]), (78, [628, 608]), (81, [640, 624]),
    (82, [648, 632]), (83, [652, 636]), (89, [676, 656]), (95, [688, 668]),
    (97, [696, 672]), (106, [712, 688]), (111, [720, 696]), (99, [728, 704]),
    (115, [744, 720]), (120, [772, 748]),
];
const PROPERTIES_BYTES: [usize; 2] = [1032, 1008];

/// `release` is 0 for CUDA 12 and 1 for CUDA 13.
unsafe fn properties(out: *mut u8, device: i32, release: usize) -> Result<(), u32> {
    require(!out.is_null(), INVALID_VALUE)?;
    out.write_bytes(0, PROPERTIES_BYTES[release]);
    check(cuDeviceGetName(out, 256, device))?;
    check(cuDeviceGetUuid(out.add(256).cast(), device))?;
    check(cuDeviceTotalMem_v2(out.add(288).cast(), device))?;
    // A field of eight bytes starts with its low half.
    let mut present = PROPERTIES.iter().filter(|(_, offsets)| offsets[release] != 0);
    present.try_for_each(|(attribute, offsets)| {
        check(cuDeviceGetAttribute(out.add(offsets[release]).cast(), *attribute, device))
    })
}

exports! { via dispatch;
    fn cudaSetDevice(device: i32) |()| {
        require(device == 0, INVALID_DEVICE)?;
        check(cuCtxSetCurrent(primary_context()?))
    }

    fn cudaGetDeviceProperties_v2(out: *mut u8, device: i32) |()| {
        properties(out, device, 0)
    }

    fn cudaGetDeviceProperties(out: *mut u8, device: i32) |()| {
        properties(out, device, 1)
    }

    fn cudaRuntimeGetVersion(version: *mut u32) |()| {
        give(version, RUNTIME_VERSION)
    }
}

forwards! {
    cudaDriverGetVersion(version: *mut u32) => cuDriverGetVersion(version);
    cudaGetDeviceCount(count: *mut i32) => cuDeviceGetCount(count);
    cudaGetDevice(device: *mut i32) => cuCtxGetDevice(device);
    cudaDeviceGetAttribute(value: *mut u32, attribute: u32, device: i32) => cuDeviceGetAttribute(value, attribute, device);
    cudaDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32) => cuDeviceCanAccessPeer(can, device, peer);
    cudaDeviceSynchronize() => cuCtxSynchronize();
    cudaDeviceReset() => cuDevicePrimaryCtxReset_v2(0);
    cudaSetDeviceFlags(flags: u32) => cuCtxSetFlags(flags);
    cudaDeviceGetLimit(value: *mut usize, limit: u32) => cuCtxGetLimit(value, limit);
    cudaDeviceSetLimit(limit: u32, value: usize) => cuCtxSetLimit(limit, value);
    cudaDeviceGetCacheConfig(config: *mut u32) => cuCtxGetCacheConfig(config);
    cudaDeviceSetCacheConfig(config: u32) => cuCtxSetCacheConfig(config);
    cudaDeviceGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) => cuCtxGetStreamPriorityRange(least, greatest);
    cudaProfilerStart() => cuProfilerStart();
    cudaProfilerStop() => cuProfilerStop();
}
