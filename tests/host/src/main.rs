//! Calls the host function that its argument names, and prints the status and the results.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

mod plain {
    cuda_embed_types::bind!("plain");
}

#[cuda_embed_types::cuda_extern]
unsafe extern "C" {
    fn launch_apply(y: *mut f32) -> c_int;
}

unsafe extern "C" {
    fn cudaMallocManaged(address: &mut *mut f32, bytes: usize, flags: u32) -> c_int;
    fn cudaDeviceSynchronize() -> c_int;
}

const LEN: usize = 1000;

fn main() {
    let (mut y, window) = (null_mut(), plain::Window { first: 7, step: 0.5 });
    // SAFETY: `y` has room for all that the kernels touch, and is read only after they have ended.
    unsafe {
        assert_eq!(cudaMallocManaged(&mut y, LEN * size_of::<f32>(), 1), 0);
        std::slice::from_raw_parts_mut(y, LEN).fill(2.0);
        assert_eq!(plain::set_weights([3, 4].as_ptr()), 0);
        let call = std::env::args().nth(1).unwrap_or_default();
        let status = match &*call {
            "scale" => plain::launch_scale(y, 1.5, LEN as u32, null_mut()),
            "scale-nothing" => plain::launch_scale(y, 1.5, 0, null_mut()),
            "ramps" => plain::launch_ramps(y.cast::<c_void>(), window),
            _ => launch_apply(y),
        };
        assert_eq!(cudaDeviceSynchronize(), 0);
        match &*call {
            "ramps" => println!("{status}: {} {}", *y.cast::<i32>(), *y.cast::<f64>().add(1)),
            _ => println!("{status}: {} {}", *y, *y.add(LEN - 1)),
        }
    }
}
