//! The values of `CUresult` that this crate tells apart.

pub(crate) const INVALID_VALUE: u32 = 1;
pub(crate) const OUT_OF_MEMORY: u32 = 2;
pub(crate) const NOT_INITIALIZED: u32 = 3;
pub(crate) const STUB_LIBRARY: u32 = 34;
pub(crate) const CALL_REQUIRES_NEWER_DRIVER: u32 = 36;
pub(crate) const DEVICE_UNAVAILABLE: u32 = 46;
pub(crate) const NO_DEVICE: u32 = 100;
pub(crate) const INVALID_IMAGE: u32 = 200;
pub(crate) const NO_BINARY_FOR_GPU: u32 = 209;
pub(crate) const INVALID_PTX: u32 = 218;
pub(crate) const JIT_COMPILER_NOT_FOUND: u32 = 221;
pub(crate) const UNSUPPORTED_PTX_VERSION: u32 = 222;
pub(crate) const JIT_COMPILATION_DISABLED: u32 = 223;
pub(crate) const INSUFFICIENT_LOADER_VERSION: u32 = 227;
pub(crate) const INVALID_SOURCE: u32 = 300;
pub(crate) const SHARED_OBJECT_SYMBOL_NOT_FOUND: u32 = 302;
pub(crate) const NOT_FOUND: u32 = 500;
pub(crate) const LAUNCH_OUT_OF_RESOURCES: u32 = 701;
pub(crate) const CONTEXT_IS_DESTROYED: u32 = 709;
pub(crate) const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
pub(crate) const NOT_PERMITTED: u32 = 800;
pub(crate) const NOT_SUPPORTED: u32 = 801;
pub(crate) const SYSTEM_DRIVER_MISMATCH: u32 = 803;
pub(crate) const COMPAT_NOT_SUPPORTED_ON_DEVICE: u32 = 804;
pub(crate) const STREAM_CAPTURE_UNSUPPORTED: u32 = 900;
pub(crate) const STREAM_CAPTURE_INVALIDATED: u32 = 901;
pub(crate) const STREAM_CAPTURE_ISOLATION: u32 = 905;
pub(crate) const STREAM_CAPTURE_IMPLICIT: u32 = 906;
pub(crate) const CAPTURED_EVENT: u32 = 907;
pub(crate) const INVALID_CLUSTER_SIZE: u32 = 912;

/// Whether CUDA 13.0's `cuda.h` lists `code`.
pub(crate) fn is_known(code: u32) -> bool {
    matches!(
        code,
        1..=8 | 34 | 36 | 46 | 100..=102 | 200..=202 | 205..=226 | 300..=304 | 400..=402 | 500
            | 600 | 700..=705 | 708..=721 | 800..=812 | 900..=916 | 999
    )
}

/// What a kernel did, for the codes that a running kernel leaves behind in its context.
pub(crate) fn fault(code: u32) -> Option<&'static str> {
    Some(match code {
        214 | 220 | 226 => "met a hardware error in memory or on a link",
        700 => "accessed an illegal address",
        702 => "ran past the GPU's time limit",
        710 => "failed an `assert`",
        714 => "overflowed or corrupted its stack",
        715 => "ran an illegal instruction",
        716 => "accessed a misaligned address",
        717 => "used an address in the wrong memory space",
        718 => "jumped to an invalid address",
        719 => "trapped",
        721 => "left tensor memory allocated",
        _ => return None,
    })
}
