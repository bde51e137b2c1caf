//! Machines that cannot launch anything: each is an `Err` that says which it is.

use cuda_embed_runtime::{Module, device_count};
use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use launch_tests::cuda_modules::MAIN;
use launch_tests::nothing;
use stand_in_driver::last_launch;

use crate::*;

#[track_caller]
fn assert_no_gpu(machine: Machine, kind: ErrorKind, words: &[&str]) {
    machine.test(|| {
        assert_eq!(device_count(), 0);
        let error = assert_error(context(0), kind, words);
        assert_eq!(format!("{error:?}"), error.to_string());
    });
}

#[test]
fn no_driver_is_an_error_and_not_a_panic() {
    assert_no_gpu(Machine::without_driver(), ErrorKind::NoDriver, &["libcuda.so.1", "Install"]);
}

#[test]
fn with_no_driver_modules_can_be_listed_and_cudarcs_errors_printed() {
    Machine::without_driver().test(|| {
        assert_eq!(MAIN.kernel("saxpy").unwrap().to_string(), "saxpy");
        assert_eq!(Module::from_bytes(PTX).unwrap().targets().len(), 1);
        let error = Error::from(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
        assert_error::<()>(Err(error), ErrorKind::EarlierFault, &["700"]);
    });
}

#[test]
fn a_library_without_the_drivers_symbols_is_no_driver() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let other = maps.split_whitespace().find(|path| path.contains("/libgcc_s")).unwrap();
    assert_no_gpu(Machine::with_library(other), ErrorKind::NoDriver, &["cuDriverGetVersion"]);
}

#[test]
fn the_toolkits_stub_is_named_with_its_path() {
    let words = ["/libcuda.so is the CUDA toolkit's stub", "LD_LIBRARY_PATH"];
    assert_no_gpu(Machine::stub(), ErrorKind::StubDriver, &words);
}

#[test]
fn a_driver_before_cuda_12_is_too_old() {
    let machine = Machine::new(&[Gpu::T4]).driver(11080);
    assert_no_gpu(machine, ErrorKind::DriverTooOld, &["11.8", "12.0", "525"]);
}

#[test]
fn no_gpu_and_hidden_gpus_are_told_apart() {
    assert_no_gpu(Machine::new(&[]), ErrorKind::NoDevice, &["no GPU", "nvidia-smi"]);
    for value in ["", "-1", "7"] {
        let machine = Machine::new(&[Gpu::T4]).env("CUDA_VISIBLE_DEVICES", value);
        assert_no_gpu(machine, ErrorKind::NoDevice, &[&format!("CUDA_VISIBLE_DEVICES={value:?}")]);
    }
}

#[test]
fn an_ordinal_past_the_last_gpu_names_the_count() {
    Machine::new(&[Gpu::T4; 3]).env("CUDA_VISIBLE_DEVICES", "2,0").test(|| {
        assert_eq!(device_count(), 2);
        for ordinal in [2, 1 << 32, usize::MAX] {
            assert_error(context(ordinal), ErrorKind::NoDevice, &["finds 2", "\"2,0\""]);
        }
    });
}

#[test]
fn a_driver_that_does_not_match_its_kernel_module_says_to_reboot() {
    Machine::new(&[Gpu::T4]).test(|| {
        stand_in_driver::fail("cuInit", 803);
        assert_error(context(0), ErrorKind::NoDriver, &["Reboot"]);
    });
}

#[test]
fn a_child_of_fork_is_told_so_and_its_parent_goes_on() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(process: i32, status: *mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    on(Gpu::A100, |stream| unsafe {
        let cause = format!("a fork of process {}", std::process::id());
        nothing(&stream, one()).unwrap();
        let (child, mut status) = (fork(), -1);
        if child == 0 {
            let checks = std::panic::catch_unwind(|| {
                for result in [context(0).map(drop), nothing(&stream, one())] {
                    assert_error(result, ErrorKind::Driver, &[&cause, "Fork before"]);
                }
                assert_eq!(device_count(), 0);
            });
            _exit(checks.is_err().into());
        }
        assert_eq!((waitpid(child, &mut status, 0), status), (child, 0));
        nothing(&stream, one()).unwrap();
    });
}

#[test]
fn libcuda_so_1_alone_is_enough() {
    Machine::new(&[Gpu::A100]).versioned_name_only().test(|| {
        unsafe { nothing(&stream(0), one()) }.unwrap();
        assert_eq!(last_launch().kernel, "nothing");
    });
}

/// Every call that the runtime binds must exist in it, or this gives `NoDriver`.
#[test]
#[ignore = "needs NVIDIA's libcuda.so.1 in the folder that REAL_LIBCUDA_DIR names"]
fn nvidias_own_driver_without_a_gpu_says_that_there_is_none() {
    Machine::with_library(real_libcuda()).env("CUDA_VISIBLE_DEVICES", "").test(|| {
        assert_eq!(device_count(), 0);
        let error = assert_error(context(0), ErrorKind::NoDevice, &["no GPU"]);
        assert_eq!(error.driver_code(), Some(100));
        let error = Error::from(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
        let words = ["CUDA_ERROR_ILLEGAL_ADDRESS, 700: an illegal memory access"];
        assert_error::<()>(Err(error), ErrorKind::EarlierFault, &words);
    });
}
