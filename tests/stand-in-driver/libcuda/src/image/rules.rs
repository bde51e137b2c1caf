//! Which entry a GPU takes, and which entries a driver is too old for.
//!
//! The sources are the compatibility chapters of the CUDA Programming Guide, and the release history
//! in the PTX manual.

use super::container::{ptx_directive, ptx_target};
use super::{Cubin, Entry, Target};
use crate::code::*;

const ORIN: u32 = 87;
const ORIN_TAKES_AMPERE_FROM: u32 = 13020;
const ZSTD_FROM: u32 = 12040;

/// The entry for a GPU of capability `gpu`, decompressed. If that one is bad, no other is tried.
pub fn choose(image: &[u8], gpu: u32, driver: u32) -> Result<(Target, Vec<u8>), Refusal> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
    let entries = Entry::all(image).ok_or(silent(INVALID_IMAGE))?;
    let entry = (entries.iter())
        .filter(|entry| entry.target.is_ptx || !is_set("CUDA_FORCE_PTX_JIT"))
        .filter(|entry| runs_on(entry.target, gpu, driver))
        .max_by_key(|Entry { target, .. }| {
            (!target.is_ptx, target.number, !target.suffix.is_empty())
        })
        .ok_or(silent(NO_BINARY_FOR_GPU))?;
    let code = entry.code().filter(|_| !entry.is_zstd() || driver >= ZSTD_FROM);
    let code = code.ok_or(silent(INVALID_IMAGE))?;
    if entry.target.is_ptx {
        require(!is_set("CUDA_DISABLE_PTX_JIT"), JIT_COMPILATION_DISABLED).map_err(silent)?;
        check_ptx(&code, entry.target, driver).map_err(silent)?;
    } else {
        check_cubin(&code, entry.target, driver).map_err(silent)?;
    }
    Ok((entry.target, code))
}

fn runs_on(Target { is_ptx, number, suffix }: Target, gpu: u32, driver: u32) -> bool {
    let same_major = number / 10 == gpu / 10 && number <= gpu;
    match (is_ptx, suffix) {
        (_, "a") => number == gpu,
        (false, _) if number == ORIN || (gpu == ORIN && driver < ORIN_TAKES_AMPERE_FROM) => {
            number == gpu
        }
        (false, _) | (true, "f") => same_major,
        (true, _) => number <= gpu,
    }
}

fn check_ptx(ptx: &[u8], labelled: Target, driver: u32) -> Result<(), u32> {
    let version = ptx_directive(ptx, ".version").ok_or(INVALID_PTX)?;
    let (major, minor) = version.split_once('.').ok_or(INVALID_PTX)?;
    let parse = |text: &str| text.parse::<u32>().or(Err(INVALID_PTX));
    // PTX 8.0 came with CUDA 12.0, and 9.0 with 13.0. CUDA 12.6 brought no new version.
    let needed = match (parse(major)?, parse(minor)?) {
        (8, minor @ 6..) => 12000 + 10 * (minor + 1),
        (major, minor) => 1000 * (major + 4) + 10 * minor,
    };
    require(needed <= driver, UNSUPPORTED_PTX_VERSION)?;
    require(ptx_target(ptx) == Some(labelled), INVALID_PTX)
}

fn check_cubin(bytes: &[u8], labelled: Target, driver: u32) -> Result<(), u32> {
    let Cubin { target, toolkit, .. } = Cubin::read(bytes).ok_or(INVALID_IMAGE)?;
    // A cubin does not record an `f`.
    let agrees =
        target.number == labelled.number && (target.suffix == "a") == (labelled.suffix == "a");
    require(agrees && toolkit <= driver / 1000, INVALID_IMAGE)
}
