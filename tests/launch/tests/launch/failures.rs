//! A driver that fails.

use cuda_embed_runtime::{Linker, Module, args};
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;
use stand_in_driver::{Live, fail, fail_after, fault_kernel, launches, live, stop_failing};

use crate::*;

/// Fails each of the `calls` driver calls of `run` in turn, each time in a new process.
/// `prepare` is not disturbed.
fn fail_each_call<T>(calls: usize, prepare: fn() -> T, run: fn(&mut T) -> Result<(), Error>) {
    // The last turn shows that there is no further call.
    for skip in 0..=calls {
        Machine::new(&[Gpu::H100]).test(|| {
            let mut state = prepare();
            let before = live();
            fail_after(skip, 2);
            let result = run(&mut state);
            assert_eq!(stop_failing(), skip == calls, "call {skip} of {calls}: {:?}", call_names());
            let failed = take_calls().into_iter().find(|call| call.code == 2).map(|call| call.name);
            // A module is unloaded in `Drop`, which has nobody to tell.
            // `preload` does without the list of a module's kernels.
            let harmless = [
                "cuLibraryUnload",
                "cuModuleGetFunctionCount",
                "cuModuleEnumerateFunctions",
                "cuFuncGetName",
            ];
            if failed.is_none_or(|name| harmless.contains(&&*name)) {
                return result.unwrap();
            }
            let error = assert_error(result, ErrorKind::OutOfMemory, &[]);
            assert_eq!(error.driver_code(), Some(2));

            let launched = launches().len();
            run(&mut state).unwrap();
            assert!(launches().len() > launched);
            // The embedded module and the shared context stay, once each.
            let (now, stuck) = (live(), usize::from(error.to_string().contains("cuLinkDestroy")));
            assert!(now.libraries <= 1 && now.contexts == 1, "{now:?}");
            assert_eq!(
                Live { libraries: 0, contexts: 0, ..now },
                Live { contexts: 0, link_states: stuck, ..before }
            );
        });
    }
}

#[test]
fn a_failure_at_each_call_from_start_up_to_the_first_launch_is_an_error_and_passes() {
    fail_each_call(39, || (), |()| unsafe { nothing(&context(0)?.default_stream(), one()) });
}

#[test]
fn a_failure_at_each_call_of_a_tracked_launch_with_every_option_is_an_error_and_passes() {
    let prepare = || {
        let stream = stream(0).fork().unwrap();
        (stream.alloc_zeros(1).unwrap(), stream.alloc_zeros(1).unwrap(), stream)
    };
    fail_each_call(41, prepare, |(x, y, stream)| {
        let launch =
            Launch::new(16, 32).shared_bytes(100_000).cluster(16).cooperative().dependent();
        unsafe { saxpy(stream, launch, 1, 1.0, x, y) }
    });
}

#[test]
fn a_failure_at_each_call_of_linking_and_loading_is_an_error_and_leaks_nothing() {
    fail_each_call(
        42,
        || stream(0),
        |stream| {
            let module = Linker::new(stream.context()).add(PTX).link()?;
            module.preload(stream.context())?;
            unsafe { module.kernel("k")?.launch(stream, one(), args![1u32])? };
            drop(module);
            Ok(())
        },
    );
}

#[test]
fn a_failure_at_each_call_of_a_variable_or_an_occupancy_is_an_error_and_passes() {
    fail_each_call(
        48,
        || stream(0),
        |stream| {
            COEFFS.write(stream, &[1.0; 4])?;
            assert_eq!(COEFFS.read(stream)?, [1.0; 4]);
            MAIN.kernel("tiled")?.occupancy(stream.context(), 32, 100_000)?;
            unsafe { tiled(stream, one(), 0) }
        },
    );
}

#[test]
fn a_failure_while_explaining_a_failure_is_still_an_error() {
    on(Gpu::H100, |stream| {
        let broken = Module::from_bytes(PTX.replace('}', "")).unwrap();
        for skip in 0..40 {
            fail_after(skip, 999);
            assert!(unsafe { narrow(&stream, Launch::new(1, 256)) }.is_err());
            fail_after(skip, 999);
            assert!(broken.preload(stream.context()).is_err());
        }
        assert!(stop_failing());
        assert_eq!((live().libraries, live().modules), (2, 0));
    });
}

#[test]
fn an_earlier_kernels_fault_is_reported_as_earlier_and_spares_other_gpus() {
    Machine::new(&[Gpu::A100, Gpu::A100]).test(|| unsafe {
        let (faulted, healthy) = (stream(0), stream(1));
        nothing(&faulted, one()).unwrap();
        fault_kernel(0, 700);
        let words = ["an earlier kernel accessed an illegal address", "compute-sanitizer"];
        for result in [
            nothing(&faulted, one()),
            tiled(&faulted, one().shared_bytes(8), 0),
            COEFFS.write(&faulted, &[0.0; 4]),
            faulted.synchronize().map_err(Error::from),
        ] {
            assert_eq!(
                assert_error(result, ErrorKind::EarlierFault, &words).driver_code(),
                Some(700)
            );
        }
        nothing(&healthy, one()).unwrap();
    });
}

#[test]
fn a_code_that_no_header_lists_is_kept_as_a_number() {
    on(Gpu::A100, |stream| {
        for (code, kind) in
            [(4321, ErrorKind::UnknownCode), (999, ErrorKind::Driver), (1, ErrorKind::Driver)]
        {
            fail("cuLaunchKernel", code);
            let words = ["cuLaunchKernel returned", &code.to_string()];
            let error = assert_error(unsafe { nothing(&stream, one()) }, kind, &words);
            assert_eq!(error.driver_code(), Some(code));
        }
    });
}
