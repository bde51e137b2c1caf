//! The driver calls that this crate makes, as `cuda.h` declares them.
//!
//! cudarc's bindings are not used, for two reasons. They panic on a missing symbol, and they return
//! a closed enum, so an error code from a newer driver is undefined behaviour.

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUevent, CUstream};
use libloading::Library;

use super::green::Resource;

/// A `CUlibrary`, `CUkernel`, `CUmodule`, `CUfunction`, `CUlinkState` or `CUgreenCtx`.
pub(crate) type Handle = *mut c_void;

/// A driver call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    pub(crate) call: &'static str,
    pub(crate) code: u32,
}

/// `CUlaunchAttribute`: an id, then a union of 64 bytes at offset 8.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct LaunchAttribute {
    id: c_uint,
    padding: u32,
    value: [c_uint; 16],
}

impl LaunchAttribute {
    pub(crate) const COOPERATIVE: Self = Self::new(2, [1, 0, 0]);
    pub(crate) const PROGRAMMATIC_STREAM_SERIALIZATION: Self = Self::new(6, [1, 0, 0]);

    pub(crate) const fn cluster(dims: [u32; 3]) -> Self {
        Self::new(4, dims)
    }

    const fn new(id: c_uint, [x, y, z]: [u32; 3]) -> Self {
        Self { id, padding: 0, value: [x, y, z, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub(crate) grid: [c_uint; 3],
    pub(crate) block: [c_uint; 3],
    pub(crate) shared_bytes: c_uint,
    pub(crate) stream: CUstream,
    pub(crate) attributes: *const LaunchAttribute,
    pub(crate) attribute_count: c_uint,
}

const _: () = {
    assert!(size_of::<LaunchAttribute>() == size_of::<cudarc::driver::sys::CUlaunchAttribute>());
    assert!(size_of::<LaunchConfig>() == size_of::<cudarc::driver::sys::CUlaunchConfig>());
};

macro_rules! driver_calls {
    (
        $(#[$doc:meta])*
        struct $set:ident { $($(#[$field_doc:meta])* $visibility:vis $field:ident: $field_type:ty,)* }
        $(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)*
    ) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(crate) struct $set {
            $($(#[$field_doc])* $visibility $field: $field_type,)*
            $($name: unsafe extern "system" fn($($type),*) -> c_uint,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $set {
            /// Fails with the name of a call that `library` lacks.
            pub(super) fn resolve(
                library: &'static Library,
                $($field: $field_type,)*
            ) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field,)*
                    // SAFETY: the types are those of `cuda.h`, and the library is never closed.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| stringify!($name))?,)*
                })
            }

            $(
                #[inline]
                pub(crate) unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), Failure> {
                    // SAFETY: the caller keeps the rules that `cuda.h` gives for this call.
                    match unsafe { (self.$name)($($parameter),*) } {
                        0 => Ok(()),
                        code => Err(Failure { call: stringify!($name), code }),
                    }
                }
            )*
        }
    };
}

driver_calls! {
    /// The calls that a driver has from CUDA 12.4.
    struct NewerCalls {}
    fn cuModuleGetFunctionCount(count: *mut c_uint, module: Handle);
    fn cuModuleEnumerateFunctions(functions: *mut Handle, capacity: c_uint, module: Handle);
    fn cuFuncGetName(name: *mut *const c_char, function: Handle);
    fn cuStreamGetGreenCtx(stream: CUstream, green: *mut Handle);
    fn cuGreenCtxGetDevResource(green: Handle, resource: *mut Resource, kind: c_uint);
}

driver_calls! {
    /// The loaded driver, with the calls that it has from CUDA 12.0.
    struct Driver {
        /// 1000 times the major version plus 10 times the minor one.
        pub(crate) version: u32,
        /// The process that loaded it, which differs from ours after a `fork`.
        pub(super) process: u32,
        pub(super) since_12_4: Option<NewerCalls>,
    }
    fn cuInit(flags: c_uint);
    fn cuGetErrorName(code: c_uint, name: *mut *const c_char);
    fn cuGetErrorString(code: c_uint, text: *mut *const c_char);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuStreamIsCapturing(stream: CUstream, status: *mut c_uint);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuLaunchHostFunc(
        stream: CUstream,
        function: unsafe extern "system" fn(*mut c_void),
        data: *mut c_void,
    );
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuLibraryLoadData(
        library: *mut Handle,
        image: *const c_void,
        jit_options: *mut c_uint,
        jit_values: *mut *mut c_void,
        jit_count: c_uint,
        options: *mut c_uint,
        values: *mut *mut c_void,
        count: c_uint,
    );
    fn cuLibraryUnload(library: Handle);
    fn cuLibraryGetModule(module: *mut Handle, library: Handle);
    fn cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char);
    fn cuLibraryGetGlobal(
        address: *mut CUdeviceptr,
        bytes: *mut usize,
        library: Handle,
        name: *const c_char,
    );
    fn cuLibraryGetManaged(
        address: *mut CUdeviceptr,
        bytes: *mut usize,
        library: Handle,
        name: *const c_char,
    );
    fn cuKernelGetFunction(function: *mut Handle, kernel: Handle);
    fn cuKernelSetAttribute(attribute: c_uint, value: c_int, kernel: Handle, device: CUdevice);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: c_uint, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int,
        function: Handle,
        block_size: c_int,
        shared_bytes: usize,
    );
    fn cuOccupancyMaxActiveClusters(
        clusters: *mut c_int,
        function: Handle,
        config: *const LaunchConfig,
    );
    fn cuLaunchKernel(
        function: Handle,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    fn cuLaunchKernelEx(
        config: *const LaunchConfig,
        function: Handle,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    fn cuModuleLoadDataEx(
        module: *mut Handle,
        image: *const c_void,
        count: c_uint,
        options: *mut c_uint,
        values: *mut *mut c_void,
    );
    fn cuModuleUnload(module: Handle);
    fn cuLinkCreate_v2(
        count: c_uint,
        options: *mut c_uint,
        values: *mut *mut c_void,
        state: *mut Handle,
    );
    fn cuLinkAddData_v2(
        state: Handle,
        kind: c_uint,
        data: *mut c_void,
        bytes: usize,
        name: *const c_char,
        count: c_uint,
        options: *mut c_uint,
        values: *mut *mut c_void,
    );
    fn cuLinkComplete(state: Handle, cubin: *mut *mut c_void, bytes: *mut usize);
    fn cuLinkDestroy(state: Handle);
}
