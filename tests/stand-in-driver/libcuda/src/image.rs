//! Reads an image as the driver does, with no length, and picks its code for a GPU.

use std::ffi::CStr;
use std::slice;

use cuda_fatbin::{
    Decoder, Entry, EntryKind, Fatbin, Image, Requirement, Target, Variant, Version,
};

use crate::code::*;
use crate::state::{Handle, State};

/// The code that one GPU would run.
pub struct Code {
    pub target: Target,
    /// A cubin that has been through the linker, or was compiled as a whole program.
    pub is_linked: bool,
    /// A cubin that still needs the linker.
    pub is_relocatable: bool,
    pub kernels: Vec<cuda_fatbin::Kernel>,
    pub variables: Vec<cuda_fatbin::Variable>,
}

/// A code, and what the JIT would log.
pub type Refusal = (u32, String);

impl State {
    /// Copies the image at `start`, trusting its headers as the driver must.
    pub unsafe fn read_image(&mut self, start: *const u8) -> Result<Vec<u8>, u32> {
        require(!start.is_null(), INVALID_VALUE)?;
        self.call.image = Some(start as Handle);
        let field = |offset: usize, len: usize| {
            let bytes = slice::from_raw_parts(start.add(offset), len);
            bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
        };
        let len = match start.read() {
            0x50 => Fatbin::HEADER_SIZE + field(8, 8),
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
}

/// Written apart from `cuda_fatbin::select`, so that the runtime's use of that is put to a test.
fn fits(entry: &Entry<'_>, gpu: u32, driver: u32) -> bool {
    let arch = entry.target().arch();
    let built = arch.number();
    let same_major = built / 10 == gpu / 10 && built <= gpu;
    match (entry.kind(), arch.variant()) {
        (EntryKind::Elf | EntryKind::Ptx, Variant::Specific) => built == gpu,
        (EntryKind::Elf, _) if built == 87 || (gpu == 87 && driver < 13020) => built == gpu,
        (EntryKind::Elf, _) | (EntryKind::Ptx, Variant::Family) => same_major,
        (EntryKind::Ptx, _) => built <= gpu,
        _ => false,
    }
}

pub fn choose(image: &[u8], gpu: u32, driver: u32) -> Result<Code, Refusal> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
    let refuse = |code| (code, String::new());
    let image = Image::parse(image).map_err(|_| refuse(INVALID_IMAGE))?;
    let entry = (image.entries().iter())
        .filter(|entry| {
            fits(entry, gpu, driver) && (entry.needs_jit() || !is_set("CUDA_FORCE_PTX_JIT"))
        })
        .max_by_key(|entry| (!entry.needs_jit(), entry.target().arch()))
        .ok_or(refuse(NO_BINARY_FOR_GPU))?;
    match entry.oldest_driver() {
        (needs, _) if needs <= Version::from_driver(driver) => {}
        (_, Requirement::Ptx(_)) => return Err(refuse(UNSUPPORTED_PTX_VERSION)),
        _ => return Err(refuse(INVALID_IMAGE)),
    }
    if entry.needs_jit() && is_set("CUDA_DISABLE_PTX_JIT") {
        return Err(refuse(JIT_COMPILATION_DISABLED));
    }
    let unreadable = |error| match entry.needs_jit() {
        true => (INVALID_PTX, format!("ptxas fatal : {error}")),
        false => refuse(INVALID_IMAGE),
    };
    let mut decoder = Decoder::new();
    const ELF_TYPE: usize = 0x10;
    let elf_type = match entry.needs_jit() {
        true => None,
        false => decoder.decode(entry).map_err(unreadable)?.get(ELF_TYPE).copied(),
    };
    Ok(Code {
        target: entry.target(),
        is_linked: elf_type == Some(2),
        is_relocatable: elf_type == Some(1),
        kernels: decoder.kernels(entry).map_err(unreadable)?.unwrap(),
        variables: decoder.variables(entry).map_err(unreadable)?.unwrap(),
    })
}

/// The error log among a call's JIT options. The pointers are the caller's.
#[derive(Clone, Copy, Default)]
pub struct Log {
    buffer: usize,
    /// Where the capacity is read and the length is written.
    size: usize,
}

impl Log {
    pub unsafe fn find(count: u32, options: *const u32, values: *mut usize) -> Self {
        let mut log = Self::default();
        for index in 0..count as usize {
            match options.add(index).read() {
                5 => log.buffer = values.add(index).read(),
                6 => log.size = values.add(index) as usize,
                _ => {}
            }
        }
        log
    }

    pub fn is_given(self) -> bool {
        self.buffer != 0
    }

    /// Writes the log of `refusal`, and gives its code.
    pub unsafe fn report(self, (code, text): Refusal) -> u32 {
        let (buffer, size) = (self.buffer as *mut u8, self.size as *mut usize);
        if !buffer.is_null() && !size.is_null() && !text.is_empty() {
            let len = text.len().min(size.read() - 1);
            buffer.copy_from(text.as_ptr(), len);
            buffer.add(len).write(0);
            size.write(len);
        }
        code
    }
}
