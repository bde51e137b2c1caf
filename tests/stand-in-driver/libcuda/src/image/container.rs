//! The entries of a fatbin. A bare cubin or PTX text counts as one entry.

use std::fmt;
use std::io::Read;

use super::{Cubin, number};

const FATBIN_MAGIC: usize = 0xBA55_ED50;
const ENTRY_HEADER_BYTES: usize = 64;

const KIND_PTX: usize = 1;
const KIND_CUBIN: usize = 2;

const FLAG_LZ4: usize = 0x2000;
const FLAG_ZSTD: usize = 0x8000;
const FLAG_SPECIFIC: usize = 0x10_0000;
const FLAG_FAMILY: usize = 0x20_0000;

/// Prints as `sm_90a` or `compute_80`.
#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    pub is_ptx: bool,
    pub number: u32,
    /// `a`, `f` or nothing.
    pub suffix: &'static str,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}{}", if self.is_ptx { "compute" } else { "sm" }, self.number, self.suffix)
    }
}

pub struct Entry<'a> {
    pub target: Target,
    flags: usize,
    stored: &'a [u8],
    decompressed_len: usize,
}

impl<'a> Entry<'a> {
    /// The cubins and PTX of an image, or `None` if it is damaged.
    pub fn all(image: &'a [u8]) -> Option<Vec<Self>> {
        if number(image, 0, 4) == Some(FATBIN_MAGIC) {
            return Self::of_fatbin(image);
        }
        let target = match image.starts_with(b"\x7FELF") {
            true => Cubin::read(image)?.target,
            false => ptx_target(image)?,
        };
        Some(vec![Self { target, flags: 0, stored: image, decompressed_len: 0 }])
    }

    fn of_fatbin(fatbin: &'a [u8]) -> Option<Vec<Self>> {
        (number(fatbin, 4, 2)? == 1).then_some(())?;
        let mut rest = fatbin.get(number(fatbin, 6, 2)?..)?.get(..number(fatbin, 8, 8)?)?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let field = |offset, len| number(rest, offset, len);
            let (kind, flags) = (field(0, 2)?, field(0x28, 8)?);
            let header = field(4, 4).filter(|&len| len >= ENTRY_HEADER_BYTES)?;
            let (payload, after) = rest.get(header..)?.split_at_checked(field(8, 8)?)?;
            if kind == KIND_PTX || kind == KIND_CUBIN {
                let suffix = match flags {
                    _ if flags & FLAG_SPECIFIC != 0 => "a",
                    _ if flags & FLAG_FAMILY != 0 => "f",
                    _ => "",
                };
                let is_compressed = flags & (FLAG_LZ4 | FLAG_ZSTD) != 0;
                let number = field(0x1C, 4)? as u32;
                entries.push(Self {
                    target: Target { is_ptx: kind == KIND_PTX, number, suffix },
                    flags,
                    stored: if is_compressed { payload.get(..field(0x10, 4)?)? } else { payload },
                    decompressed_len: field(0x38, 8)?,
                });
            }
            rest = after;
        }
        Some(entries)
    }

    pub fn is_zstd(&self) -> bool {
        self.flags & FLAG_ZSTD != 0
    }

    /// The cubin, or the PTX without its NUL. `None` if it is damaged.
    pub fn code(&self) -> Option<Vec<u8>> {
        let mut code = Vec::new();
        if self.is_zstd() {
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(self.stored).ok()?;
            (decoder.read_to_end(&mut code).ok()? == self.decompressed_len).then_some(())?;
        } else if self.flags & FLAG_LZ4 != 0 {
            code.resize(self.decompressed_len, 0);
            let len = lz4_flex::decompress_into(self.stored, &mut code).ok()?;
            (len == code.len()).then_some(())?;
        } else {
            code.extend(self.stored);
        }
        if let Some(end) = code.iter().position(|&byte| byte == 0).filter(|_| self.target.is_ptx) {
            code.truncate(end);
        }
        Some(code)
    }
}

/// The word after the first line that starts with `directive`.
pub fn ptx_directive(ptx: &[u8], directive: &str) -> Option<String> {
    let text = String::from_utf8_lossy(ptx);
    let rest = text.lines().find_map(|line| line.trim().strip_prefix(directive))?;
    rest.trim().split([' ', ',', '\t']).next().map(str::to_owned)
}

pub fn ptx_target(ptx: &[u8]) -> Option<Target> {
    let name = ptx_directive(ptx, ".target")?;
    let suffix = ["a", "f", ""].into_iter().find(|suffix| name.ends_with(suffix))?;
    let number = name.strip_prefix("sm_")?.strip_suffix(suffix)?.parse().ok()?;
    Some(Target { is_ptx: true, number, suffix })
}
