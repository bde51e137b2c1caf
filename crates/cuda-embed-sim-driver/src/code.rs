//! The values of `CUresult`. The CUDA runtime has the same numbers under other names.

use std::ffi::CStr;

/// What `cuGetErrorName`, `cudaGetErrorName` and both `GetErrorString` calls give for a code.
pub struct Words {
    /// With its NUL.
    pub driver_name: &'static str,
    /// With its NUL.
    pub runtime_name: &'static str,
    /// Its meaning.
    pub text: &'static CStr,
}

macro_rules! codes {
    ($($name:ident = $value:literal, $runtime:ident, $text:literal;)*) => {
        $(
            #[doc = concat!("`CUDA_ERROR_", stringify!($name), "`")]
            pub const $name: u32 = $value;
        )*

        /// `None` for a code that the simulator never gives.
        pub fn words(code: u32) -> Option<Words> {
            let (driver_name, runtime_name, text) = match code {
                0 => ("CUDA_SUCCESS\0", "cudaSuccess\0", c"no error"),
                $($name => (
                    concat!("CUDA_ERROR_", stringify!($name), "\0"),
                    concat!("cudaError", stringify!($runtime), "\0"),
                    $text,
                ),)*
                _ => return None,
            };
            Some(Words { driver_name, runtime_name, text })
        }
    };
}

codes! {
    INVALID_VALUE = 1, InvalidValue, c"invalid argument";
    OUT_OF_MEMORY = 2, MemoryAllocation, c"out of memory";
    NOT_INITIALIZED = 3, InitializationError, c"initialization error";
    STUB_LIBRARY = 34, StubLibrary, c"CUDA driver is a stub library";
    NO_DEVICE = 100, NoDevice, c"no CUDA-capable device is detected";
    INVALID_DEVICE = 101, InvalidDevice, c"invalid device ordinal";
    INVALID_IMAGE = 200, InvalidKernelImage, c"device kernel image is invalid";
    INVALID_CONTEXT = 201, DeviceUninitialized, c"invalid device context";
    NO_BINARY_FOR_GPU = 209, NoKernelImageForDevice, c"no kernel image is available for execution on the device";
    UNSUPPORTED_LIMIT = 215, UnsupportedLimit, c"limit is not supported on this architecture";
    INVALID_PTX = 218, InvalidPtx, c"a PTX JIT compilation failed";
    JIT_COMPILER_NOT_FOUND = 221, JitCompilerNotFound, c"PTX JIT compiler library not found";
    UNSUPPORTED_PTX_VERSION = 222, UnsupportedPtxVersion, c"the provided PTX was compiled with an unsupported toolchain";
    JIT_COMPILATION_DISABLED = 223, JitCompilationDisabled, c"PTX JIT compilation was disabled";
    FILE_NOT_FOUND = 301, FileNotFound, c"file not found";
    INVALID_HANDLE = 400, InvalidResourceHandle, c"invalid resource handle";
    ILLEGAL_STATE = 401, IllegalState, c"the operation cannot be performed in the present state";
    NOT_FOUND = 500, SymbolNotFound, c"named symbol not found";
    ILLEGAL_ADDRESS = 700, IllegalAddress, c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, LaunchOutOfResources, c"too many resources requested for launch";
    LAUNCH_TIMEOUT = 702, LaunchTimeout, c"the launch timed out and was terminated";
    ASSERT = 710, Assert, c"device-side assert triggered";
    HOST_MEMORY_ALREADY_REGISTERED = 712, HostMemoryAlreadyRegistered, c"part or all of the requested memory range is already mapped";
    HOST_MEMORY_NOT_REGISTERED = 713, HostMemoryNotRegistered, c"pointer does not correspond to a registered memory region";
    MISALIGNED_ADDRESS = 716, MisalignedAddress, c"misaligned address";
    LAUNCH_FAILED = 719, LaunchFailure, c"unspecified launch failure";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, CooperativeLaunchTooLarge, c"too many blocks in cooperative launch";
    NOT_SUPPORTED = 801, NotSupported, c"operation not supported";
    STREAM_CAPTURE_UNSUPPORTED = 900, StreamCaptureUnsupported, c"operation not permitted when stream is capturing";
    STREAM_CAPTURE_INVALIDATED = 901, StreamCaptureInvalidated, c"operation failed due to a previous error during capture";
    STREAM_CAPTURE_UNMATCHED = 903, StreamCaptureUnmatched, c"attempt to terminate a capture sequence from a stream that did not begin it";
    STREAM_CAPTURE_ISOLATION = 905, StreamCaptureIsolation, c"dependency created on uncaptured work in another stream";
    STREAM_CAPTURE_IMPLICIT = 906, StreamCaptureImplicit, c"operation would make the legacy stream depend on a capturing blocking stream";
    CAPTURED_EVENT = 907, CapturedEvent, c"operation not permitted on an event last recorded in a capturing stream";
    INVALID_CLUSTER_SIZE = 912, InvalidClusterSize, c"a kernel launch error has occurred due to cluster misconfiguration";
    UNKNOWN = 999, Unknown, c"unknown error";
}

/// `Ok` if `condition` holds, else `code`.
pub fn require(condition: bool, code: u32) -> Result<(), u32> {
    if condition { Ok(()) } else { Err(code) }
}

/// Writes a call's result through the caller's pointer, unless that is null.
pub unsafe fn give<T>(to: *mut T, value: T) -> Result<(), u32> {
    require(!to.is_null(), INVALID_VALUE).map(|()| to.write_unaligned(value))
}

/// A code, and what the compiler or the linker would log.
pub type Refusal = (u32, String);

/// A refusal with no log.
pub fn silent(code: u32) -> Refusal {
    (code, String::new())
}
