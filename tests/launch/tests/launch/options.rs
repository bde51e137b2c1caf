//! The shape and options of a launch, attributes and occupancy.

use cudarc::driver::LaunchConfig;
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;
use stand_in_driver::{last_launch, launches};

use crate::*;

#[test]
fn shapes_reach_the_driver_as_given() {
    let config = LaunchConfig { grid_dim: (1, 2, 3), block_dim: (4, 5, 6), shared_mem_bytes: 0 };
    on(Gpu::H100, |stream| {
        for (launch, grid, block) in [
            (Launch::for_elements(1), [1, 1, 1], [256, 1, 1]),
            (Launch::for_elements(256u32), [1, 1, 1], [256, 1, 1]),
            (Launch::for_elements(257usize), [2, 1, 1], [256, 1, 1]),
            (Launch::for_elements(u32::MAX), [1 << 24, 1, 1], [256, 1, 1]),
            (Launch::for_elements(1u64 << 33).block_size(1024), [1 << 23, 1, 1], [1024, 1, 1]),
            (Launch::for_elements(1000).cluster(3), [6, 1, 1], [256, 1, 1]),
            (Launch::for_elements(1000).cluster(3).block_size(100), [12, 1, 1], [100, 1, 1]),
            (Launch::new((2, 3usize), [4, 5]), [2, 3, 1], [4, 5, 1]),
            (
                Launch::new([i32::MAX, 65535, 65535], 1).block_size(8),
                [!0 >> 1, 65535, 65535],
                [8, 1, 1],
            ),
            (config.into(), [1, 2, 3], [4, 5, 6]),
        ] {
            unsafe { nothing(&stream, launch) }.unwrap();
            assert_eq!((last_launch().grid, last_launch().block), (grid, block), "{launch:?}");
        }
    });
}

#[test]
fn zero_elements_launch_nothing() {
    on(Gpu::A100, |stream| {
        take_calls();
        for launch in [Launch::for_elements(0), Launch::new((4, 0), 32).shared_bytes(8)] {
            unsafe { nothing(&stream, launch) }.unwrap();
        }
        assert_eq!(call_names(), [""; 0]);
    });
}

#[test]
fn a_shape_past_a_limit_is_an_error_and_is_never_truncated() {
    use ErrorKind::*;
    on(Gpu::H100, |stream| {
        for (launch, kind, words) in [
            (Launch::new((1u64 << 32) + 1, 1), GridTooLarge, "4294967297 blocks"),
            (Launch::new(1u32 << 31, 1), GridTooLarge, "allows 2147483647 x 65535 x 65535"),
            (Launch::new((1, 65536), 1), GridTooLarge, "1 x 65536 x 1"),
            (Launch::for_elements(usize::MAX), GridTooLarge, "too large"),
            (Launch::for_elements(u64::MAX).block_size(1).cluster(2), GridTooLarge, "too large"),
            (Launch::new(1, 1025), TooManyThreads, "allows 1024"),
            (Launch::new(1, (64, 32)), TooManyThreads, "64 x 32 x 1"),
            (Launch::new(1, (1, 1, 65)), TooManyThreads, "1024 x 1024 x 64"),
            (Launch::new(1, [u64::MAX; 3]), TooManyThreads, "too large"),
            (one().shared_bytes(1u64 << 32), TooMuchSharedMemory, "4294967296 bytes"),
            (Launch::for_elements(-1), InvalidLaunch, "elements is -1"),
            (Launch::for_elements(5).block_size(0), InvalidLaunch, "a block is 0"),
            (Launch::new((0, -1), 1), InvalidLaunch, "negative"),
            (one().shared_bytes(-1), InvalidLaunch, "negative"),
            (Launch::for_elements(5).cluster(0), InvalidLaunch, "a cluster is 0"),
            (Launch::new(5, 1).cluster(2), InvalidLaunch, "Round the grid up"),
            (Launch::new(4, 1).cluster((1u64 << 32) + 2), InvalidLaunch, "Round the grid up"),
            (Launch::new(32, 1).cluster(32), InvalidLaunch, "Use at most 8"),
        ] {
            assert_error(unsafe { nothing(&stream, launch) }, kind, &["`nothing`", words]);
        }
        // The second launch is not checked beforehand, so the driver refuses it.
        for launch in [Launch::for_elements(1).block_size(256), Launch::new(1, 256)] {
            let result = unsafe { narrow(&stream, launch) };
            assert_error(result, TooManyThreads, &["256 threads", "allows 128", "H100"]);
        }
        assert_eq!(launches(), []);
    });
}

#[test]
fn a_gpu_with_larger_limits_than_any_known_gets_them() {
    on(Gpu::Future, |stream| {
        unsafe { nothing(&stream, Launch::new((1, 100_000), 1).shared_bytes(500_000)) }.unwrap();
        assert_eq!((last_launch().grid[1], last_launch().shared_bytes), (100_000, 500_000));
    });
}

#[test]
fn shared_memory_is_opted_into_once_for_each_gpu_counting_the_static_share() {
    let gpus = [Gpu::T4, Gpu::A100, Gpu::H100, Gpu::Rtx5090];
    Machine::new(&gpus).test(|| {
        for (index, gpu) in gpus.into_iter().enumerate() {
            let (stream, most) = (stream(index), gpu.specs().shared_bytes - 8192);
            let launch = |bytes: u32| unsafe { tiled(&stream, one().shared_bytes(bytes), 0) };
            for (bytes, opt_ins) in
                [(40 * 1024, 0), (40 * 1024 + 1, 1), (most, 0), (50_000, 0), (most, 0)]
            {
                take_calls();
                launch(bytes).unwrap();
                let calls = take_calls();
                assert!(calls.iter().all(|call| call.code == 0));
                let settings = calls.iter().filter(|call| call.name.ends_with("SetAttribute"));
                assert_eq!((settings.count(), last_launch().shared_bytes), (opt_ins, bytes));
            }
            let words = [gpu.specs().name, "8192", &format!("at most {most}")];
            assert_error(launch(most + 1), ErrorKind::TooMuchSharedMemory, &words);
        }
    });
}

#[test]
fn cluster_cooperative_and_dependent_reach_the_driver_alone_and_together() {
    on(Gpu::H100, |stream| {
        for options in 0..8 {
            let (cluster, cooperative, dependent) =
                (options & 1 > 0, options & 2 > 0, options & 4 > 0);
            let mut launch = Launch::new((4, 4), 32).shared_bytes(16);
            launch = if cluster { launch.cluster((4, 2)) } else { launch };
            launch = if cooperative { launch.cooperative() } else { launch };
            launch = if dependent { launch.dependent() } else { launch };
            unsafe { tiled(&stream, launch, 7) }.unwrap();
            let seen = last_launch();
            assert_eq!(seen.cluster, cluster.then_some([4, 2, 1]));
            assert_eq!((seen.cooperative, seen.dependent), (cooperative, dependent));
            assert_eq!((seen.grid, seen.block, seen.shared_bytes), ([4, 4, 1], [32, 1, 1], 16));
            assert_eq!(seen.args, [7i32.to_ne_bytes()]);
        }
    });
}

#[test]
fn a_cluster_needs_sm_90_unless_it_is_one_block() {
    on(Gpu::A100, |stream| {
        let result = unsafe { nothing(&stream, Launch::new(2, 1).cluster(2)) };
        assert_error(result, ErrorKind::Unsupported, &["sm_80", "sm_90"]);
        unsafe { nothing(&stream, one().cluster(1)) }.unwrap();
        assert_eq!(last_launch().cluster, None);
    });
}

#[test]
fn a_kernels_own_cluster_size_is_respected() {
    on(Gpu::H100, |stream| unsafe {
        paired(&stream, Launch::new(4, 1)).unwrap();
        assert_error(
            paired(&stream, Launch::new(3, 1)),
            ErrorKind::InvalidLaunch,
            &["clusters of 2"],
        );
        let result = paired(&stream, Launch::new(4, 1).cluster(4));
        assert_error(result, ErrorKind::InvalidLaunch, &["__cluster_dims__"]);
    });
}

#[test]
fn code_that_cannot_wait_is_launched_in_order_even_on_a_new_gpu() {
    for gpu in [Gpu::A100, Gpu::Future] {
        on(gpu, |stream| {
            unsafe { nothing(&stream, one().dependent()) }.unwrap();
            assert!(!last_launch().dependent);
        });
    }
}

#[test]
fn occupancy_gives_the_largest_cooperative_grid() {
    on(Gpu::A100, |stream| {
        let kernel = MAIN.kernel("tiled").unwrap();
        let occupancy = kernel.occupancy(stream.context(), 250, 60_000).unwrap();
        assert_eq!((occupancy.blocks_per_multiprocessor(), occupancy.fraction()), (2, 0.25));
        let launch = |blocks: u32| unsafe {
            tiled(&stream, Launch::new(blocks, 250).shared_bytes(60_000).cooperative(), 0)
        };
        launch(occupancy.resident_blocks()).unwrap();
        let result = launch(occupancy.resident_blocks() + 1);
        assert_error(result, ErrorKind::GridTooLarge, &["217 blocks", "at most 216"]);
        assert_error(kernel.occupancy(stream.context(), 0, 0), ErrorKind::InvalidLaunch, &[]);
    });
}

#[test]
fn attributes_are_those_of_each_gpus_image() {
    Machine::new(&[Gpu::Orin, Gpu::H100]).driver(13010).test(|| {
        let of = |name, gpu| MAIN.kernel(name).unwrap().attributes(&context(gpu).unwrap()).unwrap();
        assert_eq!((of("saxpy", 0).virtual_arch(), of("saxpy", 0).binary_arch()), (75, 87));
        assert_eq!((of("saxpy", 1).virtual_arch(), of("saxpy", 1).cluster()), (90, None));
        assert_eq!(of("narrow", 1).max_threads_per_block(), 128);
        assert_eq!(of("paired", 1).cluster(), Some([2, 1, 1]));
        assert_eq!(of("tiled", 1).static_shared_bytes(), 8192);
        assert_eq!(of("tiled", 1).max_dynamic_shared_bytes(), 219 * 1024);
    });
}
