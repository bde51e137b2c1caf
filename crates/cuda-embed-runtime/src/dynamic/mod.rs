//! Launches of kernels chosen at run time. Their arguments are checked then, by the rules that
//! `#[cuda_kernel]` applies at compile time.

mod argument;
mod check;

use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, ptr};

use cudarc::driver::CudaStream;

use argument::Argument;
pub use argument::IntoArgument;

use crate::error::{Error, ErrorKind};
use crate::kernel::Kernel;
use crate::launch::{Arg, Launch};

/// The arguments of [`Kernel::launch`], in the kernel's order.
///
/// Each is a [`DeviceType`](crate::DeviceType) by value, `&buffer`, `&mut buffer`, an `Option` of one of those two, or
/// [`Null`](crate::Null). Nothing converts a literal, so give it its type: `1000u32`, `2.0f32`.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => {
        $crate::__private::args([$($crate::__private::IntoArgument::into_argument($argument)),*])
    };
}

/// What [`args!`] makes: the `N` arguments of one launch, and their types.
#[must_use]
pub struct Args<'a, const N: usize>([Argument<'a>; N]);

#[doc(hidden)]
#[inline(always)]
pub fn args<const N: usize>(arguments: [Argument<'_>; N]) -> Args<'_, N> {
    Args(arguments)
}

impl<const N: usize> fmt::Debug for Args<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The arguments of [`Kernel::launch_list`]: a list that grows at run time, and can be launched
/// more than once.
///
/// ```no_run
/// # use cuda_embed_runtime::{ArgList, Error, Kernel, Launch, cudarc::driver::{CudaSlice, CudaStream}};
/// # fn run(concat: Kernel, stream: &CudaStream, inputs: &[CudaSlice<f32>], out: &mut CudaSlice<f32>) -> Result<(), Error> {
/// let launch = Launch::for_elements(out.len());
/// let mut args = ArgList::new();
/// for input in inputs {
///     args.push(input).push(input.len());
/// }
/// unsafe { concat.launch_list(stream, launch, args.push(out)) }
/// # }
/// ```
#[derive(Debug, Default)]
pub struct ArgList<'a>(Vec<Argument<'a>>);

impl<'a> ArgList<'a> {
    /// An empty list.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Appends one argument, of any kind that [`args!`] takes.
    pub fn push<How>(&mut self, argument: impl IntoArgument<'a, How>) -> &mut Self {
        self.0.push(argument.into_argument());
        self
    }

    /// Appends several, as in `list.append(args![n, &x])`.
    pub fn append<const N: usize>(&mut self, args: Args<'a, N>) -> &mut Self {
        self.0.extend(args.0);
        self
    }

    /// The number of arguments.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no argument.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a, const N: usize> From<Args<'a, N>> for ArgList<'a> {
    fn from(args: Args<'a, N>) -> Self {
        Self(args.0.into())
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
    /// With this grid and these arguments, the kernel must stay within its buffers, leave valid
    /// values in them and be free of data races. What was not checked of the arguments must be
    /// right, and the module must not be dropped while the kernel runs.
    #[inline(always)]
    pub unsafe fn launch<const N: usize>(
        self,
        stream: &CudaStream,
        launch: Launch,
        args: Args<'_, N>,
    ) -> Result<(), Error> {
        // The fast path has nothing to drop, and drop code would force the arguments into memory.
        let mut arguments = ManuallyDrop::new(args.0);
        if !(arguments.iter().all(Argument::is_inline) && self.has_accepted(&*arguments)) {
            let arguments = ManuallyDrop::into_inner(arguments);
            // SAFETY: the caller's promise.
            return unsafe { self.check_and_launch(stream, &{ launch }, arguments) };
        }
        let mut values = [const { MaybeUninit::uninit() }; N];
        let mut lent = [const { Arg::value(&0u64) }; N];
        for (index, value) in values.iter_mut().enumerate() {
            lent[index] = arguments[index].take_inline(value);
        }
        // SAFETY: the caller's promise, and an earlier launch checked these types.
        unsafe { self.launch_array(stream, launch, lent) }
    }

    /// As [`Self::launch`], with a list that was put together at run time.
    ///
    /// # Errors
    /// As [`Self::launch`].
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_list(
        self,
        stream: &CudaStream,
        launch: Launch,
        args: &mut ArgList<'_>,
    ) -> Result<(), Error> {
        self.check(&args.0)?;
        let mut pointers = vec![ptr::null_mut(); args.0.len()];
        let mut lent: Vec<_> = args.0.iter_mut().map(Argument::lend).collect();
        // SAFETY: the caller's promise, and the check above.
        unsafe { self.launch_slice(stream, &launch, &mut lent, &mut pointers) }
    }

    /// # Safety
    /// As for [`Self::launch`].
    #[inline(never)]
    unsafe fn check_and_launch<const N: usize>(
        self,
        stream: &CudaStream,
        launch: &Launch,
        mut arguments: [Argument<'_>; N],
    ) -> Result<(), Error> {
        self.check(&arguments)?;
        let mut lent = arguments.each_mut().map(Argument::lend);
        // SAFETY: the caller's promise, and the check above.
        unsafe { self.launch_slice(stream, launch, &mut lent, &mut [ptr::null_mut(); N]) }
    }

    /// Whether the kernel's first accepted launch had the same types.
    #[inline(always)]
    fn has_accepted(self, arguments: &[Argument]) -> bool {
        self.accepted().get().is_some_and(|types| {
            types.len() == arguments.len()
                && (0..arguments.len()).all(|index| arguments[index].key() == types[index])
        })
    }

    fn check(self, arguments: &[Argument]) -> Result<(), Error> {
        if !self.has_accepted(arguments) {
            check::arguments(self, arguments).map_err(|why| {
                Error::new(ErrorKind::Argument, format!("cannot launch `{self}`: {why}"))
            })?;
            self.accepted().get_or_init(|| arguments.iter().map(Argument::key).collect());
        }
        Ok(())
    }
}
