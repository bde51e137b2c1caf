//! The words for a bad access to memory.

use super::access::{Owner, Region};
use super::{DYNAMIC_WINDOW, Machine, Request, Use};
use crate::check::{AccessKind, Cause, Fault, Race, readable_name};
use crate::memory::{Lookup, MemoryKind, address};
use crate::ptx::Space;

fn verb(purpose: Use) -> &'static str {
    match purpose {
        Use::Read => "reads",
        Use::Write => "writes",
        Use::Update => "atomically updates",
    }
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

/// `region` is the one whose window holds `at`, if there is one.
#[cold]
pub(super) fn bad_access(
    machine: &Machine,
    lane: usize,
    at: u64,
    region: Option<Region>,
    request: Request,
) -> Box<Fault> {
    let (verb, size) = (verb(request.purpose), u64::from(request.size));
    let Some(region) = region else { return stray_access(machine, lane, at, request) };
    let (offset, name) = (at.wrapping_sub(region.start) as i64, region_name(machine, region));
    let what = format!("{verb} {} at offset {offset} of {name}", bytes(size));
    let is_inside = u64::try_from(offset).is_ok_and(|offset| offset + size <= region.len);
    let (cause, title, help) = if !is_inside {
        let help = match region.owner {
            Owner::Shared(DYNAMIC_WINDOW) => {
                "pass a larger size of dynamic shared memory to the launch, or check the index"
            }
            Owner::Allocation => {
                "check the index against the length, as in `if (i < n)`, or allocate more"
            }
            _ => "check the index against the array's length",
        };
        (
            Cause::IllegalAddress,
            format!("{verb} out of bounds in {}", space_name(region)),
            help.to_owned(),
        )
    } else if region.allows(request) {
        let help = format!(
            "an access of {} needs an address that is a multiple of {size}; check the cast or the offset",
            bytes(size)
        );
        (Cause::Misaligned, format!("makes a misaligned access to {}", space_name(region)), help)
    } else if region.is_writable {
        let title = format!("uses {} as global memory", space_name(region));
        (Cause::IllegalAddress, title, "pass this code a pointer to global memory".to_owned())
    } else {
        let help = "only the host can write it; use a `__device__` variable or a buffer";
        (Cause::IllegalAddress, "writes to read-only memory".to_owned(), help.to_owned())
    };
    let mut note =
        format!("{} has {}", name.replace("an allocation", "the allocation"), bytes(region.len));
    if !is_inside && region.len.is_multiple_of(size) && offset % size as i64 == 0 {
        note += &format!(", so this is element {} of {}", offset / size as i64, region.len / size);
    }
    machine.fault(cause, lane, &title, &what, &help).note(note)
}

/// An access to an address with no live memory near it.
fn stray_access(machine: &Machine, lane: usize, at: u64, request: Request) -> Box<Fault> {
    let does = format!("{} {}", verb(request.purpose), bytes(request.size.into()));
    let fault = |title: &str, what: String, help: &str| {
        machine.fault(Cause::IllegalAddress, lane, title, &what, help)
    };
    if let Lookup::Freed { start, len } = machine.grid.memory.look_up(at) {
        let name = allocation_name(machine, start);
        let what = format!("{does} at offset {} of {name}", at.wrapping_sub(start) as i64);
        let help =
            "keep the buffer alive for as long as a launch, a graph or a stored pointer uses it";
        return fault("uses memory after it was freed", what, help)
            .note(format!("it had {}", bytes(len)));
    }
    let index_help = "check the index against the array's length";
    for (base, space) in [(address::SHARED, "shared"), (address::LOCAL, "local")] {
        if address::same_window(at, base) {
            let title = format!("{} out of bounds in {space} memory", verb(request.purpose));
            return fault(&title, format!("{does} far from any {space} variable"), index_help);
        }
    }
    let what = format!("{does} at address {at:#x}");
    match at {
        ..0x10_0000 => {
            fault("uses a null pointer", what, "pass a buffer, or test the pointer before using it")
        }
        _ if address::device_window(at).is_some() || request.space == Some(Space::Param) => {
            fault("accesses memory far from any allocation", what, index_help)
        }
        _ => {
            let help = "a kernel cannot use the host's memory; copy the data to the device, or check how the pointer is computed";
            fault("uses a pointer that is not to device memory", what, help)
        }
    }
}

fn space_name(region: Region) -> &'static str {
    match region.owner {
        Owner::Allocation if region.is_writable => "global memory",
        Owner::Allocation => "constant memory",
        Owner::Shared(_) => "shared memory",
        Owner::Local(_) => "local memory",
        Owner::Params => "parameter memory",
    }
}

fn region_name(machine: &Machine, region: Region) -> String {
    let program = machine.grid.program;
    match region.owner {
        Owner::Shared(window) => shared_name(machine, window),
        Owner::Local(routine) => {
            format!("the local storage of `{}`", readable_name(&program.routines[routine].name))
        }
        Owner::Params => "the parameter list".to_owned(),
        Owner::Allocation => match machine.grid.memory.look_up(region.start) {
            Lookup::Live(allocation) => match allocation.kind() {
                MemoryKind::Variable { name, .. } => variable_name(name),
                MemoryKind::Heap => "an allocation from `malloc`".to_owned(),
                _ => allocation_name(machine, region.start),
            },
            _ => allocation_name(machine, region.start),
        },
    }
}

fn shared_name(machine: &Machine, window: usize) -> String {
    let name = variable_name(&machine.grid.program.shared[window].name);
    if window == DYNAMIC_WINDOW { format!("the dynamic shared memory {name}") } else { name }
}

/// A function's own variable is named without the function.
fn variable_name(symbol: &str) -> String {
    let name = readable_name(symbol);
    let own = name.rsplit_once("::").filter(|_| symbol.starts_with("_ZZ"));
    format!("`{}`", own.map_or(&*name, |(_, own)| own))
}

/// Names an allocation by the kernel's argument that points into it.
fn allocation_name(machine: &Machine, start: u64) -> String {
    let (params, memory) = (machine.grid.launch.params, machine.grid.memory);
    let points_there = |word: &[u8; 8]| match memory.look_up(u64::from_le_bytes(*word)) {
        Lookup::Live(allocation) => allocation.start() == start,
        Lookup::Freed { start: freed, .. } => freed == start,
        Lookup::Unknown => false,
    };
    let found =
        machine.grid.program.params().position(|(offset, len)| {
            params[offset..][..len].as_chunks().0.iter().any(points_there)
        });
    found
        .map_or("an allocation".to_owned(), |index| format!("the buffer of argument {}", index + 1))
}

#[cold]
pub(super) fn race(machine: &Machine, race: Race, request: Request) -> Box<Fault> {
    let Race { earlier, earlier_writes, lane, offset } = race;
    let holds = |window: &usize| {
        let (start, len) = machine.shared_extent(*window).unwrap_or_default();
        (start..start + len).contains(&(offset as usize))
    };
    let window = (0..machine.grid.program.shared.len()).find(holds).unwrap_or(0);
    let (name, verb) = (shared_name(machine, window), verb(request.purpose));
    let is_same_store = earlier.op as usize == machine.warp.op && earlier_writes;
    let (first, between, help) = match earlier.kind {
        AccessKind::CopyStart => (
            "starts an asynchronous copy to",
            "with no wait between",
            "wait for the copy, as with `__pipeline_wait_prior`, and then add `__syncthreads()`",
        ),
        _ if is_same_store => (
            "writes",
            "with another value",
            "give each thread an element of its own, or use an atomic function",
        ),
        _ => (
            if earlier_writes { "writes" } else { "reads" },
            "with no barrier between",
            "add `__syncthreads()` between the two",
        ),
    };
    let fault = Fault::new(Cause::Failed, "has a race on shared memory", help);
    let fault = fault.event(earlier.op as usize, earlier.thread.into(), format!("{first} {name}"));
    machine.blame(fault, lane, &format!("{verb} it, {between}"))
}
