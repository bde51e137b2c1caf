//! Reads what each kernel uses from the cubins that a product ships, for its budgets.

use cuda_embed_manifest::json_object;
use cuda_fatbin::{Arch, Cubin, Kernel};

use super::Compilation;
use crate::base::error::{Result, bail};
use crate::exec::Blob;
use crate::spec::budgets::Resource;

/// One kernel for one architecture. A figure is `None` where the cubin does not record it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KernelFigures {
    pub symbol: String,
    pub arch: String,
    registers: Option<u64>,
    spills: Option<u64>,
    stack: Option<u64>,
    shared: Option<u64>,
}

json_object!(KernelFigures: symbol, arch, [registers], [spills], [stack], [shared]);

impl KernelFigures {
    fn new(kernel: &Kernel, arch: Arch) -> Self {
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

impl Compilation<'_> {
    /// Notes the kernels of a finished cubin, if the product has a budget.
    pub fn measure(&self, arch: Arch, cubin: &Blob) -> Result<()> {
        if self.spec.budgets.0.is_empty() {
            return Ok(());
        }
        let bytes = cubin.read()?;
        match Cubin::parse(&bytes).and_then(|cubin| cubin.kernels()) {
            Ok(kernels) => {
                let figures = kernels.iter().map(|kernel| KernelFigures::new(kernel, arch));
                self.figures.borrow_mut().extend(figures);
                Ok(())
            }
            Err(error) => bail!(
                Toolkit: "the budgets of {} cannot be checked, since cuda-build cannot read this \
                 toolkit's cubin ({error}); update cuda-build",
                self.spec.title()
            ),
        }
    }
}
