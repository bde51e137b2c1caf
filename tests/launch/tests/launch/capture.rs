//! Capture into a CUDA graph.

use cuda_embed_runtime::{Null, capture};
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL;
use cudarc::driver::sys::CUstreamCaptureStatus as Status;
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;
use stand_in_driver::{last_launch, live};

use crate::*;

#[test]
fn event_tracking_is_refused_with_its_cure_and_the_capture_stays_valid() {
    on(Gpu::H100, |stream| unsafe {
        let stream = stream.fork().unwrap();
        let (x, mut y) = (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap());
        let graph = capture(&stream, || {
            let result = saxpy(&stream, one(), 1, 1.0, &x, &mut y);
            assert_error(result, ErrorKind::Capture, &["disable_event_tracking"]);
            stream.context().disable_event_tracking();
            saxpy(&stream, one().shared_bytes(100_000), 1, 1.0, &x, &mut y)
        });
        assert!(last_launch().captured);
        graph.unwrap().launch().unwrap();
    });
}

#[test]
fn unified_memory_and_variables_are_refused_since_a_graph_cannot_hold_them() {
    on(Gpu::H100, |stream| unsafe {
        let unified = stream.context().alloc_unified(1, true).unwrap();
        let stream = stream.context().per_thread_stream();
        let result = capture(&stream, || optional(&stream, one(), Some(&unified), Null));
        assert_error(result.map(drop), ErrorKind::Capture, &["unified", "DeviceAddr"]);
        let result = capture(&stream, || COEFFS.write(&stream, &[0.0; 4]));
        assert_error(result.map(drop), ErrorKind::Capture, &["`COEFFS`", "outside the capture"]);
    });
}

#[test]
fn the_default_stream_can_neither_be_captured_nor_used_beside_a_capture() {
    on(Gpu::H100, |default| unsafe {
        assert_error(capture(&default, || Ok(())).map(drop), ErrorKind::Capture, &["new_stream"]);
        let by_cudarc = default.begin_capture(GLOBAL).map_err(Error::from);
        assert_error(by_cudarc, ErrorKind::Capture, &["never the default stream"]);
        let result = capture(&default.context().per_thread_stream(), || nothing(&default, one()));
        assert_error(result.map(drop), ErrorKind::Capture, &["default stream cannot be used"]);
    });
}

#[test]
fn an_old_driver_asks_for_preload_and_then_captures() {
    Machine::new(&[Gpu::A100]).driver(12000).test(|| unsafe {
        let stream = stream(0).fork().unwrap();
        let module = cuda_embed_runtime::Module::from_bytes(PTX).unwrap();
        let kernel = module.kernel("k").unwrap();
        let record = || kernel.launch(&stream, one(), cuda_embed_runtime::args![1u32]);
        assert_error(capture(&stream, record).map(drop), ErrorKind::Capture, &["preload", "12.3"]);
        module.preload(stream.context()).unwrap();
        capture(&stream, record).unwrap();
        assert!(last_launch().captured);
    });
}

#[test]
fn preload_loads_every_kernel_that_the_gpu_has() {
    on(Gpu::A100, |stream| {
        MAIN.preload(stream.context()).unwrap();
        assert_eq!(count_calls("cuKernelGetFunction"), MAIN.kernels().len() - 1);
    });
}

#[test]
fn a_capture_that_panics_is_ended() {
    on(Gpu::A100, |stream| {
        let stream = stream.fork().unwrap();
        let outcome =
            std::panic::catch_unwind(|| unsafe { capture(&stream, || panic!()).map(drop) });
        assert!(outcome.is_err());
        assert_eq!(stream.capture_status().unwrap(), Status::CU_STREAM_CAPTURE_STATUS_NONE);
        assert_eq!(live().graphs, 0);
    });
}
