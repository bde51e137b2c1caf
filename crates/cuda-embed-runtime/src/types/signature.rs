//! What the build embeds of a kernel's parameters.

use cuda_embed_types::__private::TypeRef;

/// One parameter of a compiled kernel.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// Empty if C++ gave it none.
    pub name: &'static str,
    /// The type as C++ spells it.
    pub spelling: &'static str,
    pub ty: TypeRef,
}

/// A kernel's parameters, as indices into a table that the module's kernels share: most repeat,
/// and a short expansion keeps `embed!` quick to compile.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    table: &'static [Param],
    indices: &'static [u32],
}

impl Signature {
    pub const fn new(table: &'static [Param], indices: &'static [u32]) -> Self {
        Self { table, indices }
    }

    pub fn params(self) -> impl ExactSizeIterator<Item = &'static Param> {
        self.indices.iter().map(move |&index| &self.table[index as usize])
    }
}
