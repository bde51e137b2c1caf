//! Small things that the macros' output needs in constant expressions.

use cuda_embed_types::__private::equal;
use cudarc::driver::ValidAsZeroBits;

/// Launchers find their kernel by its index, which means nothing in another build's module.
#[track_caller]
pub const fn same_manifest(embedded: &str, declared: &str) {
    assert!(
        equal(embedded, declared),
        "`crate::cuda_modules` was embedded by another package; declare its kernels there, or launch \
         them by name with `Module::kernel`"
    );
}

/// Lets a derived `ValidAsZeroBits` depend on whether an enum has a variant that is 0.
pub struct HasZero<const YES: bool>;

// SAFETY: it has no bytes.
unsafe impl ValidAsZeroBits for HasZero<true> {}

pub const fn has_zero(mut values: &[i128]) -> bool {
    while let [first, rest @ ..] = values
        && *first != 0
    {
        values = rest;
    }
    !values.is_empty()
}
