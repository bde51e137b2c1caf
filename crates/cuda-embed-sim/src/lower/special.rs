//! Special registers, such as `%tid.x`. Each is copied to a temporary slot.

use super::decoder::{Decoded, Decoder, left_out, producing, unknown};
use crate::exec::{Action, Bits, Machine, SYSTEM_WINDOW};
use crate::memory::address;

/// `cooperative_groups` keeps the barriers of large tiles in shared memory that the system reserves.
const SYSTEM_SHARED_BYTES: usize = 1024;

fn copy<B: Bits>(
    d: &mut Decoder,
    value: impl Fn(&Machine, usize) -> B + Send + Sync + 'static,
) -> Decoded<usize> {
    let slot = d.temporary::<B>();
    d.push(Action::Compute(producing(slot, value))).map(|()| slot)
}

fn not_known<T>(name: &str) -> Decoded<T> {
    match name.contains("cluster") {
        true => left_out("clusters"),
        false => unknown(format!("the simulator does not know `{name}`")),
    }
}

/// Returns a slot of 32 bits.
pub(super) fn component(d: &mut Decoder, name: &str, axis: &str) -> Decoded<usize> {
    let Some(axis) = ["x", "y", "z"].iter().position(|known| *known == axis) else {
        return not_known(name);
    };
    match name {
        "%tid" => copy(d, move |machine, lane| machine.warp.thread_ids[axis][lane]),
        "%ntid" => copy(d, move |machine, _| machine.grid.launch.block[axis]),
        "%ctaid" => copy(d, move |machine, _| machine.block.id[axis]),
        "%nctaid" => copy(d, move |machine, _| machine.grid.launch.grid[axis]),
        _ => not_known(name),
    }
}

/// Returns a slot of 64 bits. A clock counts the launch's steps, so that runs can be repeated.
pub(super) fn register(d: &mut Decoder, name: &str) -> Decoded<usize> {
    let value: fn(&Machine, usize) -> u64 = match name {
        "%laneid" => |_, lane| lane as u64,
        "%lanemask_eq" => |_, lane| 1 << lane,
        "%lanemask_lt" => |_, lane| (1 << lane) - 1,
        "%lanemask_le" => |_, lane| (2 << lane) - 1,
        "%lanemask_gt" => |_, lane| !((2 << lane) - 1),
        "%lanemask_ge" => |_, lane| !((1 << lane) - 1),
        "%warpid" => |machine, _| machine.warp.index as u64,
        "%nwarpid" => |_, _| 64,
        "%smid" => |machine, _| {
            machine.block.serial % u64::from(machine.grid.launch.multiprocessors.max(1))
        },
        "%nsmid" => |machine, _| machine.grid.launch.multiprocessors.into(),
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => {
            |machine, _| machine.grid.steps
        }
        "%clock_hi" | "%globaltimer_hi" => |machine, _| machine.grid.steps >> 32,
        "%dynamic_smem_size" => |machine, _| machine.grid.launch.shared_bytes.into(),
        "%total_smem_size" => |machine, _| size_of_val(&machine.block.shared[..]) as u64,
        // `cooperative_groups` finds the grid's barrier through these two.
        "%envreg1" => |machine, _| machine.grid.workspace >> 32,
        "%envreg2" => |machine, _| machine.grid.workspace,
        "%reserved_smem_offset_1" => {
            let start = u64::from(address::small_start(SYSTEM_WINDOW));
            d.lowering.program.shared[SYSTEM_WINDOW].len = SYSTEM_SHARED_BYTES;
            return copy(d, move |_, _| start);
        }
        _ => return not_known(name),
    };
    copy(d, value)
}
