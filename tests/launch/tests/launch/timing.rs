//! The helpers that time a launch and skip a test. On the stand-in a block takes a microsecond.

use std::process::Command;
use std::time::Duration;

use cuda_embed_runtime::{Timer, capture, testing};
use launch_tests::*;
use stand_in_driver::protocol::HOST_FUNCTION_RETURNED;
use stand_in_driver::{fault_kernel, launches, live};
use test_support::Ran;

use crate::*;

#[test]
fn the_warm_up_is_left_out_of_the_median_and_the_spread() {
    on(Gpu::A100, |stream| {
        let mut blocks = [9000, 9000, 30, 10, 700, 20, 50, 40].into_iter();
        let work = || unsafe { nothing(&stream, Launch::new(blocks.next().unwrap(), 1)) };
        let timing = Timer::new().warm_up(2).samples(6).run(&stream, work).unwrap();
        let figures = [timing.min(), timing.median(), timing.max(), timing.spread()];
        assert_eq!(figures, [10, 35, 700, 25].map(Duration::from_micros));
        assert!(timing.to_string().starts_with("35.0µs (spread 25.0µs, 6 samples"), "{timing}");
        assert_eq!(live().events, 0);
    });
}

#[test]
fn the_stream_is_held_until_each_part_of_a_batch_is_queued() {
    on(Gpu::A100, |stream| {
        let work = || unsafe { nothing(&stream, Launch::new(3, 1)) };
        let run = || {
            take_calls();
            Timer::new().warm_up(0).samples(2).batch(70).run(&stream, work).unwrap()
        };
        // A hold can expire on a busy machine.
        let timing = (0..20).map(|_| run()).find(|it| !it.includes_host_time()).unwrap();
        assert_eq!(timing.samples(), [Duration::from_micros(3); 2]);
        let letters = String::from_iter(call_names().iter().filter_map(|name| match &name[..] {
            "cuLaunchHostFunc" => Some('['),
            "cuEventRecord" => Some('e'),
            "cuLaunchKernel" => Some('k'),
            HOST_FUNCTION_RETURNED => Some(']'),
            _ => None,
        }));
        assert_eq!(letters, format!("[e{}e][e{}e]", "k".repeat(64), "k".repeat(6)).repeat(2));
    });
}

#[test]
fn work_that_waits_for_the_stream_is_held_once_and_marked() {
    on(Gpu::A100, |stream| {
        let work = || unsafe { nothing(&stream, one()).and_then(|()| Ok(stream.synchronize()?)) };
        let timing = Timer::new().run(&stream, work).unwrap();
        assert_eq!((timing.includes_host_time(), count_calls("cuLaunchHostFunc")), (true, 1));
        assert!(timing.to_string().ends_with("25 samples, host time included)"), "{timing}");
    });
}

#[test]
fn a_batch_gives_the_time_of_one_call() {
    on(Gpu::A100, |stream| {
        let work = || unsafe { nothing(&stream, Launch::new(3, 1)) };
        let timing = Timer::new().warm_up(0).samples(1).batch(10).run(&stream, work).unwrap();
        assert_eq!((timing.samples(), launches().len()), (&[Duration::from_micros(3)][..], 10));
    });
}

#[test]
fn no_time_is_given_for_work_that_failed_or_did_not_run() {
    on(Gpu::A100, |stream| unsafe {
        let stream = stream.fork().unwrap();
        let time = |timer: Timer, launch| timer.run(&stream, || nothing(&stream, launch)).map(drop);
        for timer in [Timer::new().samples(0), Timer::new().samples(10_001), Timer::new().batch(0)]
        {
            assert_error(time(timer, one()), ErrorKind::Argument, &["1 to 10000"]);
        }
        assert_error(time(Timer::new(), Launch::new(1, 2048)), ErrorKind::TooManyThreads, &[]);
        let captured = capture(&stream, || time(Timer::new(), one())).map(drop);
        assert_error(captured, ErrorKind::Capture, &["nothing runs"]);
        assert_eq!((launches().len(), live().events), (0, 0));

        let faulty = || {
            fault_kernel(0, 700);
            Ok(())
        };
        assert_error(Timer::new().run(&stream, faulty), ErrorKind::EarlierFault, &[]);
    });
}

#[test]
#[ignore = "the next test runs it, on several machines"]
fn a_users_test() {
    let Some(gpu) = testing::gpu() else { return };
    unsafe { nothing(&gpu.default_stream(), one()) }.unwrap();
}

#[test]
fn a_test_skips_visibly_without_a_gpu_and_fails_where_one_is_required() {
    let run = |machine: Machine, required| {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["timing::a_users_test", "--exact", "--ignored"]);
        let run = machine.env("CUDA_EMBED_REQUIRE_GPU", required).run(&mut test);
        (run.launches().len(), Ran::from(run.output))
    };
    let skipped = "skipped timing::a_users_test: ";
    run(Machine::without_driver(), "").1.ok().says(&[skipped, "no NVIDIA driver"]);
    run(Machine::new(&[]), "0").1.ok().says(&[skipped, "no GPU"]);
    for (value, words) in [("1", "may not skip: no GPU"), (" True\r", "no GPU"), ("y?", "1 or 0")] {
        assert!(!run(Machine::new(&[]), value).1.says(&["REQUIRE_GPU", words]).success);
    }
    let (launches, ran) = run(Machine::new(&[Gpu::T4]), "1");
    ran.ok().never_says(&["skipped"]);
    assert_eq!(launches, 1);
}
