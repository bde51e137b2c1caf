//! Prints what the driver does where `cuda.h` is silent. No answer is a failure, not even a crash.

use std::ffi::{CStr, c_void};
use std::ptr::{self, null_mut};
use std::time::Instant;

use cuda_embed_runtime::{DeviceAddr, Launch, Module, args};
use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use cudarc::driver::sys::{self, CUkernel, CUlibrary, CUresult};

use crate::case::{Outcome, Stop, capability, skip_unless, stream};
use crate::cases::images::cubin_of;
use crate::child::{self, Limits, Verdict};
use crate::cuda_modules::{BASICS, MANAGED, RANKED, TURING};

/// A question, a variable to set for its process, and what answers it.
type Probe = (&'static str, Option<(&'static str, &'static str)>, fn() -> Outcome<String>);

const PROBES: &[Probe] = &[
    ("No image for the GPU, lazy loading", Some(("CUDA_MODULE_LOADING", "LAZY")), missing_image),
    ("No image for the GPU, eager loading", Some(("CUDA_MODULE_LOADING", "EAGER")), missing_image),
    ("The choice among images", None, ranking),
    ("PTX that is too new", None, || load_steps(TOO_NEW.to_bytes_with_nul(), c"k")),
    ("A bare cubin under CUDA_FORCE_PTX_JIT", Some(("CUDA_FORCE_PTX_JIT", "1")), bare_cubin),
    ("An image at an odd address", None, misaligned_image),
    ("An image erased after cuModuleLoadData", None, erased_module),
    ("An image erased after cuLibraryLoadData", None, || erased_library(None)),
    ("The same under BINARY_IS_PRESERVED = 0", None, || erased_library(Some(0))),
    ("The same under BINARY_IS_PRESERVED = 1", None, || erased_library(Some(1))),
    ("A reset of the primary context", None, reset),
    ("Attribute calls in a capture", None, attributes_in_capture),
    ("The dependent-launch attribute", None, dependent_attribute),
    ("cuLibraryGetGlobal of a managed variable", None, managed_as_global),
    ("cuLibraryUnload under a running kernel", None, unload_while_running),
];

const TOO_NEW: &CStr =
    c".version 99.0\n.target sm_75\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n";

pub fn run_all(limits: Limits) {
    for (question, variable, _) in PROBES {
        match child::run(child::this(&["--probe-driver", question]).envs(*variable), limits) {
            Verdict::Passed(answer) => println!("{question}: {}", answer.trim_end()),
            Verdict::Failed(output) => println!("{question}: ended with: {}", output.trim_end()),
            other => println!("{question}: {other}"),
        }
    }
}

pub fn run_here(question: &str) -> Outcome {
    let probe = PROBES.iter().find(|probe| probe.0 == question);
    let (.., answer) = probe.ok_or(Stop::Error(format!("there is no probe {question:?}")))?;
    stream()?;
    println!("{}", answer()?);
    Ok(())
}

/// Loads a whole image, with a value for `CU_LIBRARY_BINARY_IS_PRESERVED` or without that option.
fn load(image: &[u8], preserved: Option<usize>) -> (CUresult, CUlibrary) {
    let (mut library, mut option) =
        (null_mut(), sys::CUlibraryOption::CU_LIBRARY_BINARY_IS_PRESERVED);
    let (mut value, count) = (preserved.unwrap_or(0) as *mut c_void, preserved.is_some().into());
    let (code, no_options, no_values) = (image.as_ptr().cast(), null_mut(), null_mut());
    // SAFETY: the image is whole, and there is at most one option.
    let result = unsafe {
        sys::cuLibraryLoadData(
            &mut library,
            code,
            no_options,
            no_values,
            0,
            &mut option,
            &mut value,
            count,
        )
    };
    (result, library)
}

/// Names the first call that fails on the way from a load to a function.
fn steps_after((loaded, library): (CUresult, CUlibrary), name: &CStr) -> String {
    let (mut kernel, mut function) = (null_mut(), null_mut());
    let step =
        |call, result: CUresult| result.result().map_err(|_| format!("{call} gives {result:?}"));
    // SAFETY: each handle comes from the call before, which succeeded.
    let steps = step("cuLibraryLoadData", loaded).and_then(|()| unsafe {
        step("cuLibraryGetKernel", sys::cuLibraryGetKernel(&mut kernel, library, name.as_ptr()))?;
        step("cuKernelGetFunction", sys::cuKernelGetFunction(&mut function, kernel))
    });
    steps.err().unwrap_or("the kernel loads".to_owned())
}

fn load_steps(image: &[u8], name: &CStr) -> Outcome<String> {
    Ok(steps_after(load(image, None), name))
}

fn missing_image() -> Outcome<String> {
    skip_unless(capability(&*stream()?)? >= 80, "sm_80")?;
    load_steps(TURING.bytes(), c"turing_only")
}

fn ranking() -> Outcome<String> {
    let stream = stream()?;
    let (kernel, mut out) = (RANKED.kernel("chosen_image")?, stream.alloc_zeros::<u32>(2)?);
    // SAFETY: it writes two values.
    unsafe { kernel.launch(&stream, Launch::new(1, 1), args![&mut out])? };
    let (out, all) =
        (stream.clone_dtoh(&out)?, Vec::from_iter(RANKED.targets().map(|it| it.to_string())));
    Ok(format!("the code for {}{} runs, of {}", out[0], ["", "a"][out[1] as usize], all.join(" ")))
}

fn bare_cubin() -> Outcome<String> {
    load_steps(&cubin_of(&BASICS, capability(&*stream()?)?)?, c"saxpy")
}

fn misaligned_image() -> Outcome<String> {
    load_steps(&[&[0], BASICS.bytes()].concat()[1..], c"saxpy")
}

/// Gives `load` a copy of an image, and then fills the copy with zeros. It is never freed.
fn erased_after<T>(load: impl FnOnce(&[u8]) -> T) -> T {
    let image = BASICS.bytes().to_vec().leak();
    let loaded = load(image);
    image.fill(0);
    std::hint::black_box(image);
    loaded
}

fn erased_module() -> Outcome<String> {
    let (mut module, mut function) = (null_mut(), null_mut());
    // SAFETY: the image is whole during the load, and stays allocated.
    let result = unsafe {
        erased_after(|image| sys::cuModuleLoadData(&mut module, image.as_ptr().cast())).result()?;
        sys::cuModuleGetFunction(&mut function, module, c"saxpy".as_ptr())
    };
    Ok(format!("cuModuleGetFunction gives {result:?}"))
}

fn erased_library(preserved: Option<usize>) -> Outcome<String> {
    Ok(steps_after(erased_after(|image| load(image, preserved)), c"saxpy"))
}

fn saxpy_on(stream: &CudaStream) -> Outcome<CUkernel> {
    Ok(BASICS.kernel("saxpy")?.cu_kernel(stream.context())?)
}

fn reset() -> Outcome<String> {
    const BYTES: i32 = 60 << 10;
    let stream = stream()?;
    let (kernel, device) = (saxpy_on(&stream)?, stream.context().cu_device());
    let (mut before, mut after, mut context, mut bytes) = (0, 0, null_mut(), 0);
    // SAFETY: nothing of the old context is used after the reset.
    unsafe {
        sys::cuKernelSetAttribute(MAX_SHARED, BYTES, kernel, device).result()?;
        sys::cuCtxGetId(null_mut(), &mut before).result()?;
        sys::cuDevicePrimaryCtxReset_v2(device).result()?;
        sys::cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        sys::cuCtxSetCurrent(context).result()?;
        sys::cuCtxGetId(null_mut(), &mut after).result()?;
        sys::cuKernelGetAttribute(&mut bytes, MAX_SHARED, kernel, device).result()?;
    }
    let fate = |is_same| if is_same { "stays" } else { "changes" };
    let (id, address) = (fate(before == after), fate(context == stream.context().cu_ctx()));
    Ok(format!(
        "its id {id}, its address {address}, cuKernelSetAttribute's value {}",
        fate(bytes == BYTES)
    ))
}

fn attributes_in_capture() -> Outcome<String> {
    let stream = stream()?.context().new_stream()?;
    let (kernel, device) = (saxpy_on(&stream)?, stream.context().cu_device());
    let (function, mut graph) =
        (BASICS.kernel("saxpy")?.cu_function(stream.context())?, null_mut());
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    // SAFETY: the handles are alive, and the values are within every GPU's limit.
    let results = unsafe {
        [
            sys::cuKernelSetAttribute(MAX_SHARED, 56 << 10, kernel, device),
            sys::cuFuncSetAttribute(function, MAX_SHARED, 60 << 10),
            sys::cuStreamEndCapture(stream.cu_stream(), &mut graph),
        ]
    };
    Ok(format!("cuKernelSetAttribute, cuFuncSetAttribute and cuStreamEndCapture give {results:?}"))
}

fn dependent_attribute() -> Outcome<String> {
    let stream = stream()?.context().new_stream()?;
    let function = BASICS.kernel("store")?.cu_function(stream.context())?;
    let out = stream.alloc_zeros::<u32>(1)?;
    let mut address = DeviceAddr::of(&out, &stream);
    stream.synchronize()?;
    // SAFETY: zeros are a valid attribute and configuration. The kernel writes one value, and
    // nothing runs ahead of it.
    let result = unsafe {
        let mut attribute = std::mem::zeroed::<sys::CUlaunchAttribute>();
        attribute.id =
            sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        attribute.value.programmaticStreamSerializationAllowed = 1;
        let mut config = std::mem::zeroed::<sys::CUlaunchConfig>();
        [config.gridDimX, config.gridDimY, config.gridDimZ] = [1; 3];
        [config.blockDimX, config.blockDimY, config.blockDimZ] = [1; 3];
        (config.hStream, config.attrs, config.numAttrs) = (stream.cu_stream(), &mut attribute, 1);
        sys::cuLaunchKernelEx(
            &config,
            function,
            [(&raw mut address).cast()].as_mut_ptr(),
            null_mut(),
        )
    };
    let has_run = stream.clone_dtoh(&out)? == [1];
    Ok(format!(
        "cuLaunchKernelEx gives {result:?}, and the kernel {}",
        if has_run { "runs" } else { "does not run" }
    ))
}

fn managed_as_global() -> Outcome<String> {
    let ((loaded, library), mut address) = (load(MANAGED.bytes(), None), 0);
    loaded.result()?;
    // SAFETY: the library is loaded, and the size may be null.
    let result = unsafe {
        sys::cuLibraryGetGlobal(&mut address, ptr::null_mut(), library, c"VISITS".as_ptr())
    };
    Ok(format!("{result:?}"))
}

fn unload_while_running() -> Outcome<String> {
    let (stream, module) = (stream()?, Module::from_bytes(BASICS.bytes())?);
    let (from, mut to) = (stream.clone_htod(&[1f32])?, stream.alloc_zeros::<f32>(1)?);
    // SAFETY: it copies one value. A fault from the early unload harms only this process.
    unsafe {
        module.kernel("slow_copy")?.launch(&stream, Launch::new(1, 1), args![&from, &mut to])?
    };
    let started = Instant::now();
    drop(module);
    let (took, copied) = (started.elapsed(), stream.clone_dtoh(&to)?);
    Ok(format!(
        "it takes {took:.1?} under a kernel that sleeps 50 ms, which writes {copied:?} for [1.0]"
    ))
}
