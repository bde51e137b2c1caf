//! Tells the crate's Rust which modules and libraries have device code, and for which GPUs.

use std::collections::BTreeSet;

use cuda_fatbin::{Gpu, Target};

use crate::base::error::list;
use crate::spec::Spec;

/// `cuda_library!` reads this variable, with the library's name after it.
const CODE_VARIABLE: &str = "CUDA_EMBED_CODE_OF_";
/// No table knows a GPU this new, so its answer also holds for all later ones.
const LAST_GPU: u32 = 255;

/// `targets` is empty for a product that has no device code.
pub(crate) fn publish(spec: &Spec, targets: &BTreeSet<Target>) {
    let name = &spec.name;
    println!("cargo::rustc-check-cfg=cfg(cuda_has, values({name:?}))");
    if !targets.is_empty() {
        println!("cargo::rustc-cfg=cuda_has={name:?}");
    }
    if spec.library.is_some() && !name.contains(|c: char| c == '=' || c.is_control()) {
        // There is a digit for each compute capability, and then come the targets.
        let runs_on =
            |number: u32| targets.iter().any(|it| it.runs_on(Gpu::new(number / 10, number % 10)));
        let digits =
            String::from_iter((0..=LAST_GPU).map(|it| if runs_on(it) { '1' } else { '0' }));
        println!("cargo::rustc-env={CODE_VARIABLE}{name}={digits};{}", list(targets));
    }
}
