//! The stand-in `libcuda`. See the `stand-in-driver` crate for its use.
//!
//! Each export has the signature and the `unsafe` contract of its namesake in `cuda.h`. What a real
//! driver reports, this reports with the same code. What `cuda.h` leaves undefined, such as a
//! handle used after its context died, is recorded as a violation and fails the test.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

/// Defines driver calls. `|state|` is the locked state; the body gives `Result<(), u32>`.
/// A call marked `idle` answers with that expression alone once the driver has gone idle.
macro_rules! exports {
    ($(
        $(#[idle($idle:expr)])?
        fn $name:ident($($parameter:ident: $type:ty),* $(,)?) |$state:pat_param| $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($parameter: $type),*) -> u32 {
            $(if crate::state::is_idle() {
                $idle;
                return 0;
            })?
            crate::state::dispatch(stringify!($name), move |$state| $body)
        }
    )*};
}

mod code;
mod device;
mod image;
mod jit_log;
mod launch;
mod library;
mod linker;
mod memory;
mod state;
mod stream;
mod texture;
mod tools;
