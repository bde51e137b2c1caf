//! Reads an image as a driver does, with no length, and picks its code for a GPU.

use std::ffi::CStr;
use std::slice;

use cuda_fatbin::{
    Cubin, Decoder, EntryKind, Fatbin, Image, Kernel, Ptx, Requirement, Target, Variable, Variant,
    Version, select,
};

use crate::code::*;
use crate::device::Specs;
use crate::host::host;
use crate::state::State;
use crate::tools;

/// The code that one GPU would run.
pub(crate) struct Code {
    /// The entry that the driver chose.
    pub target: Target,
    /// From the machine code, where there is any.
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// The PTX of each source. It is empty for machine code that came with none.
    pub sources: Vec<String>,
    /// The target of `sources`, if the chosen entry was not made from them.
    pub substitute: Option<Target>,
}

/// The entry that a driver takes from an image, decompressed.
pub(crate) struct Chosen {
    pub target: Target,
    pub bytes: Vec<u8>,
    pub sources: Vec<String>,
    substitute: Option<Target>,
}

impl State {
    /// Copies the image at `start`, trusting its headers as a driver must.
    pub(crate) unsafe fn read_image(&mut self, start: *const u8) -> Result<Vec<u8>, u32> {
        require(!start.is_null(), INVALID_VALUE)?;
        self.record.image = Some(start.addr());
        let bytes = |len: usize| slice::from_raw_parts(start, len);
        let field = |offset: usize, len: usize| {
            bytes(offset + len)[offset..].iter().rfold(0, |all, byte| all << 8 | usize::from(*byte))
        };
        let len = match start.read() {
            0x50 => Fatbin::declared_size(bytes(Fatbin::HEADER_SIZE)).or(Err(INVALID_IMAGE))?,
            // An ELF file ends with its table of segments or of sections.
            0x7F => (field(0x20, 8) + field(0x36, 2) * field(0x38, 2))
                .max(field(0x28, 8) + field(0x3A, 2) * field(0x3C, 2)),
            // A driver does not know the byte order mark.
            0xEF => return Err(INVALID_IMAGE),
            _ => return Ok(CStr::from_ptr(start.cast()).to_bytes().to_vec()),
        };
        if !start.cast::<u64>().is_aligned() {
            self.doubt("the image is not aligned to 8");
        }
        Ok(bytes(len).to_vec())
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

/// If the chosen entry is bad, no other is tried.
pub(crate) fn choose(image: &[u8], specs: &Specs) -> Result<Chosen, Refusal> {
    let is_text = !matches!(image.first(), Some(0x50 | 0x7F));
    let image = Image::parse(image)
        .map_err(|why| (if is_text { INVALID_PTX } else { INVALID_IMAGE }, why.to_string()))?;
    let only_ptx = Vec::from_iter(
        image.entries().iter().filter(|entry| entry.kind() == EntryKind::Ptx).copied(),
    );
    let entries = if is_set("CUDA_FORCE_PTX_JIT") { &only_ptx } else { image.entries() };
    let entry = select(entries, specs.gpu(), host().config().version.map(Version::from_driver))
        .map_err(|refusal| {
            silent(match refusal {
                cuda_fatbin::Refusal::DriverTooOld { cause: Requirement::Ptx(_), .. } => {
                    UNSUPPORTED_PTX_VERSION
                }
                cuda_fatbin::Refusal::DriverTooOld { cause, .. }
                    if cause != Requirement::Jetson =>
                {
                    INVALID_IMAGE
                }
                _ => NO_BINARY_FOR_GPU,
            })
        })?;
    let (mut decoder, damaged) = (Decoder::new(), |_| silent(INVALID_IMAGE));
    let (target, bytes) = (entry.target(), decoder.decode(entry).map_err(damaged)?.to_vec());
    if target.is_virtual() {
        require(!is_set("CUDA_DISABLE_PTX_JIT"), JIT_COMPILATION_DISABLED).map_err(silent)?;
        let source = text(&bytes);
        return Ok(Chosen {
            target,
            bytes: source.clone().into(),
            sources: vec![source],
            substitute: None,
        });
    }
    let mut sources =
        Vec::from_iter(decoder.attached_ptx(entry).map_err(damaged)?.into_iter().map(text));
    // A cubin does not record an `f`.
    let key =
        |target: Target| (target.arch().number(), target.arch().variant() == Variant::Specific);
    let agrees = Cubin::parse(&bytes).is_ok_and(|cubin| key(cubin.target()) == key(target));
    require(agrees, INVALID_IMAGE).map_err(silent)?;
    let mut substitute = None;
    if sources.is_empty() && host().config().settings.is_some() {
        let own = only_ptx.iter().find(|ptx| ptx.target().arch() == target.arch());
        if let Some(ptx) = own.or_else(|| select(&only_ptx, specs.gpu(), None).ok()) {
            sources.push(text(decoder.decode(ptx).map_err(damaged)?));
            substitute = own.is_none().then(|| ptx.target());
        }
    }
    Ok(Chosen { target, bytes, sources, substitute })
}

impl Chosen {
    /// The cubin that the driver linked for itself, from the PTX in `sources`.
    pub fn linked(bytes: Vec<u8>, sources: Vec<String>) -> Result<Self, Refusal> {
        let target = Cubin::parse(&bytes).or(Err(silent(INVALID_IMAGE)))?.target();
        Ok(Self { target, bytes, sources, substitute: None })
    }

    /// Reads the kernels' limits. For PTX that takes ptxas; without it only declared limits hold.
    pub fn into_code(self, specs: &Specs) -> Result<Code, Refusal> {
        let Self { target, mut bytes, sources, substitute } = self;
        if target.is_virtual() {
            match tools::assemble(&bytes, target.arch(), specs.capability(), &[]) {
                Ok(cubin) => bytes = cubin,
                Err((JIT_COMPILER_NOT_FOUND, _)) => {
                    let ptx = Ptx::parse(&bytes).map_err(|why| (INVALID_PTX, why.to_string()))?;
                    let (kernels, variables) = (ptx.kernels().to_vec(), ptx.variables().to_vec());
                    return Ok(Code { target, kernels, variables, sources, substitute });
                }
                Err(refusal) => return Err(refusal),
            }
        }
        let cubin = Cubin::parse(&bytes).ok().filter(|cubin| !cubin.is_relocatable());
        let symbols = cubin.and_then(|cubin| cubin.kernels().ok().zip(cubin.variables().ok()));
        let (kernels, variables) = symbols.ok_or(silent(INVALID_IMAGE))?;
        Ok(Code { target, kernels, variables, sources, substitute })
    }
}
