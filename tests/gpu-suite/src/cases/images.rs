//! Modules that are made at run time.

use cuda_embed_runtime::{ErrorKind, Launch, Linker, Module, args, include_image};
use cuda_fatbin::{Decoder, Image};

use super::basics::ramp;
use crate::case::{Case, Outcome, Stop, capability, case, expect, expect_error, stream};
use crate::cuda_modules::{BASICS, PLUGIN_HOST, PLUGIN_USER};

pub const CASES: &[Case] = &[
    case!(ptx_runs_from_bytes_and_from_a_static),
    case!(a_fatbin_runs_from_a_file),
    case!(a_fatbin_runs_from_a_wrapper),
    case!(the_linker_joins_two_pieces),
    case!(the_linker_joins_two_relocatable_modules),
    case!(the_linker_joins_a_fatbin_and_ptx),
    case!(the_linker_joins_two_cubins),
    case!(a_link_error_has_the_log, provokes_errors: true),
    case!(a_jit_error_has_the_log, provokes_errors: true),
];

const ANSWER: &str = include_str!("../../kernels/answer.ptx");
const CALLER: &str = include_str!("../../kernels/plugin-caller.ptx");
const TRIPLE: &str = include_str!("../../kernels/plugin-triple.ptx");

/// Runs a kernel on one value, which starts as 14 and must end as 42.
fn check_answer(module: &Module, kernel: &str) -> Outcome {
    let stream = stream()?;
    let mut value = stream.clone_htod(&[14u32])?;
    // SAFETY: it touches one value.
    unsafe { module.kernel(kernel)?.launch(&stream, Launch::new(1, 1), args![&mut value])? };
    expect(&stream.clone_dtoh(&value)?, [42])
}

fn check_saxpy_in(module: &Module) -> Outcome {
    let (stream, kernel) = (stream()?, module.kernel("saxpy")?);
    let (x, mut y) = (stream.clone_htod(&ramp(8))?, stream.alloc_zeros::<f32>(8)?);
    // SAFETY: both buffers hold 8 values.
    unsafe { kernel.launch(&stream, Launch::for_elements(8), args![8u32, 1f32, &x, &mut y])? };
    expect(&stream.clone_dtoh(&y)?, ramp(8))
}

fn ptx_runs_from_bytes_and_from_a_static() -> Outcome {
    static INCLUDED: Module = include_image!("../../kernels/answer.ptx");
    check_answer(&Module::from_bytes(ANSWER)?, "answer")?;
    check_answer(&INCLUDED, "answer")
}

fn a_fatbin_runs_from_a_file() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, BASICS.bytes())?;
    check_saxpy_in(&Module::from_file(&file)?)
}

fn a_fatbin_runs_from_a_wrapper() -> Outcome {
    let wrapper = [1 << 32 | 0x4662_43B1, BASICS.bytes().as_ptr() as u64, 0];
    // SAFETY: these are the magic, version 1 and a whole fatbin.
    check_saxpy_in(&unsafe { Module::from_wrapper(wrapper.as_ptr().cast())? })
}

fn the_linker_joins_two_pieces() -> Outcome {
    check_answer(&Linker::new(stream()?.context()).add(CALLER).add(TRIPLE).link()?, "apply")
}

fn the_linker_joins_two_relocatable_modules() -> Outcome {
    let linked = Linker::new(stream()?.context()).add(&PLUGIN_HOST).add(&PLUGIN_USER).link()?;
    check_answer(&linked, "apply_plugin")
}

fn the_linker_joins_a_fatbin_and_ptx() -> Outcome {
    let linked = Linker::new(stream()?.context()).add(&PLUGIN_HOST).add(TRIPLE).link()?;
    check_answer(&linked, "apply_plugin")
}

/// The module's machine code for exactly this GPU, which is all that the linker promises to take.
pub fn cubin_of(module: &Module, capability: u32) -> Outcome<Vec<u8>> {
    let image = Image::parse(module.bytes())?;
    let wanted = format!("sm_{capability}");
    let entry = image.entries().iter().find(|entry| entry.target().to_string() == wanted);
    let entry = entry.ok_or(Stop::Skipped(format!("needs a build for {wanted}")))?;
    Ok(Decoder::new().decode(entry)?.to_vec())
}

fn the_linker_joins_two_cubins() -> Outcome {
    let stream = stream()?;
    let [host, user] = [&PLUGIN_HOST, &PLUGIN_USER].map(|it| cubin_of(it, capability(&stream)?));
    check_answer(&Linker::new(stream.context()).add(host?).add(user?).link()?, "apply_plugin")
}

fn a_link_error_has_the_log() -> Outcome {
    expect_error(Linker::new(stream()?.context()).add(CALLER).link(), ErrorKind::Jit, "plugin")?;
    the_linker_joins_two_pieces()
}

fn a_jit_error_has_the_log() -> Outcome {
    let broken = Module::from_bytes(ANSWER.replace("ret;", "frobnicate;"))?;
    expect_error(broken.preload(stream()?.context()), ErrorKind::Jit, "frobnicate")?;
    check_answer(&Module::from_bytes(ANSWER)?, "answer")
}
