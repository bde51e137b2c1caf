//! Decides which runs of the optimiser a source needs, for architectures that it treats alike.
//!
//! The oldest architecture compiles all its kernels. Each later one takes over those whose
//! fingerprints are the same, and compiles the rest. So a newer target leaves the older ones' runs alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use cuda_fatbin::Arch;

use super::grouping::{Group, Tie, deal, inseparable_groups, overhead, shard_limit};
use super::plan::Plan;
use super::{Request, is_wanted};
use crate::base::digest::Digest;
use crate::base::sorted::sort_by;

/// A source stays whole unless the kernels that it could take over cost this share of starting a shard.
const LEAST_SHARE_TAKEN_OVER: u64 = 4;

/// One run of the optimiser.
#[derive(Clone)]
pub(super) struct Shard {
    /// The first is the one that it is compiled for.
    pub archs: Vec<Arch>,
    pub plan: Arc<Plan>,
    pub group: Group,
    /// It has all of the source, so the text is left as it is.
    pub is_whole: bool,
}

/// Architectures that get the same PTX, but for its `.target`.
#[derive(Clone)]
pub(super) struct Twins {
    pub archs: Vec<Arch>,
    pub plan: Arc<Plan>,
    /// The symbols to take from each shard, by the shard's index.
    pub takes: BTreeMap<usize, BTreeSet<String>>,
    /// The shard whose PTX is exactly theirs, if there is one.
    pub whole: Option<usize>,
}

#[derive(Clone, Default)]
pub(super) struct Schedule {
    pub shards: Vec<Shard>,
    pub twins: Vec<Twins>,
}

impl Schedule {
    /// Adds a class of architectures, oldest first.
    pub fn add(&mut self, class: &[(Arch, Arc<Plan>)], request: &Request) {
        let all = twins_of(class, request.trusts_fingerprints);
        let mut compiled = HashMap::<Digest, usize>::new();
        let shares = all.len() > 1 && request.why_whole.is_none();
        for mut twins in all {
            let plan = twins.plan.clone();
            let groups = inseparable_groups(&[&plan], &is_wanted(request), Tie::PrivateState);
            let limit = if request.why_whole.is_none() {
                shard_limit(&plan, request.is_incremental)
            } else {
                u64::MAX
            };
            let fingerprint = |group: &Group| shares.then(|| plan.fingerprint(group.symbols()));
            let groups =
                Vec::from_iter(groups.into_iter().map(|group| (fingerprint(&group), group)));
            let lender =
                |fingerprint: &Option<Digest>| compiled.get(fingerprint.as_ref()?).copied();
            let (mut taken, mut own): (Vec<_>, Vec<_>) =
                groups.iter().partition(|(it, _)| lender(it).is_some());
            let saved = taken.iter().map(|(_, group)| group.cost).sum::<u64>();
            if !own.is_empty() && saved < overhead(&plan) / LEAST_SHARE_TAKEN_OVER {
                (taken, own) = (Vec::new(), groups.iter().collect());
            }
            for (shard, group) in taken.iter().filter_map(|(it, group)| Some((lender(it)?, group)))
            {
                twins.takes.entry(shard).or_default().extend(group.symbols().cloned());
            }
            twins.takes.keys().for_each(|shard| self.shards[*shard].archs.extend(&twins.archs));

            let mut dealt =
                deal(&Vec::from_iter(own.iter().map(|(_, group)| group.clone())), limit);
            // The longest runs start first.
            sort_by(&mut dealt, |a, b| b.cost.cmp(&a.cost));
            let is_whole = taken.is_empty() && dealt.len() == 1 && request.wanted.is_none();
            let mut places = HashMap::new();
            for group in dealt.into_iter().filter(|_| is_whole || !own.is_empty()) {
                let index = self.shards.len();
                places.extend(group.symbols().map(|symbol| (symbol.clone(), index)));
                twins.takes.insert(index, group.symbols().cloned().collect());
                twins.whole = is_whole.then_some(index);
                self.shards.push(Shard {
                    archs: twins.archs.clone(),
                    plan: plan.clone(),
                    group,
                    is_whole,
                });
            }
            let place = |group: &Group| places.get(group.symbols().next()?).copied();
            compiled.extend(
                own.iter().filter_map(|(fingerprint, group)| fingerprint.zip(place(group))),
            );
            self.twins.push(twins);
        }
    }
}

fn twins_of(class: &[(Arch, Arc<Plan>)], trusts_fingerprints: bool) -> Vec<Twins> {
    let mut all = Vec::<Twins>::new();
    for (arch, plan) in class {
        let is_twin = |known: &&mut Twins| {
            Arc::ptr_eq(&known.plan, plan)
                || (trusts_fingerprints
                    && known.plan.whole_fingerprint() == plan.whole_fingerprint())
        };
        match all.iter_mut().find(is_twin) {
            Some(twins) => twins.archs.push(*arch),
            None => all.push(Twins {
                archs: vec![*arch],
                plan: plan.clone(),
                takes: BTreeMap::new(),
                whole: None,
            }),
        }
    }
    all
}
