//! Says why the driver could not load a module, or find something in it.
//!
//! The rule for what runs where is used only here, after the driver has refused.

use std::ptr;

use cuda_fatbin::{Entry, EntryKind, Image, Refusal, Requirement, Target};
use cudarc::driver::CudaContext;

use super::{Module, Place};
use crate::driver::{Driver, Failure, Gpu, JitLog, code};
use crate::error::{Error, ErrorKind, list};

/// The kernel or variable that was being looked for.
pub(crate) struct Wanted<'a> {
    pub(crate) what: &'static str,
    pub(crate) name: &'a str,
    /// The architectures known to have it, as in `80 90a`.
    pub(crate) archs: &'a str,
}

impl Module {
    /// `context` is current.
    #[cold]
    pub(crate) fn explain(
        &self,
        driver: &Driver,
        context: &CudaContext,
        failure: Failure,
        wanted: Option<Wanted<'_>>,
    ) -> Error {
        self.explain_at(Place::default(), driver, context, failure, wanted)
    }

    /// As [`Self::explain`]. A module's images have the same targets, so `place` only decides whose
    /// JIT log is shown.
    #[cold]
    pub(crate) fn explain_at(
        &self,
        place: Place,
        driver: &Driver,
        context: &CudaContext,
        failure: Failure,
        wanted: Option<Wanted<'_>>,
    ) -> Error {
        let is_about_image = matches!(
            failure.code,
            code::INVALID_IMAGE
                | code::NO_BINARY_FOR_GPU
                | code::INVALID_PTX
                | code::JIT_COMPILER_NOT_FOUND
                | code::UNSUPPORTED_PTX_VERSION
                | code::JIT_COMPILATION_DISABLED
                | code::INSUFFICIENT_LOADER_VERSION
                | code::INVALID_SOURCE
                | code::SHARED_OBJECT_SYMBOL_NOT_FOUND
                | code::NOT_FOUND
        );
        if is_about_image
            && let Ok(image) = self.code.for_driver_at(place, &self.name)
            && let Ok(gpu) = Gpu::of(driver, context)
        {
            return self.diagnose(driver, &gpu, &image, failure, wanted).with_code(failure.code);
        }
        failure.into()
    }

    fn diagnose(
        &self,
        driver: &Driver,
        gpu: &Gpu,
        image: &Image<'_>,
        failure: Failure,
        wanted: Option<Wanted<'_>>,
    ) -> Error {
        let name = &self.name;
        let capability = cuda_fatbin::Gpu::new(gpu.capability / 10, gpu.capability % 10);
        let version = cuda_fatbin::Version::from_driver(driver.version);
        let mut entries = image.entries().to_vec();
        if let Some(variable) = forced_jit() {
            entries.retain(|entry| entry.kind() == EntryKind::Ptx);
            if cuda_fatbin::select(&entries, capability, None).is_err() {
                let message = format!(
                    "module `{name}` has no PTX for {gpu}, and {variable} makes the driver ignore \
                     machine code. Unset it."
                );
                return Error::new(ErrorKind::NoImage, message);
            }
        }
        match (cuda_fatbin::select(&entries, capability, Some(version)), wanted) {
            // A rebuild is the usual cure, since a Jetson's driver comes with its whole system.
            (Err(Refusal::DriverTooOld { cause: Requirement::Jetson, .. }), _) => {
                self.no_image(gpu)
            }
            (Err(refusal @ Refusal::DriverTooOld { cause, .. }), _) => {
                let other_cure = match cause {
                    Requirement::Compression => "rebuild with LZ4 or no compression".to_owned(),
                    Requirement::Group => "rebuild without --concat".to_owned(),
                    _ => format!("rebuild for {capability} with a toolkit no newer than {version}"),
                };
                let message = format!(
                    "the NVIDIA driver is too old for module `{name}` on {gpu}: {refusal}. Update \
                     the driver, or {other_cure}."
                );
                Error::new(ErrorKind::DriverTooOld, message)
            }
            (Err(_), _) => self.no_image(gpu),
            (Ok(entry), Some(wanted)) if failure.code == code::NOT_FOUND => {
                self.not_found(gpu, entry, wanted)
            }
            (Ok(entry), _) if failure.code == code::NO_BINARY_FOR_GPU && !entry.needs_jit() => {
                self.no_image(gpu)
            }
            (Ok(entry), _) => {
                let log = if entry.needs_jit() { jit_log(driver, image) } else { String::new() };
                let target = entry.target();
                Error::from(failure)
                    .during(format_args!("module `{name}`, {target} code, on {gpu}"))
                    .with_log(&log)
            }
        }
    }

    pub(super) fn no_image(&self, gpu: &Gpu) -> Error {
        let holds = match list(self.targets()) {
            none if none.is_empty() => "no code for any GPU".to_owned(),
            targets => format!("code for {targets}"),
        };
        let (name, number) = (&self.name, gpu.capability);
        let cure = match self.is_built() {
            true => format!("Rebuild with {number} in CUDA_EMBED_ARCHS."),
            false => format!("Compile it again with -arch=sm_{number}."),
        };
        let message = format!("module `{name}` has {holds}; {gpu} is sm_{number}. {cure}");
        Error::new(ErrorKind::NoImage, message)
    }

    fn not_found(&self, gpu: &Gpu, chosen: &Entry<'_>, wanted: Wanted<'_>) -> Error {
        let Wanted { what, name, archs } = wanted;
        let (module, target, number) = (&self.name, chosen.target(), gpu.capability);
        let name = name.escape_debug();
        if archs.is_empty() && !self.is_built() {
            let message = format!(
                "the {target} code of module `{module}` has no {what} `{name}`. A C++ kernel goes \
                 by its mangled name; `cargo cuda-embed inspect` lists them."
            );
            return Error::new(ErrorKind::UnknownKernel, message);
        }
        let archs: Vec<_> = archs.split_whitespace().filter_map(|arch| arch.parse().ok()).collect();
        let capability = cuda_fatbin::Gpu::new(number / 10, number % 10);
        let fitting = archs.iter().filter(|&&arch| Target::compute(arch).runs_on(capability)).max();
        let cure = match fitting {
            Some(arch) if self.is_built() && *arch > target.arch() => {
                // A suffix is what the kernel needs; otherwise the GPU's own target has it too.
                let own = cuda_fatbin::Arch::new(number, arch.variant());
                format!("Rebuild with {own} in CUDA_EMBED_ARCHS.")
            }
            _ => format!("Use another {what} on this GPU."),
        };
        let exists = match list(archs.into_iter().map(Target::sm)) {
            none if none.is_empty() => String::new(),
            targets => format!(" It exists for {targets}."),
        };
        let message = format!(
            "{gpu} is sm_{number} and runs the {target} code of module `{module}`, which lacks the \
             {what} `{name}`.{exists} {cure}"
        );
        Error::new(ErrorKind::KernelNotBuilt, message)
    }
}

/// The variable, if one is set, that makes the driver ignore machine code.
fn forced_jit() -> Option<&'static str> {
    let set = |name| std::env::var_os(name).map(|value| (name, value == "1"));
    let (name, is_on) = set("CUDA_FORCE_PTX_JIT").or_else(|| set("CUDA_FORCE_JIT"))?;
    is_on.then_some(name)
}

/// Compiles the image once more, into the current context, for the compiler's messages.
fn jit_log(driver: &Driver, image: &Image<'_>) -> String {
    let ((), log) = JitLog::collect(|log| {
        let (mut module, code) = (ptr::null_mut(), image.bytes().as_ptr().cast());
        // SAFETY: the image is whole, and the log outlives the module.
        unsafe {
            if driver
                .cuModuleLoadDataEx(&mut module, code, log.count, log.options, log.values)
                .is_ok()
            {
                let _ = driver.cuModuleUnload(module);
            }
        }
    });
    log
}
