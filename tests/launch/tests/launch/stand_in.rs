//! The stand-in itself: it refuses what a driver refuses, and agrees with NVIDIA's own library.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::ptr;

use cudarc::driver::result::{launch_kernel, module};
use test_support::Ran;

use crate::*;

/// The driver's code for loading `image`, with none of the runtime's checks before it.
fn load(image: &[u8]) -> u32 {
    let mut words = vec![0u64; image.len() / 8 + 1];
    unsafe { words.as_mut_ptr().cast::<u8>().copy_from(image.as_ptr(), image.len()) };
    unsafe { module::load_data(words.as_ptr().cast()) }.err().map_or(0, |error| error.0 as u32)
}

#[test]
fn it_refuses_a_damaged_or_mislabelled_image() {
    // The first entry follows the fatbin's 16 bytes, and is the cubin for sm_80.
    const SM: usize = 16 + 0x1C;
    const HEADER_SIZE: usize = 16 + 4;
    on(Gpu::A100, |_| {
        let read = |name| std::fs::read(sample(name)).unwrap();
        let (plain, zstd) = (read("tiny-13.0-default.fatbin"), read("tiny-12.9-size.fatbin"));
        assert_eq!((load(&plain), load(&zstd), plain[SM]), (0, 0, 80));
        let find =
            |bytes: &[u8], magic: &[u8]| bytes.windows(4).position(|it| it == magic).unwrap();
        let (elf, frame) = (find(&plain, b"\x7FELF"), find(&zstd, b"\x28\xB5\x2F\xFD"));
        for (what, image, offset, value) in [
            ("the fatbin's version", &plain, 4, 2),
            ("an entry's header size", &plain, HEADER_SIZE, 0),
            ("the ELF magic", &plain, elf + 1, 0),
            ("the ELF machine", &plain, elf + 0x12, 62),
            ("the cubin's own target", &plain, elf + 0x31, 86),
            ("the zstd frame", &zstd, frame, 0),
        ] {
            let mut image = image.clone();
            image[offset] = value;
            assert_eq!(load(&image), 200, "{what}");
        }
        assert_eq!(load(&read("extern-13.0-sm80-rdc.cubin")), 200);
        assert_eq!(load(&read("tiny-13.0-sm90a.cubin")), 209);
    });
}

#[test]
fn it_refuses_ptx_that_ptxas_refuses() {
    on(Gpu::A100, |_| {
        assert_eq!(load(PTX.as_bytes()), 0);
        let too_new = PTX.replace("7.0", "8.0").replace("ret;", "griddepcontrol.wait;");
        let unlinked = include_str!("../../../gpu-suite/kernels/plugin-caller.ptx").to_owned();
        for ptx in [PTX.replace("ret;", "frobnicate;"), too_new, unlinked] {
            assert_eq!(load(ptx.as_bytes()), 218, "{ptx}");
        }
    });
}

#[test]
fn it_refuses_a_launch_that_breaks_the_kernels_own_rules() {
    on(Gpu::H100, |stream| {
        let launch = |directive: &str, threads| unsafe {
            let ptx = format!(
                ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {directive} {{ ret; }}\0"
            );
            let module = module::load_data(ptx.as_ptr().cast()).unwrap();
            let function = module::get_function(module, c"k".into()).unwrap();
            let result =
                launch_kernel(function, (4, 1, 1), (threads, 1, 1), 0, stream.cu_stream(), &mut []);
            result.err().map_or(0, |error| error.0 as u32)
        };
        assert_eq!((launch(".maxntid 64", 64), launch(".maxntid 64", 65)), (0, 1));
        assert_eq!((launch(".reqntid 64", 64), launch(".reqntid 64", 32)), (0, 1));
        assert_eq!(
            (launch(".reqnctapercluster 2", 1), launch(".reqnctapercluster 3", 1)),
            (0, 912)
        );
        assert_eq!(launch(".explicitcluster", 1), 912);
    });
}

/// The runtime and cudarc can call only what the stand-in exports, so all of that must be real.
#[test]
#[ignore = "needs NVIDIA's libcuda.so.1 in the folder that REAL_LIBCUDA_DIR names"]
fn nvidias_own_driver_has_each_call_and_error_name_of_the_stand_in() {
    type GetName = unsafe extern "system" fn(u32, *mut *const c_char) -> u32;
    Machine::new(&[Gpu::T4]).test(|| unsafe {
        let path = stand_in_driver::library("dev");
        let [ours, real] = [&path, &real_libcuda()].map(|it| libloading::Library::new(it).unwrap());
        let symbols =
            Ran::of(Command::new("nm").args(["-D", "--defined-only"]).arg(path)).ok().text;
        let calls: Vec<_> = symbols.split_whitespace().filter(|it| it.starts_with("cu")).collect();
        assert!(calls.len() > 60, "{calls:?}");
        for call in calls {
            assert!(real.get::<*const ()>(call).is_ok(), "NVIDIA's driver has no {call}");
        }
        let name = |library: &libloading::Library, code| {
            let mut name = ptr::null();
            let status = library.get::<GetName>("cuGetErrorName").unwrap()(code, &mut name);
            (status == 0).then(|| CStr::from_ptr(name).to_owned())
        };
        let known: Vec<_> = (1..1000).filter(|&code| name(&ours, code).is_some()).collect();
        assert!(known.len() > 20);
        for code in known {
            assert_eq!(name(&ours, code), name(&real, code));
        }
    });
}
