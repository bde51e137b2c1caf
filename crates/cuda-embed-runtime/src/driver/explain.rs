//! Turns the driver's error codes into messages with a cause and a cure.

use cudarc::driver::DriverError;

use super::{Driver, Failure, Version, code};
use crate::error::{Error, ErrorKind};

/// Explains an error of cudarc's own calls. It never panics, as printing a `DriverError` can.
impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Failure { call: "a driver call of cudarc", code: error.0 as u32 }.into()
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        match failure.code {
            code::STUB_LIBRARY => Self::stub(None),
            code::NO_DEVICE => Self::no_device(),
            code => {
                let (kind, cause) = explain(code);
                Self::new(kind, format!("{cause} {}", failure.quote()))
            }
        }
        .with_code(failure.code)
    }
}

impl Failure {
    /// The call and its code, in the driver's words where it has some.
    pub(crate) fn quote(self) -> String {
        let Self { call, code } = self;
        match Driver::loaded().and_then(|driver| driver.describe(code)) {
            Some((name, text)) => format!("({call} returned {name}, {code}: {text})"),
            None => format!("({call} returned {code})"),
        }
    }
}

impl Error {
    pub(crate) fn stub(path: Option<String>) -> Self {
        let message = format!(
            "{} is the CUDA toolkit's stub library, not a driver. Take its folder (usually named \
             `stubs`) out of LD_LIBRARY_PATH, and install NVIDIA's driver if there is none.",
            path.as_deref().unwrap_or("the libcuda that was loaded")
        );
        Self::new(ErrorKind::StubDriver, message).with_code(code::STUB_LIBRARY)
    }

    pub(crate) fn no_device() -> Self {
        let message = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
            Some(value) => format!(
                "no GPU: the NVIDIA driver is installed, but finds none with \
                 CUDA_VISIBLE_DEVICES={value:?}. Unset that variable, or name a GPU that \
                 `nvidia-smi -L` lists."
            ),
            None => "no GPU: the NVIDIA driver is installed, but finds none. Check that \
                     `nvidia-smi -L` lists one; in a container, pass it in (`docker run --gpus \
                     all`)."
                .to_owned(),
        };
        Self::new(ErrorKind::NoDevice, message)
    }
}

fn explain(code: u32) -> (ErrorKind, String) {
    use ErrorKind as Kind;
    if let Some(fault) = code::fault(code) {
        let cause = format!(
            "an earlier kernel {fault}; this call only found out. The context is unusable until \
             the process restarts. Run with CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer to \
             find that kernel."
        );
        return (Kind::EarlierFault, cause);
    }
    let (kind, cause) = match code {
        code::OUT_OF_MEMORY => (
            Kind::OutOfMemory,
            "out of memory. Free some buffers, or load modules early with `preload`.",
        ),
        code::CALL_REQUIRES_NEWER_DRIVER
        | code::UNSUPPORTED_PTX_VERSION
        | code::INSUFFICIENT_LOADER_VERSION => {
            let version = Driver::loaded().map(|it| format!(" (CUDA {})", Version(it.version)));
            let cause = format!(
                "the NVIDIA driver{} is too old for this code. Update it, or build with an older \
                 toolkit.",
                version.unwrap_or_default()
            );
            return (Kind::DriverTooOld, cause);
        }
        code::NOT_INITIALIZED => return (Kind::Driver, not_initialized()),
        code::DEVICE_UNAVAILABLE => (
            Kind::Driver,
            "the GPU is busy or closed to this process. Check its compute mode and its other \
             users with `nvidia-smi`.",
        ),
        code::SYSTEM_DRIVER_MISMATCH | code::COMPAT_NOT_SUPPORTED_ON_DEVICE => (
            Kind::NoDriver,
            "the driver's library does not match its kernel module. Reboot after a driver update, \
             or take the `cuda-compat` folder out of the library path.",
        ),
        code::NO_BINARY_FOR_GPU => (Kind::NoImage, "the image has no code for this GPU."),
        code::INVALID_IMAGE | code::INVALID_SOURCE => {
            (Kind::InvalidImage, "the driver refused the image as invalid. Build it again.")
        }
        code::INVALID_PTX => (Kind::Jit, "the driver could not compile the PTX."),
        code::SHARED_OBJECT_SYMBOL_NOT_FOUND => (
            Kind::Jit,
            "the code uses a symbol that it does not define. Link it with the definition.",
        ),
        code::JIT_COMPILER_NOT_FOUND => (
            Kind::Jit,
            "the driver's PTX compiler (libnvidia-ptxjitcompiler) is missing. Reinstall the \
             driver, or build machine code for this GPU.",
        ),
        code::JIT_COMPILATION_DISABLED => (
            Kind::Jit,
            "the code is PTX, and compiling PTX is turned off. Unset CUDA_DISABLE_PTX_JIT and \
             CUDA_DISABLE_JIT, or build machine code for this GPU.",
        ),
        code::CONTEXT_IS_DESTROYED => (
            Kind::Driver,
            "the context was destroyed or reset. Make a new context, streams and buffers.",
        ),
        code::NOT_SUPPORTED => (Kind::Unsupported, "this GPU or its driver does not support that."),
        code::STREAM_CAPTURE_UNSUPPORTED => (
            Kind::Capture,
            "a graph capture does not allow this. Capture on a stream from `new_stream`, never the \
             default stream, and call `Module::preload` first: drivers before CUDA 12.3 cannot \
             load code during a capture.",
        ),
        code::STREAM_CAPTURE_INVALIDATED => (
            Kind::Capture,
            "an earlier error spoiled this graph capture. End the capture and begin it again.",
        ),
        code::STREAM_CAPTURE_ISOLATION | code::CAPTURED_EVENT => (
            Kind::Capture,
            "an event crosses the edge of a graph capture, as those of cudarc's event tracking \
             do. Call `disable_event_tracking` on the context before allocating buffers.",
        ),
        code::STREAM_CAPTURE_IMPLICIT => (
            Kind::Capture,
            "the default stream cannot be used while another stream is being captured. Use the \
             stream that is being captured.",
        ),
        code if code::is_known(code) => (
            Kind::Driver,
            "the driver refused the call. A recent driver says why when run with \
             CUDA_LOG_FILE=stderr.",
        ),
        _ => (
            Kind::UnknownCode,
            "the driver returned a code that this program does not know. Look it up under \
             `CUresult` in the CUDA Driver API, or run with CUDA_LOG_FILE=stderr.",
        ),
    };
    (kind, cause.to_owned())
}

fn not_initialized() -> String {
    let cure =
        "Fork before the first use of CUDA, or start the child with `std::process::Command`.";
    match Driver::loaded().map(|driver| driver.process) {
        Some(parent) if parent != std::process::id() => format!(
            "this process is a fork of process {parent}, which had already used CUDA, and CUDA \
             does not survive a `fork`. {cure}"
        ),
        // The parent may have used CUDA through another library.
        _ => format!(
            "the driver could not be initialized. The usual cause is a `fork` from a process that \
             had already used CUDA. {cure} Otherwise check the driver with `nvidia-smi`."
        ),
    }
}
