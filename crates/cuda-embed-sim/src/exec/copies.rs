//! `cp.async`. A copy lands only when its thread waits for it, so that a missing wait shows.

use super::access::Located;
use super::{Machine, Request, Step};
use crate::check::{AccessKind, LANES, Mask, lanes};

/// One instruction's copies.
struct Copy {
    op: usize,
    /// The lanes that have not waited for it yet.
    pending: Mask,
    /// For each lane, how many groups it had committed before.
    groups: [u32; LANES],
    request: Request,
    target: Located,
    bytes: [[u8; 16]; LANES],
}

#[derive(Default)]
pub(crate) struct Copies {
    started: Vec<Copy>,
    committed: [u32; LANES],
}

impl Copies {
    pub fn commit(&mut self, mask: Mask) {
        lanes(mask).for_each(|lane| self.committed[lane] = self.committed[lane].wrapping_add(1));
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.started[..])
    }
}

impl Machine<'_, '_> {
    /// Starts to copy `bytes` to `target`, which is in shared memory.
    pub fn start_copy(
        &mut self,
        target: Located,
        request: Request,
        bytes: [[u8; 16]; LANES],
        mask: Mask,
    ) -> Step {
        self.wrote(&target, Request { kind: AccessKind::CopyStart, ..request }, mask, 0)?;
        let (op, groups) = (self.warp.op, self.warp.copies.committed);
        self.warp.copies.started.push(Copy { op, pending: mask, groups, request, target, bytes });
        Ok(())
    }

    /// Completes the copies of `mask`, but for those of their newest `spared` groups and those in
    /// no group yet. `None` spares nothing.
    pub fn finish_copies(&mut self, mask: Mask, spared: Option<u32>) -> Step {
        let (mut started, running) = (std::mem::take(&mut self.warp.copies.started), self.warp.op);
        for copy in &mut started {
            let age =
                |lane: usize| self.warp.copies.committed[lane].wrapping_sub(copy.groups[lane]);
            let mut due = 0;
            for lane in lanes(copy.pending & mask).filter(|lane| Some(age(*lane)) > spared) {
                due |= 1 << lane;
                let (from, len) = (copy.bytes[lane].as_ptr(), copy.request.size as usize);
                // SAFETY: `locate` checked the pointer, and the block's shared memory never moves.
                unsafe { copy.target.pointer(lane).copy_from_nonoverlapping(from, len) };
            }
            if due != 0 {
                copy.pending &= !due;
                self.warp.op = copy.op;
                let (request, stores) =
                    (Request { kind: AccessKind::CopyEnd, ..copy.request }, self.warp.last_stores);
                self.wrote(&copy.target, request, due, due)?;
                self.warp.last_stores = stores;
            }
        }
        started.retain(|copy| copy.pending != 0);
        (self.warp.copies.started, self.warp.op) = (started, running);
        Ok(())
    }
}
