//! Reads an image as the driver does, with no length, and picks its code for a GPU.
//!
//! None of this uses `cuda-fatbin`, so a mistake there cannot be repeated here and cancel out.

mod container;
mod cubin;
mod rules;

use std::ffi::CStr;
use std::slice;

pub use container::{Entry, Target};
pub use cubin::{Cubin, Kernel};
pub use rules::choose;

use crate::code::*;
use crate::state::{Handle, State};
use crate::tools;

/// The code that one GPU would run.
pub struct Code {
    /// What the image holds, which for PTX is not what it was compiled to.
    pub target: Target,
    pub cubin: Cubin,
}

/// A little-endian number, or `None` past the end.
fn number(bytes: &[u8], offset: usize, len: usize) -> Option<usize> {
    let bytes = bytes.get(offset..offset.checked_add(len)?)?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

impl State {
    /// Copies the image at `start`, trusting its headers as the driver must.
    pub unsafe fn read_image(&mut self, start: *const u8) -> Result<Vec<u8>, u32> {
        require(!start.is_null(), INVALID_VALUE)?;
        self.call.image = Some(start as Handle);
        let field =
            |offset, len| number(slice::from_raw_parts(start, offset + len), offset, len).unwrap();
        let len = match start.read() {
            0x50 => field(6, 2) + field(8, 8),
            0x7F => (field(0x20, 8) + field(0x36, 2) * field(0x38, 2))
                .max(field(0x28, 8) + field(0x3A, 2) * field(0x3C, 2)),
            // The driver does not know the byte order mark.
            0xEF => return Err(INVALID_IMAGE),
            _ => return Ok(CStr::from_ptr(start.cast()).to_bytes().to_vec()),
        };
        if !start.cast::<u64>().is_aligned() {
            return Err(self.violation("the image is not aligned to 8"));
        }
        Ok(slice::from_raw_parts(start, len).to_vec())
    }

    /// The code of `image` that a GPU of capability `gpu` would run. NVIDIA's ptxas compiles PTX.
    pub fn code_for(&self, image: &[u8], gpu: u32) -> Result<Code, Refusal> {
        let (target, mut bytes) = choose(image, gpu, self.config.version)?;
        if target.is_ptx {
            bytes = tools::assemble(&self.config, &bytes, target, gpu, &[])?;
        }
        let cubin = Cubin::read(&bytes).filter(|cubin| !cubin.is_relocatable);
        Ok(Code { target, cubin: cubin.ok_or(silent(INVALID_IMAGE))? })
    }
}
