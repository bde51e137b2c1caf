//! The CUDA runtime API over the simulator's driver. It is no stable interface, and no user's program
//! depends on it. `cargo cuda-embed sim` builds it, with the driver, into one shared library.
//!
//! Each export has the signature and the `unsafe` contract of its namesake in NVIDIA's headers, and
//! every `unsafe` operation in one rests on that contract.

#![cfg(target_os = "linux")]
#![allow(
    non_snake_case,
    unsafe_op_in_unsafe_fn,
    clippy::too_many_arguments,
    clippy::missing_safety_doc
)]

/// Defines calls that are one call of the driver, whose arguments follow the arrow.
macro_rules! forwards {
    ($($([$suffix:ident])? $name:ident $parameters:tt => $call:expr;)*) => {
        cuda_embed_sim_driver::exports! { via crate::errors::dispatch; $(
            $([$suffix])?
            fn $name $parameters |()| {
                crate::errors::check($call)
            }
        )*}
    };
}

mod device;
mod entry_points;
mod errors;
mod launch;
mod memory;
mod refused;
mod registry;
mod stream;
