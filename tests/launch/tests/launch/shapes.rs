//! Launches that size themselves, and clusters.

use cuda_embed_runtime::{Module, args};
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;
use stand_in_driver::{last_launch, launches};

use crate::*;

/// What nvcc 13 makes of `__block_size__((32, 2, 1), (2, 1, 1))`.
const BLOCKS_ARE_CLUSTERS: &str = ".version 9.0\n.target sm_90\n.address_size 64\n\
    .visible .entry k()\n.blocksareclusters\n.reqntid 32, 2, 1\n.reqnctapercluster 2, 1, 1\n{\nret;\n}\n";

fn last_shape() -> ([u32; 3], [u32; 3]) {
    (last_launch().grid, last_launch().block)
}

#[test]
fn cover_gives_the_smallest_grid_in_one_two_and_three_dimensions() {
    on(Gpu::H100, |stream| {
        for (launch, grid, block) in [
            (Launch::cover(1000, 100), [10, 1, 1], [100, 1, 1]),
            (Launch::cover((1920u32, 1081usize), (16, 16)), [120, 68, 1], [16, 16, 1]),
            (Launch::cover([9, 8, 7], [4, 4, 4]), [3, 2, 2], [4, 4, 4]),
            (Launch::cover((64, 5), 32), [2, 5, 1], [32, 1, 1]),
            (Launch::cover((48, 48), (16, 16)).cluster((2, 4)), [4, 4, 1], [16, 16, 1]),
            (Launch::cover((64, 5), (8, 8)).block_size(16), [4, 5, 1], [16, 1, 1]),
        ] {
            // A kernel's first launch takes another path than the later ones.
            for _ in 0..2 {
                unsafe { nothing(&stream, launch) }.unwrap();
                assert_eq!(last_shape(), (grid, block), "{launch:?}");
            }
        }
    });
}

#[test]
fn an_empty_problem_launches_nothing_and_an_impossible_one_is_an_error() {
    use ErrorKind::*;
    on(Gpu::H100, |stream| unsafe {
        for launch in [Launch::cover((5, 0), (4, 4)), Launch::cover(0, 1), Launch::grid_stride(0)] {
            nothing(&stream, launch).unwrap();
        }
        for (launch, kind, words) in [
            (Launch::cover((1, 1 << 20), (16, 16)), GridTooLarge, "1 x 65536 x 1"),
            (Launch::cover([u64::MAX; 3], [1; 3]).cluster([2; 3]), GridTooLarge, "grid_stride"),
            (Launch::cover((0, -4), 1), InvalidLaunch, "elements is 0 x -4 x 1"),
            (Launch::cover((4, 4), (4, 0)), InvalidLaunch, "at least 1"),
            (Launch::grid_stride(-1), InvalidLaunch, "elements is -1"),
            (Launch::grid_stride(9).block_size(2048), TooManyThreads, "allows 1024"),
            (Launch::grid_stride(9).cluster([u64::MAX; 3]), InvalidLaunch, "smaller cluster"),
        ] {
            assert_error(nothing(&stream, launch), kind, &[words]);
        }
        assert_eq!(launches(), []);
    });
}

#[test]
fn for_elements_keeps_to_launch_bounds_and_to_a_declared_cluster() {
    on(Gpu::H100, |stream| unsafe {
        for _ in 0..2 {
            narrow(&stream, Launch::for_elements(1000)).unwrap();
            assert_eq!(last_shape(), ([8, 1, 1], [128, 1, 1]));
            paired(&stream, Launch::for_elements(600)).unwrap();
            assert_eq!(last_shape(), ([4, 1, 1], [256, 1, 1]));
        }
        // A refused launch would spoil a graph capture, and compute-sanitizer would report it.
        assert!(take_calls().iter().all(|call| call.code == 0));
    });
}

#[test]
fn grid_stride_fills_each_gpu_once_and_no_more_than_the_problem_needs() {
    Machine::new(&[Gpu::T4, Gpu::H100]).test(|| unsafe {
        let all = Launch::grid_stride(u64::MAX);
        for (gpu, launch, blocks, threads) in [
            (0, all, 40 * 4, 256),
            (1, all, 132 * 8, 256),
            (1, Launch::grid_stride(1000), 4, 256),
            (1, all.block_size(1024), 132 * 2, 1024),
            (1, all.shared_bytes(100_000), 132 * 2, 256),
            (1, all.cooperative(), 132 * 8, 256),
            (1, all.cluster(4).cooperative(), 128 * 8, 256),
            (0, all, 40 * 4, 256),
        ] {
            nothing(&stream(gpu), launch).unwrap();
            assert_eq!(last_shape(), ([blocks, 1, 1], [threads, 1, 1]), "{launch:?}");
        }
        narrow(&stream(1), all).unwrap();
        assert_eq!(last_shape(), ([132 * 16, 1, 1], [128, 1, 1]));
    });
}

#[test]
fn occupancy_with_clusters_counts_the_clusters_that_fit() {
    on(Gpu::H100, |stream| unsafe {
        let (context, kernel) = (stream.context(), |name| MAIN.kernel(name).unwrap());
        let declared = kernel("paired").occupancy(context, 256, 0).unwrap();
        assert_eq!((declared.resident_clusters(), declared.resident_blocks()), (Some(512), 1024));
        paired(&stream, Launch::new(1024, 256).cooperative()).unwrap();
        let result = paired(&stream, Launch::new(1026, 256).cooperative());
        assert_error(result, ErrorKind::GridTooLarge, &["at most 1024"]);

        let launch = Launch::new(16, 1024);
        let of = |launch| kernel("nothing").occupancy_of(context, launch).unwrap();
        assert_eq!((of(launch).resident_clusters(), of(launch).resident_blocks()), (None, 264));
        assert_eq!(of(launch.cluster(16)).resident_clusters(), Some(16));
    });
}

#[test]
fn the_grid_of_a_kernel_with_block_size_counts_clusters() {
    on(Gpu::H100, |stream| {
        let module = Module::from_bytes(BLOCKS_ARE_CLUSTERS).unwrap();
        let run = |launch| unsafe { module.kernel("k").unwrap().launch(&stream, launch, args![]) };
        for (launch, blocks) in [
            (Launch::new(3, (32, 2)).shared_bytes(8), [6, 1, 1]),
            (Launch::new(3, 1), [6, 1, 1]),
            (Launch::new(3, 1).cluster(2), [6, 1, 1]),
            (Launch::cover((160, 6), (32, 2)), [6, 3, 1]),
            (Launch::for_elements(128), [4, 1, 1]),
            (Launch::grid_stride(u64::MAX).cooperative(), [128 * 32, 1, 1]),
        ] {
            run(launch).unwrap();
            assert_eq!(last_shape(), (blocks, [32, 2, 1]), "{launch:?}");
        }
        let words = ["`__block_size__`, 32 x 2 x 1"];
        assert_error(run(Launch::new(3, 64)), ErrorKind::InvalidLaunch, &words);
    });
}

#[test]
fn a_cooperative_grid_stride_fits_a_green_context_however_its_stream_was_made() {
    on(Gpu::H100, |whole| unsafe {
        let green = green::Green::new(whole.context()).unwrap();
        let (kernel, launch) = (MAIN.kernel("nothing").unwrap(), Launch::grid_stride(1 << 30));
        let of_gpu = kernel.occupancy(whole.context(), 256, 0).unwrap();
        let fitting = of_gpu.blocks_per_multiprocessor() * green.multiprocessors;
        let context = green.context().unwrap();
        assert_eq!(kernel.occupancy(&context, 256, 0).unwrap().resident_blocks(), fitting);
        for stream in
            [context.default_stream(), context.new_stream().unwrap(), green.stream().unwrap()]
        {
            nothing(&whole, launch.cooperative()).unwrap();
            assert_eq!(last_shape().0[0], of_gpu.resident_blocks());
            nothing(&stream, launch.cooperative()).unwrap();
            assert_eq!(last_shape().0[0], fitting);
            let too_large = nothing(&stream, Launch::new(fitting + 1, 256).cooperative());
            let most = format!("at most {fitting} ");
            assert_error(
                too_large,
                ErrorKind::GridTooLarge,
                &["this green context of GPU 0", &most],
            );
        }
    });
}
