//! Calls the host function that its argument names, and prints the status.

use std::ffi::c_int;
use std::ptr::without_provenance_mut as at;

mod plain {
    cuda_embed_types::bind!("plain");
}

#[cuda_embed_types::cuda_extern]
unsafe extern "C" {
    fn launch_apply(y: *mut f32) -> c_int;
}

fn main() {
    let window = plain::Window { first: 7, step: 0.5 };
    // SAFETY: only kernels would use these addresses, and the stand-in runs none.
    let status = unsafe {
        match std::env::args().nth(1).as_deref() {
            Some("scale") => plain::launch_scale(at(0x1000), 1.5, 1000, at(0x77)),
            Some("scale-nothing") => plain::launch_scale(at(0x1000), 1.5, 0, at(0)),
            Some("ramps") => plain::launch_ramps(at(0x2000), window),
            Some("weights") => plain::set_weights([3, 4].as_ptr()),
            Some("linked") => launch_apply(at(0x3000)),
            _ => 0,
        }
    };
    println!("{status}");
}
