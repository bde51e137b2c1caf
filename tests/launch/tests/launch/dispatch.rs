//! The right image in the right context, on every GPU, driver and thread.

use std::sync::Barrier;

use cuda_embed_runtime::{DeviceAddr, Module, args};
use cudarc::driver::CudaContext;
use launch_tests::cuda_modules::{MAIN, MATH};
use launch_tests::*;
use stand_in_driver::{fail, last_launch, launches, live};

use crate::*;

#[test]
fn one_binary_runs_the_right_image_on_each_gpu_whatever_is_current() {
    Machine::new(&Gpu::ALL).test(|| {
        let streams: Vec<_> = (0..7).map(stream).collect();
        let targets = ["sm_75", "sm_80", "sm_80", "sm_90", "sm_100", "sm_120", "compute_75"];
        for (gpu, target) in targets.into_iter().enumerate().chain([(0, "sm_75")]) {
            unsafe { nothing(&streams[gpu], one()) }.unwrap();
            assert_eq!((last_launch().device, &*last_launch().target), (gpu, target));
        }
        assert_eq!(count_calls("cuLibraryLoadData"), 1);
    });
}

/// Each sample has sm_80, sm_90a and compute_80. `old` stands for a driver that is too old.
#[test]
fn each_gpu_under_each_driver_runs_each_toolkits_code_or_says_why_not() {
    let all = ["none", "sm_80", "compute_80", "sm_90a", "compute_80", "compute_80", "compute_80"];
    let cubins = ["none", "sm_80", "old", "sm_90a", "old", "old", "old"];
    let nothing = ["none", "old", "old", "old", "old", "old", "old"];
    for (driver, by_toolkit) in [
        (12000, [cubins, cubins, nothing]),
        (12040, [all, cubins, nothing]),
        (13000, [all, all, all]),
    ] {
        for (index, gpu) in Gpu::ALL.into_iter().enumerate() {
            for eager in [false, true] {
                Machine::new(&[gpu]).driver(driver).eager(eager).test(|| {
                    for (toolkit, expected) in ["12.1", "12.9", "13.0"].into_iter().zip(by_toolkit)
                    {
                        let outcome = launch_sample(&format!("tiny-{toolkit}-default.fatbin"));
                        assert_eq!(outcome, expected[index], "toolkit {toolkit}");
                    }
                    let module = Module::from_bytes(PTX).unwrap();
                    let kernel = module.kernel("k").unwrap();
                    unsafe { kernel.launch(&stream(0), one(), args![1u32]) }.unwrap();
                });
            }
        }
    }
}

fn try_sample(name: &str) -> Result<(), Error> {
    let (module, mut at) = (Module::from_file(sample(name))?, DeviceAddr::<f32>::null());
    unsafe { module.kernel("axpy")?.launch(&stream(0), one(), args![1f32, &{ at }, &mut at, 0]) }
}

fn launch_sample(name: &str) -> String {
    match try_sample(name) {
        Ok(()) => last_launch().target,
        Err(error) if error.kind() == ErrorKind::NoImage => "none".to_owned(),
        Err(error) if error.kind() == ErrorKind::DriverTooOld => "old".to_owned(),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_driver_too_old_is_told_whether_for_the_toolkit_the_ptx_or_the_compression() {
    for (gpu, driver, name, words) in [
        (Gpu::A100, 12040, "tiny-13.0-default.fatbin", ["built with CUDA 13", "r580"]),
        (Gpu::B200, 12040, "tiny-12.9-default.fatbin", ["PTX 8.8", "rebuild for sm_100"]),
        (Gpu::A100, 12000, "tiny-12.9-size.fatbin", ["zstd", "LZ4"]),
    ] {
        Machine::new(&[gpu]).driver(driver).test(|| {
            let error = assert_error(try_sample(name), ErrorKind::DriverTooOld, &words);
            assert!(error.to_string().contains(name) && error.driver_code().is_some());
        });
    }
}

#[test]
fn no_image_names_what_the_binary_holds_the_gpu_and_the_cure() {
    let message = "module `math` has code for sm_80 and sm_86; GPU 0 (Tesla T4) is sm_75. Rebuild \
                   with 75 in CUDA_EMBED_ARCHS.";
    for gpus in [&[Gpu::T4][..], &[Gpu::T4, Gpu::A100]] {
        for eager in [false, true] {
            Machine::new(gpus).eager(eager).test(|| {
                let t4 = stream(0);
                let error = assert_error(MATH.preload(t4.context()), ErrorKind::NoImage, &[]);
                assert_eq!((&*error.to_string(), error.driver_code()), (message, Some(209)));
                assert_error(unsafe { ampere_only(&t4, one()) }, ErrorKind::NoImage, &[message]);
                if gpus.len() == 2 {
                    unsafe { ampere_only(&stream(1), one()) }.unwrap();
                    assert_error(
                        unsafe { ampere_only(&t4, one()) },
                        ErrorKind::NoImage,
                        &[message],
                    );
                }
            });
        }
    }
}

#[test]
fn orin_runs_other_ampere_code_from_cuda_13_2_and_is_told_to_build_for_87_before() {
    Machine::new(&[Gpu::Orin]).driver(13010).test(|| {
        let result = unsafe { ampere_only(&stream(0), one()) };
        assert_error(result, ErrorKind::NoImage, &["with 87 in"]);
    });
    Machine::new(&[Gpu::Orin]).driver(13020).test(|| {
        unsafe { ampere_only(&stream(0), one()) }.unwrap();
        assert_eq!(last_launch().target, "sm_86");
    });
}

#[test]
fn a_kernel_that_this_gpus_image_lacks_names_the_targets_that_have_it() {
    for gpus in [&[Gpu::A100][..], &[Gpu::A100, Gpu::H100]] {
        Machine::new(gpus).test(|| {
            let result = unsafe { paired(&stream(0), Launch::new(2, 1)) };
            let words = ["`paired`", "the sm_80 code", "It exists for sm_90", "Use another kernel"];
            assert_error(result, ErrorKind::KernelNotBuilt, &words);
            MAIN.preload(stream(0).context()).unwrap();
        });
    }
    on(Gpu::Future, |stream| {
        let result = unsafe { paired(&stream, Launch::new(2, 1)) };
        assert_error(result, ErrorKind::KernelNotBuilt, &["compute_75 code", "Rebuild with 150"]);
    });
}

#[test]
fn the_drivers_jit_variables_are_named_where_they_are_the_cause() {
    Machine::new(&[Gpu::A100]).env("CUDA_FORCE_PTX_JIT", "1").test(|| {
        unsafe { nothing(&stream(0), one()) }.unwrap();
        assert_eq!(last_launch().target, "compute_75");
        let result = unsafe { ampere_only(&stream(0), one()) };
        assert_error(result, ErrorKind::NoImage, &["no PTX", "CUDA_FORCE_PTX_JIT"]);
    });
    Machine::new(&[Gpu::Future]).env("CUDA_DISABLE_PTX_JIT", "1").test(|| {
        let result = unsafe { nothing(&stream(0), one()) };
        assert_error(result, ErrorKind::Jit, &["compute_75", "CUDA_DISABLE_PTX_JIT"]);
    });
}

#[test]
fn racing_threads_load_a_module_once_and_launch_on_their_own_gpus() {
    Machine::new(&[Gpu::T4, Gpu::H100]).test(|| {
        let start = &Barrier::new(8);
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || {
                    start.wait();
                    let launch = Launch::new(1, 1).shared_bytes(41 * 1024 + thread);
                    unsafe { tiled(&stream(thread % 2), launch, thread as i32) }.unwrap();
                });
            }
        });
        assert_eq!((live().libraries, live().contexts, launches().len()), (1, 2, 8));
        for launch in launches() {
            assert_eq!(launch.device, usize::from(launch.args[0][0]) % 2);
        }
    });
}

#[test]
fn a_module_loads_straight_from_its_static() {
    on(Gpu::A100, |stream| {
        unsafe { nothing(&stream, one()) }.unwrap();
        let images: Vec<_> = take_calls().into_iter().filter_map(|call| call.image).collect();
        assert_eq!(images, [MAIN.bytes().as_ptr() as usize]);
    });
}

#[test]
fn a_failed_load_is_tried_again() {
    on(Gpu::A100, |stream| {
        fail("cuLibraryLoadData", 2);
        assert_error(unsafe { nothing(&stream, one()) }, ErrorKind::OutOfMemory, &["`nothing`"]);
        unsafe { nothing(&stream, one()) }.unwrap();
        assert_eq!((live().libraries, launches().len()), (1, 1));
    });
}

#[test]
fn a_context_made_again_at_the_same_address_gets_no_stale_handle_or_setting() {
    Machine::new(&[Gpu::H100]).test(|| {
        let mut addresses = Vec::new();
        for _ in 0..3 {
            let stream = CudaContext::new(0).unwrap().default_stream();
            addresses.push(stream.context().cu_ctx());
            let launch = Launch::new(16, 1).shared_bytes(100_000).cluster(16);
            unsafe { tiled(&stream, launch, 0) }.unwrap();
            assert_eq!(COEFFS.read(&stream).unwrap(), [0.0; 4]);
            COEFFS.write(&stream, &[1.0; 4]).unwrap();
            drop(stream);
            assert_eq!(live().contexts, 0);
        }
        assert_eq!((launches().len(), &addresses[1..]), (3, &[addresses[0]; 2][..]));
    });
}

#[test]
fn context_gives_one_value_for_each_gpu_and_keeps_it_alive() {
    Machine::new(&[Gpu::T4, Gpu::A100]).test(|| {
        let first = Arc::downgrade(&context(0).unwrap());
        assert_eq!(context(1).unwrap().ordinal(), 1);
        assert!(Arc::ptr_eq(&first.upgrade().unwrap(), &context(0).unwrap()));
    });
}

#[test]
fn streams_and_buffers_made_as_candle_makes_them_work() {
    Machine::new(&[Gpu::A100]).test(|| unsafe {
        let own = CudaContext::new(0).unwrap();
        own.disable_event_tracking();
        let per_thread = own.per_thread_stream();
        let (x, mut y) = (per_thread.alloc_zeros(1).unwrap(), stream(0).alloc_zeros(1).unwrap());
        saxpy(&per_thread, one(), 1, 1.0, &x, &mut y).unwrap();
        assert_eq!(take_calls().pop().unwrap().stream, Some(2));
        saxpy(&stream(0), one(), 1, 1.0, &x, &mut y).unwrap();
        assert_eq!(last_launch().args[2], DeviceAddr::of(&x, &per_thread).get().to_ne_bytes());
    });
}

#[test]
fn a_buffer_of_another_gpu_is_refused_before_the_launch() {
    Machine::new(&[Gpu::A100, Gpu::A100]).test(|| unsafe {
        let (here, there) = (stream(0), stream(1));
        let (mut near, mut far) = (here.alloc_zeros(2).unwrap(), there.alloc_zeros(2).unwrap());
        let unified = there.context().alloc_unified(1, true).unwrap();
        for (result, argument) in [
            (saxpy(&here, one(), 1, 1.0, &far.slice(1..), &mut near), "argument 3"),
            (saxpy(&here, one(), 1, 1.0, &unified, &mut near), "argument 3"),
            (saxpy(&here, one(), 1, 1.0, &near, &mut far), "argument 4"),
            (optional(&here, one(), Some(&far), Some(&mut near)), "argument 1"),
        ] {
            assert_error(result, ErrorKind::WrongDevice, &[argument, "of GPU 1", "on GPU 0"]);
        }
        assert_eq!(launches(), []);
    });
}

#[test]
fn a_buffer_of_another_context_on_this_gpu_is_refused_only_if_it_must_be_tracked() {
    on(Gpu::A100, |stream| unsafe {
        let other = CudaContext::new_non_primary(0, 0).unwrap().default_stream();
        let (x, mut y) = (other.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap());
        saxpy(&stream, one(), 1, 1.0, &x, &mut y).unwrap();
        let result = saxpy(&stream.fork().unwrap(), one(), 1, 1.0, &x, &mut y);
        assert_error(result, ErrorKind::WrongDevice, &["another context"]);
        assert_eq!(launches().len(), 1);
    });
}
