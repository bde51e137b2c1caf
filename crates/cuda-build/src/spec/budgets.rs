//! Budgets, checked and ready to be held against kernels.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use cuda_fatbin::Arch;

use super::arch_list;
use super::builders::Budget;
use crate::base::error::{Result, bail, list};

/// A figure of a kernel that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Resource {
    Registers,
    Spills,
    Stack,
    SharedMemory,
}

impl Resource {
    /// What follows a figure in a message.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Spills => "bytes of spills",
            Self::Stack => "bytes of stack",
            Self::SharedMemory => "bytes of shared memory",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Limits {
    pub pattern: String,
    /// `None` stands for all.
    pub archs: Option<BTreeSet<Arch>>,
    pub most: Vec<(Resource, u64)>,
    /// It was set on the `Build`, so a kernel of any product is a match.
    pub is_shared: bool,
}

/// Prebuilt folders store this text.
impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let archs = self.archs.iter().flatten().map(|arch| format!(" sm_{arch}"));
        let most = self.most.iter().map(|(resource, most)| format!("{most} {}", resource.unit()));
        write!(f, "{}{}: {}", self.pattern, String::from_iter(archs), list(most))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Budgets(pub Vec<Limits>);

/// A product with any budget records the figures of all kernels, so a new limit compiles nothing.
impl Hash for Budgets {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.is_empty().hash(hasher);
    }
}

impl Budgets {
    pub fn new(shared: &[Budget], own: &[Budget]) -> Result<Self> {
        let all = shared.iter().map(|it| limits(it, true));
        all.chain(own.iter().map(|it| limits(it, false))).collect::<Result<_>>().map(Self)
    }
}

fn limits(budget: &Budget, is_shared: bool) -> Result<Limits> {
    let Budget { pattern, archs, registers, spill_bytes, stack_bytes, shared_bytes } = budget;
    let most = [
        (Resource::Registers, registers),
        (Resource::Spills, spill_bytes),
        (Resource::Stack, stack_bytes),
        (Resource::SharedMemory, shared_bytes),
    ];
    let most = Vec::from_iter(most.into_iter().filter_map(|(it, most)| Some((it, (*most)?))));
    if most.is_empty() {
        bail!("the budget for `{pattern}` sets no limit; add one, such as `.no_spills()`");
    }
    let archs =
        archs.as_ref().map(|it| arch_list::parse_archs(it, "`Budget::archs`")).transpose()?;
    Ok(Limits { pattern: pattern.clone(), archs, most, is_shared })
}
