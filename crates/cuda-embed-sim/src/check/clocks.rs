//! Which accesses of a block's threads are ordered before which.
//!
//! Each synchronisation ends a tick of one clock, and each access is stamped with its tick. A barrier
//! of the whole block or of a whole warp needs only one number. Any other needs a vector clock.

use std::rc::Rc;

use super::{LANES, Mask, lanes};

/// For each thread, the last tick whose accesses are known to be finished.
type Vector = Rc<[u32]>;

#[derive(Default)]
pub(super) struct Clocks {
    pub now: u32,
    /// The tick of the last barrier of the whole block.
    pub block_tick: u32,
    warp_ticks: Vec<u32>,
    /// What each thread knows beyond those. It is empty while none knows more.
    vectors: Vec<Option<Vector>>,
    /// What fences have published, for any thread that then reads a flag.
    published: Option<Vector>,
}

impl Clocks {
    pub fn new(warps: usize) -> Self {
        Self { now: 1, warp_ticks: vec![0; warps], ..Self::default() }
    }

    /// Whether what `earlier` did at `tick` is ordered before what `thread` does now.
    #[inline(always)]
    pub fn is_ordered(&self, earlier: usize, tick: u32, thread: usize) -> bool {
        tick <= self.block_tick
            || earlier == thread
            || (earlier / LANES == thread / LANES && tick <= self.warp_ticks[thread / LANES])
            || matches!(self.vectors.get(thread), Some(Some(known)) if tick <= known[earlier])
    }

    fn end_tick(&mut self) -> u32 {
        let ended = self.now;
        self.now = (ended + 1).min(u32::MAX - 1);
        ended
    }

    pub fn sync_block(&mut self) {
        self.block_tick = self.end_tick();
        self.vectors.clear();
        self.published = None;
    }

    /// All threads of `warp` that have not exited meet.
    pub fn sync_warp(&mut self, warp: usize) {
        self.warp_ticks[warp] = self.end_tick();
        let own = self.vectors.get(warp * LANES..(warp + 1) * LANES).unwrap_or_default();
        if own.windows(2).any(|pair| !is_same(&pair[0], &pair[1])) {
            self.sync(&[(warp, Mask::MAX)], &[(warp, Mask::MAX)]);
        }
    }

    /// The threads `waiting` learn of all that `arrived` did. Both are given as warps with masks.
    pub fn sync(&mut self, arrived: &[(usize, Mask)], waiting: &[(usize, Mask)]) {
        let known = self.knowledge_of(arrived, None);
        self.vectors.resize(known.len(), None);
        threads(waiting).for_each(|thread| self.vectors[thread] = Some(known.clone()));
    }

    /// A fence, or a write that releases.
    pub fn publish(&mut self, warp: usize, mask: Mask) {
        let earlier = self.published.take();
        self.published = Some(self.knowledge_of(&[(warp, mask)], earlier.as_deref()));
    }

    /// An atomic or volatile read, which may have seen any flag that was set after a fence.
    pub fn acquire(&mut self, warp: usize, mask: Mask) {
        let Some(published) = &self.published else { return };
        self.vectors.resize(published.len(), None);
        let mut last: Option<(Option<Vector>, Vector)> = None;
        for thread in threads(&[(warp, mask)]) {
            let old = self.vectors[thread].take();
            let new = match (last, &old) {
                (Some((before, after)), _) if is_same(&before, &old) => after,
                (_, Some(old)) if !Rc::ptr_eq(old, published) => {
                    old.iter().zip(published.iter()).map(|(a, b)| *a.max(b)).collect()
                }
                _ => published.clone(),
            };
            self.vectors[thread] = Some(new.clone());
            last = Some((old, new));
        }
    }

    /// Ends the tick, and returns all that the threads of `group` have done or know of.
    fn knowledge_of(&mut self, group: &[(usize, Mask)], start: Option<&[u32]>) -> Vector {
        let mut known =
            start.map_or_else(|| vec![0; self.warp_ticks.len() * LANES], <[u32]>::to_vec);
        let mut joined = &None;
        for own in threads(group).filter_map(|thread| self.vectors.get(thread)) {
            if let Some(vector) = own.as_ref().filter(|_| !is_same(own, joined)) {
                known.iter_mut().zip(vector.iter()).for_each(|(a, b)| *a = (*a).max(*b));
                joined = own;
            }
        }
        for &(warp, _) in group {
            let of_warp = &mut known[warp * LANES..][..LANES];
            of_warp.iter_mut().for_each(|tick| *tick = (*tick).max(self.warp_ticks[warp]));
        }
        let tick = self.end_tick();
        threads(group).for_each(|thread| known[thread] = tick);
        known.into()
    }
}

fn threads(group: &[(usize, Mask)]) -> impl Iterator<Item = usize> {
    group.iter().flat_map(|&(warp, mask)| lanes(mask).map(move |lane| warp * LANES + lane))
}

fn is_same(a: &Option<Vector>, b: &Option<Vector>) -> bool {
    a.as_ref().map(|it| it.as_ptr()) == b.as_ref().map(|it| it.as_ptr())
}
