//! `__device__`, `__constant__` and `__managed__` variables.

mod copy;
mod view;

use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::CudaContext;

pub use view::{GlobalView, GlobalViewMut};

use crate::driver::Driver;
use crate::entry::GlobalEntry;
use crate::error::{Error, ErrorKind};
use crate::module::{Module, Wanted};
use crate::types::private::TypeRef;
use crate::types::public::{DeviceAddr, DeviceType};

/// A `__device__`, `__constant__` or `__managed__` variable, declared with `#[cuda_global]`.
///
/// ```no_run
/// # use cuda_embed_runtime::{Error, Global, cudarc::driver::CudaStream};
/// # fn run(COEFFS: &Global<[f32; 4]>, stream: &CudaStream) -> Result<(), Error> {
/// COEFFS.write(stream, &[1.0, 2.0, 3.0, 4.0])?;
/// COEFFS.write_at(stream, 2, &[0.0, 0.0])?;
/// assert_eq!(COEFFS.read(stream)?, [1.0, 2.0, 0.0, 0.0]);
/// # Ok(()) }
/// ```
///
/// Each context has its own copy, except that all share one `__managed__` variable. A read or write
/// is ordered with the work on its stream, and not with that of other streams.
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
    /// Where the variable is in `context`, for as long as that lives.
    ///
    /// # Errors
    /// If the module cannot be loaded.
    pub fn address(&self, context: &CudaContext) -> Result<DeviceAddr<T>, Error> {
        let GlobalEntry { name, symbol, is_managed, .. } = self.entry()?;
        let driver = Driver::get()?;
        driver.bind(context)?;
        let library = self.module.global_library(self.index, driver, context)?;
        let symbol = symbol.as_ptr();
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the library of a static module is never unloaded.
        let found = unsafe {
            if *is_managed {
                // A managed variable exists only once its library is loaded into a context.
                driver.cuLibraryGetModule(&mut std::ptr::null_mut(), library).and_then(|()| {
                    driver.cuLibraryGetManaged(&mut address, &mut bytes, library, symbol)
                })
            } else {
                // The first release's prebuilt folders do not mark their managed variables.
                driver.cuLibraryGetGlobal(&mut address, &mut bytes, library, symbol).or_else(
                    |first| {
                        driver
                            .cuLibraryGetManaged(&mut address, &mut bytes, library, symbol)
                            .or(Err(first))
                    },
                )
            }
        };
        found.map_err(|failure| {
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

    /// Runs `body` unless the variable forbids `access`, and names the variable in any error.
    fn access<R>(
        &self,
        access: Access,
        body: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        let GlobalEntry { name, is_read_only, .. } = self.entry()?;
        let (verb, result) = match access {
            Access::Read => ("read", body()),
            Access::Write if *is_read_only => {
                let message = "it is `const` in C++, so the compiler may have built its value into \
                               the kernels. Remove the `const`; `__constant__` alone keeps kernels \
                               from writing it.";
                ("write", Err(Error::new(ErrorKind::ReadOnly, message)))
            }
            Access::Write => ("write", body()),
        };
        result.map_err(|error| error.during(format_args!("cannot {verb} `{name}`")))
    }
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

/// Refuses elements `start..end` of an array of `len`, unless all of them exist.
fn check_range(start: usize, end: usize, len: usize) -> Result<(), Error> {
    if start <= end && end <= len {
        return Ok(());
    }
    let message = format!("it has {len} elements, so {start}..{end} is not a range of them.");
    Err(Error::new(ErrorKind::Argument, message))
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
