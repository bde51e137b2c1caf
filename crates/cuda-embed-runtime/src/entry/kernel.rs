//! A kernel's row in its module's table.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;

use super::on_gpu::GpuList;
use crate::types::Signature;

/// What a module holds for each of its kernels.
pub(crate) struct KernelEntry {
    /// The `CUkernel`, which serves every context; null until the first use.
    pub(crate) handle: AtomicPtr<c_void>,
    pub(crate) gpus: GpuList,
    pub(crate) name: Cow<'static, str>,
    /// Its further C++ names, between tabs.
    pub(crate) other_names: &'static str,
    pub(crate) symbol: Cow<'static, CStr>,
    /// The architectures known to have it, as in `80 90a`.
    pub(crate) archs: Cow<'static, str>,
    pub(crate) params: Params,
    /// Its `__block_size__`, where that is known.
    pub(crate) block_size: Option<[u32; 3]>,
    /// The first argument types that `Kernel::launch` accepted, which it need not compare again.
    pub(crate) accepted: OnceLock<Box<[TypeKey]>>,
}

/// How an argument is passed, and the address of its type's description.
pub(crate) type TypeKey = (u8, usize);

/// What is known of a kernel's parameters.
pub(crate) enum Params {
    /// Built by `cuda-build`.
    Typed(Signature),
    /// Read from a ready-made image.
    #[cfg_attr(not(feature = "read-images"), allow(dead_code))]
    Sizes(Box<[usize]>),
    Unknown,
}

impl KernelEntry {
    /// A kernel that the build described.
    pub(super) fn new(
        name: &'static str,
        symbol: &'static CStr,
        archs: &'static str,
        block_size: Option<[u32; 3]>,
        signature: Signature,
    ) -> Self {
        Self {
            handle: AtomicPtr::new(ptr::null_mut()),
            gpus: GpuList::new(),
            name: Cow::Borrowed(name),
            other_names: "",
            symbol: Cow::Borrowed(symbol),
            archs: Cow::Borrowed(archs),
            params: Params::Typed(signature),
            block_size,
            accepted: OnceLock::new(),
        }
    }

    /// A kernel of a ready-made image. No symbol holds a NUL.
    pub(crate) fn ready_made(symbol: &str, archs: String, params: Params) -> Option<Self> {
        Some(Self {
            handle: AtomicPtr::default(),
            gpus: GpuList::new(),
            name: symbol.to_owned().into(),
            other_names: "",
            symbol: CString::new(symbol).ok()?.into(),
            archs: archs.into(),
            params,
            block_size: None,
            accepted: OnceLock::new(),
        })
    }
}
