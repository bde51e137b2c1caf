//! `__device__` and `__constant__` variables.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{fmt, ptr};

use cudarc::driver::{CudaContext, CudaStream};

use crate::driver::{Driver, Failure};
use crate::entry::GlobalEntry;
use crate::error::{Error, ErrorKind};
use crate::module::{Module, Wanted};
use crate::types::private::TypeRef;
use crate::types::public::{AnyBits, DeviceAddr, DeviceType};

/// A `__device__` or `__constant__` variable, declared with `#[cuda_global]`.
///
/// Each context has its own copy. A read or write is ordered with the work on its stream, and not
/// with that of other streams.
pub struct Global<T> {
    module: &'static Module,
    index: usize,
    value: PhantomData<fn(T) -> T>,
}

/// Variable number `index` of `module`.
pub const fn global<T>(module: &'static Module, index: usize) -> Global<T> {
    Global { module, index, value: PhantomData }
}

impl<T: DeviceType> Global<T> {
    /// Sets the variable after the work queued on `stream`, and waits until that is done.
    ///
    /// # Errors
    /// If the module cannot be loaded, or `stream` is being captured.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<(), Error> {
        self.copy("write", stream, |driver, address| {
            let from = ptr::from_ref(value).cast();
            // SAFETY: both sides hold a `T`, and `copy` waits while `value` is still borrowed.
            unsafe {
                driver.cuMemcpyHtoDAsync_v2(address, from, size_of::<T>(), stream.cu_stream())
            }
        })
    }

    /// The variable's value once the work queued on `stream` is done.
    ///
    /// # Errors
    /// As [`Self::write`].
    pub fn read(&self, stream: &CudaStream) -> Result<T, Error>
    where
        T: AnyBits,
    {
        // SAFETY: any bytes are a `T`.
        unsafe { self.read_unchecked(stream) }
    }

    /// As [`Self::read`], for a type with invalid bit patterns, such as `bool` or an enum.
    ///
    /// # Errors
    /// As [`Self::write`].
    ///
    /// # Safety
    /// The variable must hold a valid `T`.
    pub unsafe fn read_unchecked(&self, stream: &CudaStream) -> Result<T, Error> {
        let mut value = MaybeUninit::<T>::uninit();
        self.copy("read", stream, |driver, address| {
            let to = value.as_mut_ptr().cast();
            // SAFETY: both sides hold a `T`, and `copy` waits while `value` is still in place.
            unsafe { driver.cuMemcpyDtoHAsync_v2(to, address, size_of::<T>(), stream.cu_stream()) }
        })?;
        // SAFETY: the copy filled it, with what the caller promises to be valid.
        Ok(unsafe { value.assume_init() })
    }

    /// Where the variable is in `context`, for as long as that lives.
    ///
    /// # Errors
    /// If the module cannot be loaded.
    pub fn address(&self, context: &CudaContext) -> Result<DeviceAddr<T>, Error> {
        let GlobalEntry { name, symbol } = self.entry()?;
        let driver = Driver::get()?;
        driver.bind(context)?;
        let library = self.module.global_library(self.index, driver, context)?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the library of a static module is never unloaded.
        unsafe { driver.cuLibraryGetGlobal(&mut address, &mut bytes, library, symbol.as_ptr()) }
            .map_err(|failure| {
                let wanted = Wanted { what: "variable", name, archs: "" };
                self.module.explain(driver, context, failure, Some(wanted))
            })?;
        if bytes != size_of::<T>() {
            let message = format!(
                "variable `{name}` has {bytes} bytes on GPU {}, but its Rust type has {}. Give it \
                 the same type for every target.",
                context.ordinal(),
                size_of::<T>()
            );
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(DeviceAddr::new(address))
    }

    fn entry(&self) -> Result<&'static GlobalEntry, Error> {
        self.module.require_code()?;
        self.module.globals.get(self.index).ok_or_else(|| self.module.nothing_at(self.index))
    }

    /// Runs `queue` with the variable's address, and waits for the stream.
    fn copy(
        &self,
        verb: &str,
        stream: &CudaStream,
        queue: impl FnOnce(&Driver, u64) -> Result<(), Failure>,
    ) -> Result<(), Error> {
        let name = self.entry()?.name;
        let run = || {
            let driver = Driver::get()?;
            driver.bind(stream.context())?;
            if driver.is_capturing(stream)? {
                let message = "the stream is being captured into a graph, which would keep a \
                               pointer to host memory. Do this outside the capture.";
                return Err(Error::new(ErrorKind::Capture, message));
            }
            queue(driver, self.address(stream.context())?.get())?;
            // SAFETY: `stream` keeps its handle alive.
            Ok(unsafe { driver.cuStreamSynchronize(stream.cu_stream()) }?)
        };
        run().map_err(|error| error.during(format_args!("cannot {verb} `{name}`")))
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.module.globals.get(self.index).map_or("", |entry| entry.name);
        write!(f, "Global({name:?} in {:?})", self.module.name())
    }
}

/// The type in a `Global`, however that is spelled.
#[diagnostic::on_unimplemented(
    message = "a `#[cuda_global]` has the type `Global<T>`, not `{Self}`"
)]
pub trait Variable {
    /// The description of `T`.
    const TYPE: TypeRef;
}

impl<T: DeviceType> Variable for Global<T> {
    const TYPE: TypeRef = T::TYPE;
}
