//! Copies and fills, with the same checks of bounds as a kernel's accesses.

use std::sync::Arc;

use cuda_embed_sim::{Allocation, Cause, Finding, Lookup};

use crate::code::*;
use crate::host::{host, refuse};
use crate::state::{Handle, MEMORY, State, dispatch};
use crate::work::Work;

/// Rows of bytes at one side of a copy.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The first byte.
    pub address: u64,
    /// From the start of one row to the next.
    pub pitch: usize,
    /// The call says that this is device memory.
    pub is_device: bool,
}

/// A copy of `height` rows of `width` bytes.
#[allow(missing_docs)]
pub struct Transfer {
    pub to: Rows,
    pub from: Rows,
    pub width: usize,
    pub height: usize,
}

pub(crate) struct Fill {
    to: Rows,
    /// The bytes of one element.
    value: Vec<u8>,
    width: usize,
    height: usize,
}

impl Rows {
    /// The host's pointer, with the allocation that keeps it valid. `verb` is for the report.
    fn reach(
        self,
        width: usize,
        height: usize,
        verb: &str,
    ) -> Result<(*mut u8, Option<Arc<Allocation>>), u32> {
        let (address, len) =
            (self.address, self.pitch.saturating_mul(height - 1).saturating_add(width) as u64);
        let (what, help) = match MEMORY.look_up(address) {
            Lookup::Live(memory) => match memory.pointer(address, len) {
                Some(pointer) => return Ok((pointer, Some(memory))),
                None => {
                    let offset = address.wrapping_sub(memory.start()) as i64;
                    (
                        format!("at offset {offset} of an allocation of {} bytes", memory.size()),
                        "check the length, which counts bytes",
                    )
                }
            },
            Lookup::Freed { len, .. } => {
                (format!("of an allocation of {len} bytes after it was freed"), "free it later")
            }
            // A host address is small, and the simulator's own are not.
            Lookup::Unknown if !self.is_device && address != 0 && address >> 56 == 0 => {
                return Ok((address as *mut u8, None));
            }
            Lookup::Unknown => (
                format!("at {address:#x}, which is not device memory"),
                "check the pointer, and the direction of the copy",
            ),
        };
        let title = format!("a copy or a fill {verb} {len} bytes {what}");
        host().report(&Finding::new(Cause::IllegalAddress, &title, &[format!("help: {help}")]));
        Err(INVALID_VALUE)
    }
}

impl Transfer {
    /// # Safety
    /// Host memory that it names must be valid.
    pub(crate) unsafe fn run(&self) -> Result<(), u32> {
        let Self { width, height, .. } = *self;
        let ((to, _kept), (from, _also_kept)) =
            (self.to.reach(width, height, "writes")?, self.from.reach(width, height, "reads")?);
        for row in 0..height {
            to.add(row * self.to.pitch).copy_from(from.add(row * self.from.pitch), width);
        }
        Ok(())
    }
}

impl Fill {
    pub fn run(&self) -> Result<(), u32> {
        let (to, _kept) = self.to.reach(self.width, self.height, "writes")?;
        for row in 0..self.height {
            // SAFETY: `reach` checked all rows against the allocation.
            let row =
                unsafe { std::slice::from_raw_parts_mut(to.add(row * self.to.pitch), self.width) };
            match self.value[..] {
                [byte] => row.fill(byte),
                _ => row
                    .chunks_exact_mut(self.value.len())
                    .for_each(|element| element.copy_from_slice(&self.value)),
            }
        }
        Ok(())
    }
}

impl State {
    /// Queues a copy on `stream`.
    pub fn transfer(&mut self, stream: Handle, transfer: Transfer) -> Result<(), u32> {
        let Transfer { to, from, width, height } = transfer;
        require(height <= 1 || width <= to.pitch.min(from.pitch), INVALID_VALUE)?;
        self.queue(
            stream,
            if width == 0 || height == 0 { Work::Nothing } else { Work::Transfer(transfer) },
        )
        .map(drop)
    }

    /// Each side is an address, and whether it must be device memory.
    fn copy(
        &mut self,
        stream: Handle,
        to: (u64, bool),
        from: (u64, bool),
        width: usize,
    ) -> Result<(), u32> {
        let [to, from] =
            [to, from].map(|(address, is_device)| Rows { address, pitch: 0, is_device });
        self.transfer(stream, Transfer { to, from, width, height: 1 })
    }

    /// Sets `count` elements in each of `height` rows, which start `pitch` bytes apart.
    fn fill(
        &mut self,
        stream: Handle,
        (address, pitch): (u64, usize),
        value: &[u8],
        count: usize,
        height: usize,
    ) -> Result<(), u32> {
        require(address.is_multiple_of(value.len() as u64), INVALID_VALUE)?;
        let (to, width) =
            (Rows { address, pitch, is_device: true }, count.saturating_mul(value.len()));
        let fill = Work::Fill(Fill { to, value: value.to_vec(), width, height });
        self.queue(stream, if width == 0 || height == 0 { Work::Nothing } else { fill }).map(drop)
    }
}

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Side {
    x: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: usize,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Copy2d {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
}

impl Copy2d {
    fn transfer(&self) -> Result<Transfer, u32> {
        let rows = |Side { x, y, memory_type, host, device, pitch, .. }: Side| {
            let start = match memory_type {
                1 => host,
                2 | 4 => device,
                _ => {
                    return Err(refuse(
                        "textures or surfaces (a copy with a CUDA array)",
                        "test this on a real GPU",
                    ));
                }
            };
            let address = start.wrapping_add(y.wrapping_mul(pitch).wrapping_add(x) as u64);
            Ok(Rows { address, pitch, is_device: memory_type == 2 })
        };
        Ok(Transfer {
            to: rows(self.to)?,
            from: rows(self.from)?,
            width: self.width,
            height: self.height,
        })
    }
}

/// Defines a call and its `Async` twin, which takes a stream as well.
macro_rules! with_and_without_stream {
    ($($now:ident, $later:ident ($($parameter:ident: $type:ty),*) |$state:ident, $stream:ident| $body:expr;)*) => {
        exports! { via dispatch; $(
            [ptds]
            fn $now($($parameter: $type),*) |$state| {
                let $stream = 0;
                $body
            }

            [ptsz]
            fn $later($($parameter: $type,)* $stream: Handle) |$state| {
                $body
            }
        )*}
    };
}

with_and_without_stream! {
    cuMemcpy, cuMemcpyAsync(to: u64, from: u64, len: usize)
        |state, stream| state.copy(stream, (to, false), (from, false), len);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: usize)
        |state, stream| state.copy(stream, (to, true), (from, false), len);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: usize)
        |state, stream| state.copy(stream, (to, false), (from, true), len);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize)
        |state, stream| state.copy(stream, (to, true), (from, true), len);
    cuMemcpyPeer, cuMemcpyPeerAsync(to: u64, _to_context: Handle, from: u64, _from_context: Handle, len: usize)
        |state, stream| state.copy(stream, (to, true), (from, true), len);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2(copy: Option<&Copy2d>)
        |state, stream| state.transfer(stream, copy.ok_or(INVALID_VALUE)?.transfer()?);
    cuMemsetD8_v2, cuMemsetD8Async(to: u64, value: u8, count: usize)
        |state, stream| state.fill(stream, (to, 0), &[value], count, 1);
    cuMemsetD16_v2, cuMemsetD16Async(to: u64, value: u16, count: usize)
        |state, stream| state.fill(stream, (to, 0), &value.to_le_bytes(), count, 1);
    cuMemsetD32_v2, cuMemsetD32Async(to: u64, value: u32, count: usize)
        |state, stream| state.fill(stream, (to, 0), &value.to_le_bytes(), count, 1);
    cuMemsetD2D8_v2, cuMemsetD2D8Async(to: u64, pitch: usize, value: u8, width: usize, height: usize)
        |state, stream| state.fill(stream, (to, pitch), &[value], width, height);
}
