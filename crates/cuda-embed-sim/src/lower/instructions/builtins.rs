//! The functions that the driver gives every kernel: `printf`, `assert`, `malloc` and `free`.

use std::io::Write;

use super::printf;
use crate::check::{AccessKind, Cause, Fault, LANES, first_lane, lanes, readable_name};
use crate::exec::{Compute, Machine, Request, Span, Step, Use};
use crate::lower::decoder::{Decoded, left_out};
use crate::memory::{Lookup, MemoryKind};

/// A longer string is cut, since it most likely lacks its NUL.
const MAX_STRING_BYTES: u64 = 1 << 20;

pub(super) fn named(name: &str, args: &[Span], results: &[Span]) -> Decoded<Compute> {
    Ok(match (name, args, results) {
        ("vprintf", &[format, values], &[result]) => Box::new(move |machine, mask| {
            for lane in lanes(mask) {
                let (format, values) =
                    (argument(machine, lane, format), argument(machine, lane, values));
                let (text, count) = printf::format(machine, lane, format, values)?;
                // A GPU's output is lost without a word, too, if it cannot be written.
                let _ = std::io::stdout().write_all(&text).and_then(|()| std::io::stdout().flush());
                set_result(machine, lane, result, count);
            }
            Ok(())
        }),
        ("__assertfail", &[message, ..], _) => Box::new(move |machine, mask| {
            let lane = first_lane(mask);
            let message = argument(machine, lane, message);
            let what = format!(
                "finds that `{}` is false",
                String::from_utf8_lossy(&read_string(machine, lane, message)?)
            );
            Err(machine.fault(
                Cause::Assert,
                lane,
                "fails an assertion",
                &what,
                "check the arguments of the launch, or the assertion",
            ))
        }),
        ("malloc", &[size], &[result]) => Box::new(move |machine, mask| {
            for lane in lanes(mask) {
                let size = argument(machine, lane, size);
                let allocation = machine.grid.memory.allocate(size, MemoryKind::Heap);
                set_result(machine, lane, result, allocation.map_or(0, |it| it.start()));
            }
            Ok(())
        }),
        ("free", &[pointer], _) => Box::new(move |machine, mask| {
            lanes(mask).try_for_each(|lane| {
                let pointer = argument(machine, lane, pointer);
                free(machine, lane, pointer)
            })
        }),
        _ if ["cuda", "__cuda"].iter().any(|start| name.starts_with(start)) => {
            return left_out(format!("dynamic parallelism (`{name}`)"));
        }
        _ => return left_out(format!("the undefined function `{}`", readable_name(name))),
    })
}

/// The first eight bytes of a parameter.
pub(super) fn argument(machine: &mut Machine, lane: usize, span: Span) -> u64 {
    machine
        .param(lane, span)
        .iter()
        .take(8)
        .rev()
        .fold(0, |value, byte| value << 8 | u64::from(*byte))
}

fn set_result(machine: &mut Machine, lane: usize, span: Span, value: u64) {
    machine.param(lane, span).iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}

fn free(machine: &mut Machine, lane: usize, pointer: u64) -> Step {
    let title = match machine.grid.memory.look_up(pointer) {
        _ if pointer == 0 => return Ok(()),
        Lookup::Live(allocation)
            if allocation.start() == pointer && *allocation.kind() == MemoryKind::Heap =>
        {
            machine.grid.memory.free(&allocation);
            machine.grid.recent = Default::default();
            return Ok(());
        }
        Lookup::Freed { .. } => "frees memory twice",
        _ => "frees a pointer that `malloc` did not return",
    };
    Err(machine.fault(
        Cause::IllegalAddress,
        lane,
        title,
        "calls `free`",
        "free each pointer from `malloc` once",
    ))
}

/// Reads `size` bytes at a generic address, with every check that a load has.
pub(super) fn read(
    machine: &mut Machine,
    lane: usize,
    address: u64,
    size: u32,
) -> Result<u64, Box<Fault>> {
    let request = Request { space: None, size, purpose: Use::Read, kind: AccessKind::Plain };
    let (located, mut bytes) = (machine.locate_all(&[address; LANES], request, 1 << lane)?, [0; 8]);
    // SAFETY: `locate_all` checked `size` bytes, and no more than `bytes` holds are copied.
    unsafe {
        located
            .pointer(lane)
            .copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len().min(size as usize))
    };
    Ok(u64::from_le_bytes(bytes))
}

pub(super) fn read_string(
    machine: &mut Machine,
    lane: usize,
    address: u64,
) -> Result<Vec<u8>, Box<Fault>> {
    let bytes = (0..MAX_STRING_BYTES)
        .map(|offset| read(machine, lane, address.wrapping_add(offset), 1).map(|byte| byte as u8));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}
