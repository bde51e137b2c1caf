//! What a launch costs, in counts. `cargo xtask bench-launch` has the times.

use std::ffi::{c_int, c_void};

use cuda_embed_runtime::args;
use cudarc::driver::{LaunchConfig, PushKernelArg};
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;

use crate::*;

fn launches() -> [Launch; 4] {
    let every_option = Launch::new(2, 1).cluster(2).cooperative().dependent();
    [one(), one().shared_bytes(100_000), every_option, Launch::grid_stride(1 << 30)]
}

#[test]
fn embedding_touches_no_driver_before_the_first_use() {
    Machine::new(&[Gpu::A100]).test(|| {
        assert!(
            MAIN.kernels().len() > 0 && MAIN.targets().len() > 0 && MAIN.kernel("saxpy").is_ok()
        );
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains("libcuda"));
        stream(0);
        assert_eq!(count_calls("cuLibraryLoadData"), 0);
    });
}

#[test]
fn a_warm_launch_allocates_nothing_and_makes_no_more_driver_calls_than_the_builder() {
    for (tracked, ours, theirs) in [(false, 2, 2), (true, 11, 12)] {
        on(Gpu::H100, |stream| unsafe {
            let stream = if tracked { stream.fork().unwrap() } else { stream };
            let (x, mut y) = (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap());
            let (kernel, function) =
                (MAIN.kernel("saxpy").unwrap(), cudarc_function(stream.context(), "saxpy"));
            for launch in launches() {
                let mut each_way = || {
                    scale_and_add(&stream, launch, 1, 1f32, &x, &mut y).unwrap();
                    saxpy(&stream, launch, 1, 1.0, &x, &mut y).unwrap();
                    kernel.launch(&stream, launch, args![1u32, 1f32, &x, &mut y]).unwrap();
                };
                each_way();
                take_calls();
                let allocations = CountingAllocator::count(each_way);
                assert_eq!((allocations, take_calls().len()), (0, 3 * ours));
            }
            let allocations = CountingAllocator::count(|| {
                let mut builder = stream.launch_builder(&function);
                builder.arg(&1u32).arg(&1f32).arg(&x).arg(&mut y);
                builder.launch(LaunchConfig::for_num_elems(1)).unwrap();
            });
            assert_eq!((allocations > 0, take_calls().len()), (true, theirs));
        });
    }
}

/// Taking a lock is a write, and every lock of the runtime and of an embedded module is in a static.
#[test]
fn a_warm_launch_takes_no_lock_since_it_runs_with_all_statics_read_only() {
    unsafe extern "C" {
        fn mprotect(start: *mut c_void, len: usize, protection: c_int) -> c_int;
        fn getpagesize() -> c_int;
        // The linker's marks around the program's writable statics.
        static __data_start: u8;
        static _end: u8;
    }
    const READ: c_int = 1;
    const WRITE: c_int = 2;
    on(Gpu::H100, |stream| unsafe {
        let (x, mut y) = (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap());
        let mut launch_all =
            || launches().map(|launch| saxpy(&stream, launch, 1, 1.0, &x, &mut y).is_ok());
        launch_all();
        let statics = &raw const __data_start as usize..&raw const _end as usize;
        assert!(statics.contains(&(&raw const MAIN as usize)));
        let start = statics.start & !(getpagesize() as usize - 1);
        assert_eq!(mprotect(start as _, statics.end - start, READ), 0);
        let succeeded = launch_all();
        assert_eq!(mprotect(start as _, statics.end - start, READ | WRITE), 0);
        assert_eq!(succeeded, [true; 4]);
    });
}
