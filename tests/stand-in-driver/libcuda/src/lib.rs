//! The stand-in `libcuda`. See the `stand-in-driver` crate for its use.
//!
//! It is the simulator's driver under another host, which runs no kernel and adds what the simulator
//! lacks: any GPU and any driver version, calls that fail on request, and a record of each call.

#![cfg(target_os = "linux")]
#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod control;
mod handles;
mod host;

/// The loader runs this before the program can make its first call.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL: extern "C" fn() = {
    extern "C" fn install() {
        cuda_embed_sim_driver::host::install(&host::StandIn);
    }
    install
};
