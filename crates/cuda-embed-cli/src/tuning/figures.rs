//! The figures of one kernel for one target, as `kernels` and `diff` report them.

use cuda_fatbin::Kernel;
use serde::Serialize;

/// A figure is `None` where the image does not record it, as PTX never does.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Figures {
    pub registers: Option<u64>,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    /// As ptxas counts it.
    pub own_shared_bytes: Option<u64>,
    /// As cuobjdump counts it.
    pub shared_bytes: Option<u64>,
    pub constant_bytes: Option<u64>,
    pub code_bytes: Option<u64>,
}

impl Figures {
    pub const HEADINGS: [&str; 6] = ["Registers", "Spills", "Stack", "Shared", "Constant", "Code"];

    pub fn of(kernel: &Kernel) -> Self {
        Self {
            registers: kernel.registers().map(u64::from),
            spill_store_bytes: kernel.spills().map(|spills| spills.stores().into()),
            spill_load_bytes: kernel.spills().map(|spills| spills.loads().into()),
            stack_bytes: kernel.stack_bytes().map(u64::from),
            own_shared_bytes: kernel.own_shared_bytes(),
            shared_bytes: kernel.shared_bytes(),
            constant_bytes: kernel.constant_bytes(),
            code_bytes: kernel.code_bytes(),
        }
    }

    /// The figure under each of [`Self::HEADINGS`].
    pub fn columns(self) -> [Option<u64>; 6] {
        [
            self.registers,
            self.spill_store_bytes,
            self.stack_bytes,
            self.own_shared_bytes,
            self.constant_bytes,
            self.code_bytes,
        ]
    }

    /// Whether it needs more than `old` of something that limits a kernel's speed. A figure
    /// that is no longer known, as the stack under recursion, may be more.
    pub fn is_worse_than(self, old: Self) -> bool {
        let costs = |it: Self| {
            let Self { registers, spill_store_bytes, spill_load_bytes, stack_bytes, .. } = it;
            [registers, spill_store_bytes, spill_load_bytes, stack_bytes, it.own_shared_bytes]
        };
        let is_worse = |(new, old): (Option<u64>, _)| match (new, old) {
            (_, None) => false,
            (None, _) => self.registers.is_some(),
            _ => new > old,
        };
        costs(self).into_iter().zip(costs(old)).any(is_worse)
    }
}

/// A figure for people. `?` is one that is not recorded.
pub fn cell(figure: Option<u64>) -> String {
    figure.map_or("?".to_owned(), |figure| figure.to_string())
}
