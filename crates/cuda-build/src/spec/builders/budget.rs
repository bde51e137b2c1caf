/// Limits on what the compiler may make of some kernels. A kernel that exceeds one fails the build.
///
/// ```no_run
/// use cuda_build::{Budget, Build, Module};
///
/// let gemm = Module::new("gemm")
///     .file("kernels/gemm.cu")
///     .budget(Budget::kernels("gemm*").max_registers(128).no_spills());
/// Build::new().module(gemm).compile();
/// ```
///
/// A budget never changes the code; `__launch_bounds__` and `__maxnreg__` do that.
/// `cargo cuda-embed kernels` shows the figures that it is held against.
#[derive(Clone, Debug)]
#[must_use = "pass the budget to `budget`"]
pub struct Budget {
    pub(crate) pattern: String,
    pub(crate) archs: Option<String>,
    pub(crate) registers: Option<u64>,
    pub(crate) spill_bytes: Option<u64>,
    pub(crate) stack_bytes: Option<u64>,
    pub(crate) shared_bytes: Option<u64>,
}

impl Budget {
    /// For the kernels whose names match a pattern, in which `*` is any text and `?` any one
    /// character. No match is an error.
    pub fn kernels(pattern: impl AsRef<str>) -> Self {
        Self {
            pattern: pattern.as_ref().trim().to_owned(),
            archs: None,
            registers: None,
            spill_bytes: None,
            stack_bytes: None,
            shared_bytes: None,
        }
    }

    /// Applies only to these architectures, such as `"80 90a"`. `90` and `90a` are different ones.
    pub fn archs(self, list: impl AsRef<str>) -> Self {
        Self { archs: Some(list.as_ref().to_owned()), ..self }
    }

    /// At most this many registers for each thread.
    pub fn max_registers(self, count: u32) -> Self {
        Self { registers: Some(count.into()), ..self }
    }

    /// No register is spilled to local memory.
    pub fn no_spills(self) -> Self {
        self.max_spill_bytes(0)
    }

    /// At most this many bytes of spill stores, as `ptxas -v` counts them.
    pub fn max_spill_bytes(self, bytes: u32) -> Self {
        Self { spill_bytes: Some(bytes.into()), ..self }
    }

    /// At most this much stack for each thread, which holds spills and local arrays.
    pub fn max_stack_bytes(self, bytes: u32) -> Self {
        Self { stack_bytes: Some(bytes.into()), ..self }
    }

    /// At most this much static shared memory for each block.
    pub fn max_shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: Some(bytes.into()), ..self }
    }
}
