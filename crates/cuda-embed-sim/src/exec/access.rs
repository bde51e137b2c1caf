//! Turns the addresses of a warp into host pointers, after checking bounds and alignment.

use std::ptr;

use super::{Bits, DYNAMIC_WINDOW, Machine, Source, Step, violations};
use crate::check::{Access, AccessKind, Fault, LANES, Mask, first_lane, lanes};
use crate::memory::{Allocation, Lookup, address};
use crate::ptx::Space;

/// An operand in square brackets.
pub(crate) enum Address {
    Narrow(Source<u32>, u32),
    Wide(Source<u64>, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
    /// An atomic operation, which does both.
    Update,
}

/// What an instruction does at each address.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// `None` for a generic address.
    pub space: Option<Space>,
    /// A power of two, to which the address must be aligned.
    pub size: u32,
    pub purpose: Use,
    pub kind: AccessKind,
}

/// Where each lane's bytes are. An inactive lane has some active lane's pointer.
#[repr(C, align(32))]
pub(crate) struct Located {
    hosts: [u64; LANES],
    /// The lanes that point into shared memory, and into their own stack.
    shared: Mask,
    local: Mask,
}

impl Located {
    #[inline(always)]
    pub fn pointer(&self, lane: usize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.hosts[lane] as usize)
    }
}

// These two are not inlined, since the compiler makes vector code of them only on their own.

/// Adds `shift` to each address. Gives the bits that are set in any offset from `start`, and in any
/// distance from there to `last`. A top bit is set if an address lies outside.
#[inline(never)]
fn translate(
    addresses: &[u64; LANES],
    [start, last, shift]: [u64; 3],
    hosts: &mut [u64; LANES],
) -> (u64, u64) {
    let (mut offsets, mut rests) = (0, 0);
    for (address, host) in addresses.iter().zip(hosts) {
        let offset = address.wrapping_sub(start);
        (offsets, rests, *host) =
            (offsets | offset, rests | last.wrapping_sub(offset), address.wrapping_add(shift));
    }
    (offsets, rests)
}

/// Gives the highest offset from `start`, and the bits that are set in any.
#[inline(never)]
fn translate_shared(
    addresses: &[u32; LANES],
    start: u32,
    shift: u32,
    offsets: &mut [u32; LANES],
) -> (u32, u32) {
    let (mut highest, mut any) = (0, 0);
    for (address, offset) in addresses.iter().zip(offsets) {
        let within = address.wrapping_sub(start);
        (highest, any, *offset) = (within.max(highest), any | within, within.wrapping_add(shift));
    }
    (highest, any)
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Allocation,
    Shared(usize),
    /// A routine's variables or parameters.
    Local(usize),
    Params,
}

/// Contiguous bytes that may be accessed.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub owner: Owner,
    /// The generic address of its first byte.
    pub start: u64,
    pub len: u64,
    host: *mut u8,
    pub is_writable: bool,
}

impl Region {
    fn of(allocation: &Allocation) -> Self {
        let (start, len, host) = (allocation.start(), allocation.size(), allocation.host());
        Self { owner: Owner::Allocation, start, len, host, is_writable: !allocation.is_constant() }
    }

    #[inline(always)]
    pub fn allows(&self, request: Request) -> bool {
        let is_in_space = match (self.owner, request.space) {
            (Owner::Shared(_), Some(space)) => space == Space::Shared,
            (Owner::Local(_), Some(space)) => matches!(space, Space::Local | Space::Param),
            _ => true,
        };
        is_in_space && (self.is_writable || request.purpose == Use::Read)
    }
}

/// The base of the generic addresses of `space`, if its own addresses have 32 bits.
#[inline(always)]
fn small_base(space: Option<Space>) -> Option<u64> {
    match space {
        Some(Space::Shared) => Some(address::SHARED),
        Some(Space::Local) => Some(address::LOCAL),
        _ => None,
    }
}

impl Machine<'_, '_> {
    /// Each lane's generic address.
    #[inline(always)]
    pub fn addresses(&self, operand: &Address, space: Option<Space>) -> [u64; LANES] {
        let (base, kept) = small_base(space).map_or((0, u64::MAX), |base| (base, u32::MAX.into()));
        match operand {
            Address::Narrow(source, offset) => {
                let row = self.warp.registers.read(source);
                u64::collect(|lane| base | u64::from(row.0[lane].wrapping_add(*offset))).0
            }
            Address::Wide(source, offset) => {
                let row = self.warp.registers.read(source);
                u64::collect(|lane| base | row.0[lane].wrapping_add(*offset) & kept).0
            }
        }
    }

    /// Checks an access, and tells the race detector of it if it is a read.
    #[inline(always)]
    pub fn locate(
        &mut self,
        operand: &Address,
        request: Request,
        mask: Mask,
    ) -> Result<Located, Box<Fault>> {
        self.locate_all(&self.addresses(operand, request.space), request, mask)
    }

    /// A short cut for the most common access of a tuned kernel: a whole warp reads one shared
    /// variable. Gives the block's shared memory and each lane's offset in it, if that is the case.
    #[inline(always)]
    pub fn locate_shared_read(
        &mut self,
        operand: &Address,
        request: Request,
        mask: Mask,
        offsets: &mut [u32; LANES],
    ) -> Result<Option<*const u8>, Box<Fault>> {
        let (Address::Narrow(source, offset), Some(Space::Shared), Mask::MAX) =
            (operand, request.space, mask)
        else {
            return Ok(None);
        };
        let addresses = &self.warp.registers.read(source).0;
        let window = address::small_window(addresses[0].wrapping_add(*offset));
        let Some((start, len)) = self.shared_extent(window) else { return Ok(None) };
        let first = address::small_start(window).wrapping_sub(*offset);
        let (highest, any) = translate_shared(addresses, first, start as u32, offsets);
        if highest as usize + request.size as usize > len || any & (request.size - 1) != 0 {
            return Ok(None);
        }
        self.check_read(offsets, request, mask).map(|()| Some(self.block.shared.as_ptr().cast()))
    }

    /// As [`Self::locate`], for generic addresses.
    #[inline(always)]
    pub fn locate_all(
        &mut self,
        addresses: &[u64; LANES],
        request: Request,
        mask: Mask,
    ) -> Result<Located, Box<Fault>> {
        let mut located = Located { hosts: [0; LANES], shared: 0, local: 0 };
        self.fill(&mut located, addresses, request, mask).map(|()| located)
    }

    #[inline(never)]
    fn fill(
        &mut self,
        located: &mut Located,
        addresses: &[u64; LANES],
        request: Request,
        mask: Mask,
    ) -> Step {
        let first = addresses[first_lane(mask)];
        let masked;
        let own = if mask == Mask::MAX {
            addresses
        } else {
            masked =
                u64::collect(|lane| if mask >> lane & 1 == 1 { addresses[lane] } else { first });
            &masked.0
        };
        if !self.region(first).is_some_and(|it| self.place(located, it, own, request, mask)) {
            self.fill_each(located, addresses, request, mask)?;
        }
        if request.purpose == Use::Read && located.shared != 0 && self.block.races.is_some() {
            self.check_read(&self.offsets_of(located), request, located.shared)?;
        }
        Ok(())
    }

    /// The lanes reach several regions, or one of them is at fault.
    #[cold]
    fn fill_each(
        &mut self,
        located: &mut Located,
        addresses: &[u64; LANES],
        request: Request,
        mask: Mask,
    ) -> Step {
        let mut pointers = located.hosts;
        for lane in lanes(mask) {
            let (one, region) = ([addresses[lane]; LANES], self.region(addresses[lane]));
            if !region.is_some_and(|it| self.place(located, it, &one, request, 1 << lane)) {
                return Err(violations::bad_access(self, lane, addresses[lane], region, request));
            }
            pointers[lane] = located.hosts[lane];
        }
        lanes(mask).for_each(|lane| located.hosts[lane] = pointers[lane]);
        Ok(())
    }

    /// Checks only that the addresses are multiples of the request's size.
    pub fn check_alignment(
        &mut self,
        addresses: &[u64; LANES],
        request: Request,
        mask: Mask,
    ) -> Step {
        let is_misaligned = |lane: &usize| addresses[*lane] & u64::from(request.size - 1) != 0;
        let Some(lane) = lanes(mask).find(is_misaligned) else { return Ok(()) };
        let region = self.region(addresses[lane]);
        Err(violations::bad_access(self, lane, addresses[lane], region, request))
    }

    /// Sets all pointers, if every address is good for `region`.
    #[inline(always)]
    fn place(
        &self,
        located: &mut Located,
        region: Region,
        addresses: &[u64; LANES],
        request: Request,
        mask: Mask,
    ) -> bool {
        let size = u64::from(request.size);
        let last = region.len.wrapping_sub(size);
        let shift = (region.host.expose_provenance() as u64).wrapping_sub(region.start);
        let (offsets, rests) =
            translate(addresses, [region.start, last, shift], &mut located.hosts);
        let is_aligned = (offsets | region.start) & (size - 1) == 0;
        if (offsets | rests | last) >> 63 == 1 || !is_aligned || !region.allows(request) {
            return false;
        }
        match region.owner {
            Owner::Shared(_) => located.shared |= mask,
            Owner::Local(_) => {
                located.local |= mask;
                for (lane, pointer) in located.hosts.iter_mut().enumerate() {
                    *pointer = pointer.wrapping_add((lane * self.warp.stacks.stride) as u64);
                }
            }
            Owner::Allocation | Owner::Params => {}
        }
        true
    }

    /// The offset and the size of the shared variable number `window`.
    #[inline(always)]
    pub(super) fn shared_extent(&self, window: usize) -> Option<(usize, usize)> {
        let variable = self.grid.program.shared.get(window)?;
        let len = if window == DYNAMIC_WINDOW {
            self.grid.launch.shared_bytes as usize
        } else {
            variable.len
        };
        Some((variable.offset, len))
    }

    /// The region whose window holds `at`.
    #[inline(always)]
    fn region(&mut self, at: u64) -> Option<Region> {
        if let Some(index) = address::device_window(at) {
            let recent = self.grid.recent[index % self.grid.recent.len()].as_ref();
            return match recent.filter(|it| address::same_window(it.start(), at)) {
                Some(allocation) => Some(Region::of(allocation)),
                None => self.allocation(at, index),
            };
        }
        let (window, is_writable) = (address::small_window(at as u32), true);
        let start = |base: u64| base + u64::from(address::small_start(window));
        if address::same_window(at, address::SHARED) {
            let (offset, len) = self.shared_extent(window)?;
            let host = self.block.shared.as_mut_ptr().cast::<u8>().wrapping_add(offset);
            let (owner, start) = (Owner::Shared(window), start(address::SHARED));
            Some(Region { owner, start, len: len as u64, host, is_writable })
        } else if address::same_window(at, address::LOCAL) {
            let frame = self.warp.frame.chain().find(|frame| frame.depth == window / 2)?;
            let (owner, routine) =
                (Owner::Local(frame.routine), &self.grid.program.routines[frame.routine]);
            let params = routine.local_bytes.next_multiple_of(16);
            let (offset, len) = match window % 2 {
                0 => (frame.offset, routine.local_bytes),
                _ => (frame.offset + params, routine.frame_bytes - params),
            };
            let (start, host) = (start(address::LOCAL), self.warp.stacks.pointer(offset));
            Some(Region { owner, start, len: len as u64, host, is_writable })
        } else if address::same_window(at, address::PARAMS) {
            let (params, start) = (self.grid.launch.params, address::PARAMS);
            let (len, host) = (params.len() as u64, params.as_ptr().cast_mut());
            Some(Region { owner: Owner::Params, start, len, host, is_writable: false })
        } else {
            self.host_region(at)
        }
    }

    /// Managed or pinned memory, which has a host address.
    #[inline(never)]
    fn host_region(&mut self, at: u64) -> Option<Region> {
        let mut recent = self.grid.recent.iter().flatten();
        match recent.find(|it| it.pointer(at, 1).is_some()) {
            Some(allocation) => Some(Region::of(allocation)),
            None => self.allocation(at, self.grid.steps as usize),
        }
    }

    /// Looks in the process's table, and keeps the allocation among the recent ones.
    #[inline(never)]
    fn allocation(&mut self, at: u64, place: usize) -> Option<Region> {
        let Lookup::Live(allocation) = self.grid.memory.look_up(at) else { return None };
        let region = Region::of(&allocation);
        self.grid.recent[place % self.grid.recent.len()] = Some(allocation);
        Some(region)
    }

    /// Each lane's offset in the block's shared memory.
    fn offsets_of(&self, located: &Located) -> [u32; LANES] {
        let start = self.block.shared.as_ptr().addr();
        u32::collect(|lane| (located.hosts[lane] as usize).wrapping_sub(start) as u32).0
    }

    fn access(&self, Request { size, kind, .. }: Request, mask: Mask) -> Access {
        Access { op: self.warp.op as u32, warp: self.warp.index as u32, mask, size, kind }
    }

    #[inline(always)]
    fn check_read(&mut self, offsets: &[u32; LANES], request: Request, mask: Mask) -> Step {
        let access = self.access(request, mask);
        let Some(races) = &mut self.block.races else { return Ok(()) };
        races.read(access, offsets).map_err(|race| violations::race(self, race, request))
    }

    /// Follows every write. `changed` has the lanes whose value differs from the old one.
    pub fn wrote(
        &mut self,
        located: &Located,
        request: Request,
        mask: Mask,
        changed: Mask,
    ) -> Step {
        let visible = mask & !located.local;
        self.grid.changes += u64::from(changed & visible != 0);
        if !self.grid.settings.checks_races {
            return Ok(());
        }
        let op = self.warp.frame.in_kernel(self.warp.op);
        if !self.grid.program.sites[op].is_merged {
            let stores = &mut self.warp.last_stores;
            *stores = u32::collect(
                |lane| if visible >> lane & 1 == 1 { op as u32 } else { stores[lane] },
            )
            .0;
        }
        if located.shared & mask == 0 {
            return Ok(());
        }
        let (access, offsets) =
            (self.access(request, located.shared & mask), self.offsets_of(located));
        let Some(races) = &mut self.block.races else { return Ok(()) };
        races.write(access, &offsets, changed).map_err(|race| violations::race(self, race, request))
    }
}
