//! Launches of kernels chosen at run time. Their arguments are checked then, by the rules that
//! `#[cuda_kernel]` applies at compile time.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, slice};

use cudarc::driver::CudaStream;

use crate::buffer::{Buffer, BufferMut, Null};
use crate::entry::{Params, TypeKey};
use crate::error::{Error, ErrorKind};
use crate::kernel::Kernel;
use crate::launch::{Arg, Launch};
use crate::types::Signature;
use crate::types::private::{Passed, Shape, TypeRef, mismatch};
use crate::types::public::DeviceType;

/// The arguments of [`Kernel::launch`], in the kernel's order.
///
/// Each is a [`DeviceType`] by value, `&buffer`, `&mut buffer`, an `Option` of one of those two, or
/// [`Null`]. Nothing converts a literal, so give it its type: `1000u32`, `2.0f32`.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => {
        $crate::__private::args([$($crate::__private::IntoArgument::into_argument($argument)),*])
    };
}

/// What [`args!`] makes: the `N` arguments of one launch, and their types.
#[must_use]
pub struct Args<'a, const N: usize>([Argument<'a>; N]);

impl<const N: usize> fmt::Debug for Args<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.iter().map(|argument| (argument.passed, argument.ty)))
            .finish()
    }
}

impl Kernel<'_> {
    /// Launches the kernel, after comparing `args` with its parameters.
    ///
    /// A kernel that `cuda-build` compiled is checked as `#[cuda_kernel]` checks it. For a ready-made
    /// image, the `read-images` feature checks the count and the sizes; without it nothing is checked.
    ///
    /// ```no_run
    /// # use cuda_embed_runtime::{Launch, Module, args};
    /// # fn run(module: &Module, dtype: &str) -> Result<(), Box<dyn std::error::Error>> {
    /// let stream = cuda_embed_runtime::context(0)?.default_stream();
    /// let x = stream.clone_htod(&[1.0f32; 1000])?;
    /// let mut y = stream.alloc_zeros::<f32>(1000)?;
    /// let affine = module.kernel(&format!("affine_{dtype}"))?;
    /// unsafe { affine.launch(&stream, Launch::for_elements(1000), args![1000u32, &x, &mut y])? };
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Argument`], naming the parameter, before anything reaches the driver.
    ///
    /// # Safety
    /// With this grid and these arguments, the kernel must stay within its buffers and be free of data
    /// races. What was not checked of the arguments must be right.
    #[inline]
    pub unsafe fn launch<const N: usize>(
        self,
        stream: &CudaStream,
        launch: Launch,
        mut args: Args<'_, N>,
    ) -> Result<(), Error> {
        let arguments = &mut args.0;
        let is_accepted = self.accepted().get().is_some_and(|types| {
            types.len() == N && arguments.iter().zip(types).all(|(it, key)| it.key() == *key)
        });
        if !is_accepted {
            self.check(arguments)?;
        }
        // `map` would copy each argument several times.
        let mut lent = [const { Arg::value(&0u64) }; N];
        for (arg, argument) in lent.iter_mut().zip(arguments) {
            *arg = argument.lend();
        }
        // SAFETY: the caller's promise, and the check above.
        unsafe { self.launch_args(stream, launch, lent) }
    }

    fn check(self, arguments: &mut [Argument]) -> Result<(), Error> {
        let checked = match self.params() {
            Params::Typed(signature) => check_types(self.name(), *signature, arguments),
            Params::Sizes(sizes) => check_sizes(sizes, arguments),
            Params::Unknown => Ok(()),
        };
        checked.map_err(|why| {
            Error::new(ErrorKind::Argument, format!("cannot launch `{self}`: {why}"))
        })?;
        // An empty struct gets its byte from the check, so it needs that every time.
        if arguments.iter().all(|argument| argument.size() > 0) {
            self.accepted().get_or_init(|| arguments.iter().map(Argument::key).collect());
        }
        Ok(())
    }
}

fn check_types(
    kernel: &str,
    signature: Signature,
    arguments: &mut [Argument],
) -> Result<(), String> {
    let declaration = || {
        let params = signature.params().map(|param| format!("{} {}", param.spelling, param.name));
        let params: Vec<_> = params.map(|param| param.trim_end().to_owned()).collect();
        format!("{kernel}({})", params.join(", "))
    };
    check_count(signature.params().len(), arguments)
        .map_err(|why| format!("{why}: {}", declaration()))?;
    for (index, (param, argument)) in signature.params().zip(arguments).enumerate() {
        let name = if param.name.is_empty() { "_" } else { param.name };
        if let Some(difference) = mismatch(name, argument.passed, argument.ty, param.ty) {
            let cure = match (argument.passed, param.ty.get().shape) {
                (Passed::Shared, Shape::Pointer { writable: true, .. }) => {
                    "; pass it as `&mut`, or as a `DeviceAddr` if the kernel only reads it"
                }
                _ => "",
            };
            let (position, difference) = (index + 1, difference.as_str());
            return Err(format!("argument {position}: {difference}{}{cure}", declaration()));
        }
        // The driver reads a byte for an empty struct, and the Rust value has none.
        if argument.size() == 0 {
            argument.data = Data::Large(vec![MaybeUninit::new(0); param.ty.get().size].into());
        }
    }
    Ok(())
}

fn check_sizes(sizes: &[usize], arguments: &[Argument]) -> Result<(), String> {
    check_count(sizes.len(), arguments)?;
    for (index, (&size, argument)) in sizes.iter().zip(arguments).enumerate() {
        let (position, given) = (index + 1, argument.size());
        if given != size && (given, size) != (0, 1) {
            return Err(format!(
                "argument {position} has {given} bytes, but the kernel takes {size}"
            ));
        }
    }
    Ok(())
}

fn check_count(params: usize, arguments: &[Argument]) -> Result<(), String> {
    let (given, plural) = (arguments.len(), if params == 1 { "" } else { "s" });
    if given == params {
        Ok(())
    } else {
        Err(format!("it takes {params} argument{plural}, not {given}"))
    }
}

#[doc(hidden)]
pub fn args<const N: usize>(arguments: [Argument<'_>; N]) -> Args<'_, N> {
    Args(arguments)
}

/// One argument and its type. It owns a value, so that `args![n + 1]` can outlive its statement.
#[doc(hidden)]
pub struct Argument<'a> {
    passed: Passed,
    /// Of the value, or of the buffer's elements.
    ty: TypeRef,
    data: Data<'a>,
}

/// Values of up to so many bytes need no allocation.
const SMALL: usize = 32;

enum Data<'a> {
    Small([MaybeUninit<u8>; SMALL]),
    Large(Box<[MaybeUninit<u8>]>),
    Buffer(Arg<'a>),
}

impl<'a> Argument<'a> {
    fn buffer<T: DeviceType>(passed: Passed, arg: Arg<'a>) -> Self {
        Self { passed, ty: T::TYPE, data: Data::Buffer(arg) }
    }

    #[inline]
    fn key(&self) -> TypeKey {
        (self.passed as u8, std::ptr::from_ref(self.ty.get()).addr())
    }

    fn size(&self) -> usize {
        if matches!(self.data, Data::Buffer(_)) { size_of::<u64>() } else { self.ty.get().size }
    }

    /// For one launch: a buffer is moved out.
    #[inline]
    fn lend(&mut self) -> Arg<'_> {
        match &mut self.data {
            Data::Small(bytes) => Arg::value(bytes),
            Data::Large(bytes) => Arg::value(&**bytes),
            Data::Buffer(arg) => std::mem::replace(arg, Arg::value(&0u64)),
        }
    }
}

/// What `args!` accepts. `How` only keeps the implementations apart, and is inferred.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument",
    note = "pass a `DeviceType` by value, a device buffer as `&buffer` or `&mut buffer`, or `Null`",
    note = "copy host data to the GPU first, with `stream.clone_htod(..)`"
)]
pub trait IntoArgument<'a, How> {
    fn into_argument(self) -> Argument<'a>;
}

impl<'a, T: DeviceType> IntoArgument<'a, ()> for T {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        let value = ManuallyDrop::new(self);
        // SAFETY: these are the value's own bytes, and `MaybeUninit` allows for its padding.
        let bytes = unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        // The driver copies the bytes, so their alignment does not matter.
        let mut small = [MaybeUninit::new(0); SMALL];
        let data = match small.get_mut(..bytes.len()) {
            Some(room) => {
                room.copy_from_slice(bytes);
                Data::Small(small)
            }
            None => Data::Large(bytes.into()),
        };
        Argument { passed: Passed::Value, ty: T::TYPE, data }
    }
}

impl<'a, T: DeviceType, B: Buffer<T> + ?Sized> IntoArgument<'a, [T; 0]> for &'a B {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Shared, Arg::shared(self))
    }
}

impl<'a, T: DeviceType, B: BufferMut<T> + ?Sized> IntoArgument<'a, [T; 0]> for &'a mut B {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Unique, Arg::unique(self))
    }
}

impl<'a, T: DeviceType, B: Buffer<T> + ?Sized> IntoArgument<'a, [T; 0]> for Option<&'a B> {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Shared, Arg::optional(self))
    }
}

impl<'a, T: DeviceType, B: BufferMut<T> + ?Sized> IntoArgument<'a, [T; 0]> for Option<&'a mut B> {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Unique, Arg::optional_mut(self))
    }
}

impl<'a> IntoArgument<'a, Null> for Null {
    #[inline]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<c_void>(Passed::Unique, Arg::optional_mut::<c_void>(self))
    }
}
