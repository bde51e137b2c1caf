//! What each kernel uses, for a product's budgets.

use cuda_embed_manifest::json_object;
use cuda_fatbin::{Arch, Kernel};

use crate::base::error::Result;
use crate::spec::budgets::Resource;

/// What one kernel uses on one architecture. A field is `None` where the cubin does not record it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ResourceUsage {
    pub symbol: String,
    pub arch: String,
    registers: Option<u64>,
    spills: Option<u64>,
    stack: Option<u64>,
    shared: Option<u64>,
}

json_object!(ResourceUsage: symbol, arch, [registers], [spills], [stack], [shared]);

impl ResourceUsage {
    pub fn new(kernel: &Kernel, arch: Arch) -> Self {
        Self {
            symbol: kernel.name().to_owned(),
            arch: arch.to_string(),
            registers: kernel.registers().map(u64::from),
            spills: kernel.spills().map(|spills| spills.stores().into()),
            stack: kernel.stack_bytes().map(u64::from),
            shared: kernel.own_shared_bytes(),
        }
    }

    pub fn of(&self, resource: Resource) -> Option<u64> {
        match resource {
            Resource::Registers => self.registers,
            Resource::Spills => self.spills,
            Resource::Stack => self.stack,
            Resource::SharedMemory => self.shared,
        }
    }
}
