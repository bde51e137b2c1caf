//! The CUDA driver API over the simulator. It is no stable interface, and no user's program depends
//! on it: `cargo cuda-embed sim` builds it into a library that stands in the place of `libcuda`.
//!
//! Each export has the signature and the `unsafe` contract of its namesake in `cuda.h`, and every
//! `unsafe` operation in one rests on that contract. Work runs to its end within the call that
//! queues it, unless a graph captures it.

#![cfg(target_os = "linux")]
#![allow(
    non_snake_case,
    unsafe_op_in_unsafe_fn,
    clippy::too_many_arguments,
    clippy::missing_safety_doc
)]

/// Defines C functions. Each body runs inside `$dispatch`, and gives a `Result<(), u32>`. A name in
/// brackets also exports the variant for code that was built with a default stream for each thread.
#[macro_export]
macro_rules! exports {
    (via $dispatch:path; $(
        $([$suffix:ident])?
        fn $name:ident $parameters:tt |$state:pat_param| $body:block
    )*) => {$(
        $crate::exports!(@one $dispatch, $name $parameters |$state| $body);
        $($crate::exports!(@per_thread $suffix, $name $parameters);)?
    )*};
    (@one $dispatch:path, $name:ident($($parameter:ident: $type:ty),* $(,)?) |$state:pat_param| $body:block) => {
        #[doc = concat!("As `", stringify!($name), "` of NVIDIA's headers.")]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            $dispatch(stringify!($name), move |$state| $body)
        }
    };
    (@per_thread $suffix:ident, $name:ident($($parameter:ident: $type:ty),* $(,)?)) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "_", stringify!($suffix)))]
            unsafe extern "C" fn variant($($parameter: $type),*) -> u32 {
                $crate::stream::with_stream_per_thread(|| $name($($parameter),*))
            }
        };
    };
}

pub mod code;
pub mod context;
pub mod copy;
pub mod device;
pub mod function;
pub mod graph;
pub mod green;
pub mod host;
mod image;
pub mod launch;
pub mod library;
pub mod linker;
pub mod memory;
pub mod occupancy;
mod simulator;
pub mod state;
pub mod stream;
mod tools;
mod work;

pub use cuda_embed_sim::{Cause, Finding};
