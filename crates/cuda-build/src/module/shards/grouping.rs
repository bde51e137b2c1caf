//! Deals a module's kernels and variables into shards.
//!
//! Each run of nvlink has a fixed cost, so a clean build wants few shards and an edit wants small
//! ones. The rule looks only at the sources, and an edit to one kernel moves no distant kernel.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::sorted::{map_of, set_of};
use crate::cxx::lowered::Kind;
use crate::cxx::program::Program;

/// A shard above this cost is split if it can be. It is about half a second of work.
const MOST_COST: u64 = 16_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shard {
    pub kernels: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    pub cost: u64,
}

impl Shard {
    /// All kernels and variables of the programs, which are one module's for several architectures.
    pub fn whole(programs: &[&Program]) -> Self {
        let symbols =
            |kind| set_of(programs.iter().flat_map(|program| program.symbols(kind)).cloned());
        let cost = programs.iter().map(|program| program.costs().values().sum()).max();
        Self {
            kernels: symbols(Kind::Kernel),
            variables: symbols(Kind::Variable),
            cost: cost.unwrap_or(0),
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = &String> {
        self.kernels.iter().chain(&self.variables)
    }

    fn joined(parts: &[Self]) -> Self {
        Self {
            kernels: set_of(parts.iter().flat_map(|part| &part.kernels).cloned()),
            variables: set_of(parts.iter().flat_map(|part| &part.variables).cloned()),
            cost: parts.iter().map(|part| part.cost).sum(),
        }
    }
}

/// There is always at least one.
pub(crate) fn shards(programs: &[&Program]) -> Vec<Shard> {
    let mut shards = Vec::new();
    split(&inseparable_groups(programs), &mut shards);
    shards
}

/// Cuts before the group whose name has the least hash. That place stays as groups come and go.
fn split(groups: &[Shard], shards: &mut Vec<Shard>) {
    let rank = |at: &usize| {
        groups[*at].kernels.first().map(|symbol| *blake3::hash(symbol.as_bytes()).as_bytes())
    };
    let is_too_costly = groups.iter().map(|group| group.cost).sum::<u64>() > MOST_COST;
    let places = (1..groups.len()).filter(|at| is_too_costly && !groups[*at].kernels.is_empty());
    match places.min_by_key(rank) {
        Some(cut) => {
            [&groups[..cut], &groups[cut..]].into_iter().for_each(|part| split(part, shards))
        }
        None => shards.push(Shard::joined(groups)),
    }
}

/// In the order of their first kernels. Variables that no kernel uses come last.
fn inseparable_groups(programs: &[&Program]) -> Vec<Shard> {
    let all = Shard::whole(programs);
    let symbols = Vec::from_iter(all.symbols());
    let index = map_of(symbols.iter().copied().zip(0..));
    let mut sets = DisjointSets(Vec::from_iter(0..symbols.len()));
    let mut costs = vec![0; symbols.len()];
    for program in programs {
        for (symbol, cost) in program.costs() {
            costs[index[symbol]] = cost.max(costs[index[symbol]]);
        }
        if program.symbols(Kind::Variable).next().is_some() {
            for (user, symbol) in symbols.iter().enumerate() {
                program.variables_of(symbol).for_each(|variable| sets.join(user, index[variable]));
            }
        }
    }
    // nvlink keeps every kernel whose symbol contains one that it is asked for.
    for (inner, outer) in containments(&symbols[..all.kernels.len()]) {
        sets.join(inner, outer);
    }
    let mut groups = BTreeMap::<usize, Shard>::new();
    for (at, symbol) in symbols.into_iter().enumerate() {
        let group = groups.entry(sets.first(at)).or_default();
        if at < all.kernels.len() { &mut group.kernels } else { &mut group.variables }
            .insert(symbol.clone());
        group.cost += costs[at];
    }
    groups.into_values().collect()
}

/// The pairs of indices where the first symbol occurs in the second. `symbols` is sorted.
fn containments(symbols: &[&String]) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for (outer, symbol) in symbols.iter().enumerate() {
        for start in 0..symbol.len() {
            // Each further byte narrows the range of the symbols that could start here.
            let (mut first, mut candidates) = (0, symbols);
            for (depth, byte) in symbol.as_bytes()[start..].iter().enumerate() {
                let below = candidates.partition_point(|it| it.as_bytes().get(depth) < Some(byte));
                let end = candidates.partition_point(|it| it.as_bytes().get(depth) <= Some(byte));
                (first, candidates) = (first + below, &candidates[below..end]);
                let Some(shortest) = candidates.first() else { break };
                pairs.extend(
                    (shortest.len() == depth + 1 && first != outer).then_some((first, outer)),
                );
            }
        }
    }
    pairs
}

/// Each index leads to a lower one of its set, or to itself.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn first(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cxx::program::tests::{kernel, program};

    fn names(text: &str) -> Vec<String> {
        let joined = |shard: &Shard| Vec::from_iter(shard.symbols().cloned()).join(" ");
        shards(&[&program(text)]).iter().map(joined).collect()
    }

    fn costing(cost: u64) -> String {
        ";".repeat(cost as usize)
    }

    #[test]
    fn a_shared_variable_or_a_contained_symbol_keeps_kernels_together() {
        let big = costing(MOST_COST);
        let text = [
            "__device__ int v; __device__ int *p = (&v); __device__ int idle; __shared__ int s;"
                .to_owned(),
            kernel("a1", &format!("v = s;{big}")),
            kernel("b1", &format!("s = 1;{big}")),
            kernel("c1", &format!("__asm(\"ld.global.u64 %0,\\t[p];\");{big}")),
            kernel("d_b1_d", &big),
            kernel("e1", &format!("x.v = 1;{big}")),
        ];
        assert_eq!(names(&text.concat()), ["a1 c1 p v", "b1 d_b1_d", "e1 idle"]);
        assert_eq!(names(""), [""]);
    }

    #[test]
    fn a_new_or_larger_kernel_leaves_most_shards_alone() {
        let text = String::from_iter(
            (100..200).map(|n| kernel(&format!("k{n}"), &costing(MOST_COST / 8))),
        );
        let before = names(&text);
        assert!((13..40).contains(&before.len()), "{}", before.len());
        for n in (100..200).step_by(17) {
            let after =
                names(&(text.clone() + &kernel(&format!("k{}x", n / 10), &costing(MOST_COST / 2))));
            assert!(before.iter().filter(|shard| !after.contains(shard)).count() <= 2);
        }
    }
}
