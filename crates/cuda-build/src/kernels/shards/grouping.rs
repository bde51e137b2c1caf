//! Deals a source's kernels and variables into shards, and into the images of an incremental build.
//!
//! Each run of cicc has a fixed cost, so a clean build wants few shards and an edit wants small
//! ones. The rule looks only at the sources, and an edit to one kernel moves no distant kernel.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::plan::Plan;
use crate::base::sorted::map_of;

// A cost is about a microsecond of the compiler's time, as `cxx/cost.rs` guesses it. These
// figures were fitted to twelve files of candle, mistral.rs and llama.cpp.
/// The parser's cost for one byte of headers, and for one token of lowered C.
const COST_OF_A_BYTE: f64 = 0.22;
const COST_OF_A_TOKEN: f64 = 2.5;
/// What a kernel costs besides its operations. This also caps the number of kernels in a shard.
const COST_OF_A_KERNEL: u64 = 5_000;
/// The optimiser and ptxas together, in runs of the optimiser.
const WITH_PTXAS: f64 = 1.5;
/// The planning pass, and a library's host code, in runs of the parser.
const PLANNING: f64 = 1.3;
const HOST_CODE: f64 = 2.0;
/// The share of nvcc's CPU time that planning and the shards' own parsers may add.
const ALLOWANCE: f64 = 0.22;
/// How full shards come out, on average.
const FILL: f64 = 0.8;

/// Kernels, and the variables that come with them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Group {
    pub kernels: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// None of its kernels reaches some of its variables.
    pub has_idle_variables: bool,
    pub cost: u64,
}

/// What keeps two kernels together.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tie {
    /// In one run of the optimiser, which folds or splits a variable that the host cannot reach
    /// unless it sees all its users.
    PrivateState,
    /// In one image, since each image has its own copy of a variable.
    AnyVariable,
}

impl Group {
    pub fn symbols(&self) -> impl Iterator<Item = &String> + Clone {
        self.kernels.iter().chain(&self.variables)
    }

    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.kernels.extend(part.kernels.iter().cloned());
            all.variables.extend(part.variables.iter().cloned());
            all.has_idle_variables |= part.has_idle_variables;
            all.cost += part.cost;
        }
        all
    }
}

/// The most that one shard of this source should cost. It moves in steps, so that few edits move it.
pub(super) fn shard_limit(plan: &Plan, is_incremental: bool) -> u64 {
    let (work, overhead) = (total_cost(plan) as f64, overhead(plan) as f64);
    let parser = COST_OF_A_BYTE * plan.text_len as f64 + COST_OF_A_TOKEN * plan.program.size as f64;
    let host = if plan.stub.is_some() { HOST_CODE * parser } else { 0.0 };
    let spare = ALLOWANCE * (parser + host + WITH_PTXAS * work) - PLANNING * parser;
    let limit = match spare / overhead {
        // After an edit, a shard of this size ends about when the planning pass does.
        _ if is_incremental => parser,
        more_shards if more_shards < 1.0 => return u64::MAX,
        more_shards => work / (1.0 + more_shards) / FILL,
    } as u64;
    let dropped_bits = (limit | 8).ilog2() - 3;
    limit >> dropped_bits << dropped_bits
}

fn total_cost(plan: &Plan) -> u64 {
    plan.kernels.values().map(|kernel| kernel.cost + COST_OF_A_KERNEL).sum()
}

/// What it costs to start one more shard.
pub(super) fn overhead(plan: &Plan) -> u64 {
    // A shard's parser skips other kernels, but for those instances of its own templates that it must read.
    let mut bodies = HashMap::<usize, (u64, u64)>::new();
    for kernel in plan.kernels.values().filter(|kernel| kernel.has_restricted_locals) {
        let (instances, cost) = bodies.entry(kernel.body).or_default();
        (*instances, *cost) = (*instances + 1, *cost + kernel.cost);
    }
    let all = total_cost(plan).max(1);
    let shared =
        bodies.values().filter(|(instances, _)| *instances > 1).map(|(_, cost)| *cost).max();
    let tokens = plan.program.size as f64 * shared.unwrap_or(0) as f64 / all as f64;
    (COST_OF_A_BYTE * plan.text_len as f64 + COST_OF_A_TOKEN * tokens) as u64
}

/// Joins groups into few shards that keep within `limit`. There is always at least one.
pub(super) fn deal(groups: &[Group], limit: u64) -> Vec<Group> {
    let with_kernels = groups.iter().take_while(|group| !group.kernels.is_empty()).count();
    if with_kernels < 2 || groups.iter().map(|group| group.cost).sum::<u64>() <= limit {
        return vec![Group::joined(groups)];
    }
    // The cut is near the middle, before the name with the least hash. It stays as groups come and go.
    let rank =
        |at: &usize| groups[*at].kernels.first().map(|it| *blake3::hash(it.as_bytes()).as_bytes());
    let margin = (with_kernels * 2 / 5).max(1);
    let cut = (margin..=with_kernels - margin).min_by_key(rank).unwrap_or(1);
    let (mut left, mut right) = (deal(&groups[..cut], limit), deal(&groups[cut..], limit));
    // Each half may have left a light shard over.
    let lightest =
        |shards: &[Group]| (0..shards.len()).min_by_key(|at| shards[*at].cost).unwrap_or(0);
    let (a, b) = (lightest(&left), lightest(&right));
    if left[a].cost + right[b].cost <= limit {
        left[a] = Group::joined([&left[a], &right.remove(b)]);
    }
    left.extend(right);
    left
}

/// The smallest groups that `tie` allows, in the order of their first kernels. Variables that no
/// wanted kernel reaches come last. The plans are one source's, for several architectures.
pub(super) fn inseparable_groups(
    plans: &[&Plan],
    is_wanted: &dyn Fn(&String) -> bool,
    tie: Tie,
) -> Vec<Group> {
    let mut sets = Sets::default();
    for plan in plans {
        let mut first_with_id = HashMap::new();
        for (symbol, kernel) in plan.kernels.iter().filter(|(symbol, _)| is_wanted(symbol)) {
            let own = sets.add(symbol);
            let group = &mut sets.groups[own];
            group.kernels.insert(symbol.clone());
            group.cost = group.cost.max(kernel.cost + COST_OF_A_KERNEL);
            group.variables.extend(kernel.variables.keys().cloned());
            let tying = kernel
                .variables
                .iter()
                .filter(|(_, is_private)| **is_private || tie == Tie::AnyVariable);
            tying.for_each(|(variable, _)| sets.join(symbol, variable));
            sets.join(symbol, first_with_id.entry((kernel.body, kernel.id)).or_insert(symbol));
            if plan.obstacle.is_some() {
                sets.join(symbol, "");
            }
        }
    }
    let used = Group::joined(&sets.groups).variables;
    for plan in plans {
        for variable in plan.variables.difference(&used) {
            let own = sets.add(variable);
            sets.groups[own].variables.insert(variable.clone());
            sets.groups[own].has_idle_variables = true;
            // One variable's value can be another's address.
            let reached = plan.program.variables_of(variable);
            reached
                .keys()
                .filter(|_| tie == Tie::AnyVariable)
                .for_each(|other| sets.join(variable, other));
            if plan.obstacle.is_some() {
                sets.join(variable, "");
            }
        }
    }
    sets.into_groups()
}

/// Disjoint sets of symbols. Each symbol brings a group to its set.
#[derive(Default)]
struct Sets {
    indices: HashMap<String, usize>,
    /// Each index leads to a lower one of its set, or to itself.
    parents: Vec<usize>,
    groups: Vec<Group>,
}

impl Sets {
    fn add(&mut self, symbol: &str) -> usize {
        let at = *self.indices.entry(symbol.to_owned()).or_insert(self.parents.len());
        if at == self.parents.len() {
            self.parents.push(at);
            self.groups.push(Group::default());
        }
        at
    }

    fn first(&mut self, mut at: usize) -> usize {
        while self.parents[at] != at {
            self.parents[at] = self.parents[self.parents[at]];
            at = self.parents[at];
        }
        at
    }

    fn join(&mut self, a: &str, b: &str) {
        let [a, b] = [self.add(a), self.add(b)].map(|at| self.first(at));
        self.parents[a.max(b)] = a.min(b);
    }

    fn into_groups(mut self) -> Vec<Group> {
        let mut members = BTreeMap::<usize, Vec<usize>>::new();
        (0..self.parents.len()).for_each(|at| members.entry(self.first(at)).or_default().push(at));
        let groups =
            members.values().map(|set| Group::joined(set.iter().map(|at| &self.groups[*at])));
        let place = |group: &Group| (group.kernels.is_empty(), group.symbols().next().cloned());
        map_of(groups.map(|group| (place(&group), group))).into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shards(kernels: impl Iterator<Item = (String, u64)>) -> Vec<BTreeSet<String>> {
        let group =
            |(name, cost)| Group { kernels: BTreeSet::from([name]), cost, ..Group::default() };
        let groups = Vec::from_iter(BTreeMap::from_iter(kernels).into_iter().map(group));
        deal(&groups, 80).into_iter().map(|shard| shard.kernels).collect()
    }

    #[test]
    fn a_new_or_larger_kernel_leaves_most_shards_alone() {
        let kernels = || (100..300).map(|n| (format!("k{n}"), 10));
        let before = shards(kernels());
        assert!((25..45).contains(&before.len()), "{}", before.len());
        let lost = |name: String| {
            let after = shards(kernels().chain([(name, 40)]));
            before.iter().filter(|shard| !after.contains(shard)).count()
        };
        for suffix in ["", "x"] {
            let lost = (100..300).step_by(5).map(|n| lost(format!("k{n}{suffix}"))).sum::<usize>();
            assert!(lost <= 40 * 4, "{lost}");
        }
    }
}
