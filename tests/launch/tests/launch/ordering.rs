//! Order between streams, beside cudarc's `launch_builder`.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use launch_tests::*;
use stand_in_driver::{fail, launches};

use crate::*;

/// The waits, launches and records on `stream` since the last look, with their events.
fn order(stream: &CudaStream) -> Vec<(String, Option<usize>)> {
    let calls = take_calls().into_iter();
    calls
        .filter(|call| call.stream == Some(stream.cu_stream() as usize))
        .filter(|call| call.name != "cuStreamIsCapturing")
        .map(|call| (call.name, call.event))
        .collect()
}

/// Launches both ways, checks that they order alike, and gives the number of steps.
macro_rules! same_order {
    ($stream:expr, $x:expr, $y:expr) => {{
        let function = cudarc_function($stream.context(), "saxpy");
        take_calls();
        let mut builder = $stream.launch_builder(&function);
        builder.arg(&1u32).arg(&1f32).arg($x).arg($y);
        builder.launch(LaunchConfig::for_num_elems(1)).unwrap();
        let theirs = order(&$stream);
        saxpy(&$stream, one(), 1, 1.0, $x, $y).unwrap();
        assert_eq!(order(&$stream), theirs);
        theirs.len()
    }};
}

#[test]
fn waits_and_records_are_the_builders() {
    on(Gpu::A100, |stream| unsafe {
        let context = stream.context();
        let x = stream.alloc_zeros::<f32>(2).unwrap();
        let mut y = stream.alloc_zeros::<f32>(2).unwrap();
        let mut unified = context.alloc_unified::<f32>(2, true).unwrap();
        assert_eq!(same_order!(stream, &x, &mut y), 1);
        // The host waits on this event, and cudarc's `device_ptr` would not record it.
        assert_eq!(same_order!(stream, &x, &mut unified), 3);

        let second = context.new_stream().unwrap();
        assert_eq!(same_order!(stream, &x, &mut y), 6);
        assert_eq!(same_order!(second, &x, &mut y), 6);
        assert_eq!(same_order!(second, &unified, &mut y), 6);
        let (view, mut view_mut) = (x.slice(1..), y.slice_mut(1..));
        assert_eq!(same_order!(second, &view, &mut view_mut), 6);

        context.disable_event_tracking();
        assert_eq!(same_order!(second, &x, &mut y), 1);
    });
}

#[test]
fn a_buffer_of_another_cuda_context_value_is_ordered_as_the_builder_orders_it() {
    on(Gpu::A100, |stream| unsafe {
        let (own, second) = (CudaContext::new(0).unwrap(), stream.context().new_stream().unwrap());
        let buffer = || own.default_stream().alloc_zeros::<f32>(1).unwrap();
        let (x, mut y) = (buffer(), buffer());
        assert_eq!(same_order!(second, &x, &mut y), 6);
        saxpy(&second, one(), 1, 1.0, &x, &mut y).unwrap();
        assert_eq!(count_calls("cuStreamCreate"), 0);

        // The stream that this took is given back once its context is no longer in use.
        let streams = stand_in_driver::live().streams;
        drop((x, y, own));
        let mut next = CudaContext::new(0).unwrap().default_stream().alloc_zeros(1).unwrap();
        optional(&second, one(), cuda_embed_runtime::Null, Some(&mut next)).unwrap();
        assert_eq!(stand_in_driver::live().streams, streams);
    });
}

#[test]
fn a_buffer_whose_own_context_tracks_is_ordered_though_the_streams_does_not() {
    on(Gpu::A100, |stream| unsafe {
        let own = CudaContext::new(0).unwrap().new_stream().unwrap();
        let (x, mut y) = (own.alloc_zeros(1).unwrap(), own.alloc_zeros(1).unwrap());
        take_calls();
        saxpy(&stream, one(), 1, 1.0, &x, &mut y).unwrap();
        assert_eq!(order(&stream).len(), 6);
    });
}

#[test]
fn a_failed_wait_stops_the_launch_and_a_failed_record_waits_for_the_kernel() {
    on(Gpu::A100, |stream| unsafe {
        let stream = stream.fork().unwrap();
        let (x, mut y) = (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap());
        fail("cuStreamWaitEvent", 2);
        assert_error(saxpy(&stream, one(), 1, 1.0, &x, &mut y), ErrorKind::OutOfMemory, &[]);
        assert_eq!(launches(), []);

        fail("cuEventRecord", 2);
        assert_error(saxpy(&stream, one(), 1, 1.0, &x, &mut y), ErrorKind::OutOfMemory, &[]);
        assert_eq!(count_calls("cuStreamSynchronize"), 1);
    });
}

#[test]
fn unified_memory_that_is_attached_to_another_stream_is_refused() {
    on(Gpu::A100, |stream| unsafe {
        let mut unified = stream.context().alloc_unified::<f32>(1, true).unwrap();
        let single = cudarc::driver::sys::CUmemAttach_flags::CU_MEM_ATTACH_SINGLE;
        unified.attach(&stream.fork().unwrap(), single).unwrap();
        let result = optional(&stream, one(), Some(&unified), cuda_embed_runtime::Null);
        assert_error(result, ErrorKind::WrongDevice, &["attached"]);
        assert_eq!(launches(), []);
    });
}
