//! What a launch needs of one kernel on one GPU.

use super::Launch;
use super::dims::volume;
use crate::entry::{OnGpu, OptIn};

/// The most blocks in a cluster that every GPU with clusters can run.
pub(super) const PORTABLE_CLUSTER: i64 = 8;

impl Launch {
    /// The cluster size that the launch names, or else the one that the kernel declares.
    pub(super) fn cluster_on(&self, on: &OnGpu) -> Option<[i64; 3]> {
        self.cluster.or(on.attributes.cluster().map(|dims| dims.map(i64::from)))
    }

    /// The limits that the driver must lift.
    pub(super) fn opt_ins_on(&self, on: &OnGpu) -> impl Iterator<Item = OptIn> + use<> {
        let shared = on.needs_more_shared_memory(self.shared_bytes);
        let cluster = self.cluster_on(on).is_some_and(|dims| volume(dims) > PORTABLE_CLUSTER);
        let needs = [(shared, OptIn::SharedMemory), (cluster, OptIn::LargeClusters)];
        needs.into_iter().filter_map(|(is_needed, opt_in)| is_needed.then_some(opt_in))
    }
}
