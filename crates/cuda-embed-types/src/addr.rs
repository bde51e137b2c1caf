//! A device pointer as a plain value.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

#[cfg(feature = "cudarc")]
use cudarc::driver::{CudaStream, DevicePtr, DeviceRepr, ValidAsZeroBits};

use crate::model::{Shape, Type, TypeRef};
use crate::{AnyBits, DeviceType};

/// The address of `T`s in device memory: what C++ calls `T*`.
///
/// Use it for a pointer inside a struct, for memory that another library owns, and to pass one
/// buffer as both input and output. It borrows nothing: whoever launches a kernel with it keeps the
/// memory alive, and orders its use between streams. `DeviceAddr<c_void>` fits any pointer.
///
/// ```
/// use cuda_embed_types::DeviceAddr;
///
/// let row = DeviceAddr::<f32>::new(0x7000_0000).offset(16);
/// assert_eq!(row.get(), 0x7000_0040);
/// ```
#[repr(transparent)]
pub struct DeviceAddr<T>(u64, PhantomData<fn() -> T>);

impl<T> DeviceAddr<T> {
    /// Wraps a `CUdeviceptr`.
    pub const fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// The null pointer.
    pub const fn null() -> Self {
        Self::new(0)
    }

    /// The address of a buffer's first element. Work that is queued on `stream` from now on waits
    /// for the writes to the buffer that cudarc knows of.
    #[cfg(feature = "cudarc")]
    pub fn of(buffer: &impl DevicePtr<T>, stream: &CudaStream) -> Self {
        Self::new(buffer.device_ptr(stream).0)
    }

    /// The address as a `CUdeviceptr`.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Whether this is the null pointer.
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The address `count` elements further on. The arithmetic wraps.
    pub const fn offset(self, count: isize) -> Self {
        Self::new(self.0.wrapping_add((count as u64).wrapping_mul(size_of::<T>() as u64)))
    }

    /// The same address with another element type.
    pub const fn cast<U>(self) -> DeviceAddr<U> {
        DeviceAddr::new(self.0)
    }
}

// Derives would ask the same traits of `T`.
impl<T> Clone for DeviceAddr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceAddr<T> {}

impl<T> Default for DeviceAddr<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> PartialEq for DeviceAddr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for DeviceAddr<T> {}

impl<T> Hash for DeviceAddr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for DeviceAddr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceAddr({:#x})", self.0)
    }
}

// SAFETY: it is a `u64`, which the host never dereferences.
unsafe impl<T: DeviceType> DeviceType for DeviceAddr<T> {
    const TYPE: TypeRef = TypeRef::new(
        &const { Type::of::<Self>("", Shape::Pointer { to: T::TYPE, writable: false }) },
    );
}
// SAFETY: as above.
unsafe impl<T: DeviceType> AnyBits for DeviceAddr<T> {}
#[cfg(feature = "cudarc")]
// SAFETY: as above.
unsafe impl<T> DeviceRepr for DeviceAddr<T> {}
#[cfg(feature = "cudarc")]
// SAFETY: as above.
unsafe impl<T> ValidAsZeroBits for DeviceAddr<T> {}
