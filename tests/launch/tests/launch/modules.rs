//! What a module tells of itself, and modules without code.

use cuda_embed_runtime::__private::{self, Aligned, KernelTable};
use cuda_embed_runtime::{Global, Module, args};
use cudarc::driver::result::launch_kernel;
use launch_tests::cuda_modules::MAIN;
use stand_in_driver::last_launch;

use crate::*;

fn strings(items: impl Iterator<Item: ToString>) -> Vec<String> {
    items.map(|item| item.to_string()).collect()
}

#[test]
fn a_module_lists_its_name_targets_and_kernels() {
    assert_eq!(MAIN.name(), "main");
    let targets = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120", "compute_75"];
    assert_eq!(strings(MAIN.targets()), targets);
    let kernels = strings(MAIN.kernels());
    for name in ["saxpy", "paired", "img::fill<float, 4>"] {
        assert!(kernels.iter().any(|kernel| kernel == name), "{name} is not in {kernels:?}");
    }
}

#[test]
fn a_ready_made_image_lists_its_name_targets_and_kernels() {
    let module = Module::from_file(sample("tiny-13.0-default.fatbin")).unwrap();
    assert_eq!(module.name(), "tiny-13.0-default.fatbin");
    assert_eq!(strings(module.targets()), ["sm_80", "sm_90a", "compute_80"]);
    assert_eq!(strings(module.kernels()), ["axpy"]);
    assert_error(
        module.kernel("saxpy"),
        ErrorKind::UnknownKernel,
        &["the nearest name is `axpy`."],
    );
}

#[test]
fn a_kernel_is_found_by_name_in_any_spacing_or_by_symbol() {
    let symbol = MAIN.kernel("img::fill<float, 4>").unwrap().symbol();
    for name in ["img::fill<float,4>", " img::fill< float, 4 >", symbol.to_str().unwrap()] {
        assert_eq!(MAIN.kernel(name).unwrap().symbol(), symbol);
    }
    assert_eq!(MAIN.kernel("_Z10overloadedf").unwrap().name(), "overloaded");
}

#[test]
fn template_arguments_match_by_value() {
    for (symbol, names) in [
        (
            "_Z3sumIfLj256EEvv",
            ["sum<float, 256>", "sum<float,0x100u>", "sum<float, (unsigned)0400>"],
        ),
        (
            "_Z3sumImLj8EEvv",
            ["sum<unsigned long, 8>", "sum<size_t, 8>", "sum<long unsigned int, 8UL>"],
        ),
        (
            "_Z5tunedILsn3ELb1EL4Mode1ELh200EEvv",
            [
                "tuned<-3, true, Mode::Max, 200>",
                "tuned<(short)-3, 1, Mode::Max, 0xC8>",
                "tuned<(-3), (bool)1, Mode::Max, '\\310'>",
            ],
        ),
    ] {
        for name in names {
            assert_eq!(MAIN.kernel(name).unwrap().symbol().to_str(), Ok(symbol), "{name}");
        }
    }
    for name in [
        "sum<float, 25>",
        "sum<float, -256>",
        "sum<long, 8>",
        "sum",
        "sum<'",
        "sum<'é'>",
        "sum<'\\'>",
        "tuned<3, true, Mode::Max, 200>",
    ] {
        assert_error(MAIN.kernel(name), ErrorKind::UnknownKernel, &[]);
    }
}

#[test]
fn the_raw_handles_launch_through_cudarcs_own_calls() {
    on(Gpu::A100, |stream| unsafe {
        let (kernel, context) = (MAIN.kernel("tiled").unwrap(), stream.context());
        let handles = [kernel.cu_function(context), kernel.cu_kernel(context).map(|it| it.cast())];
        for (handle, mut value) in handles.into_iter().zip(1i32..) {
            let (size, args) = ((1, 1, 1), &mut [(&raw mut value).cast()]);
            launch_kernel(handle.unwrap(), size, size, 0, stream.cu_stream(), args).unwrap();
            assert_eq!(last_launch().kernel, "tiled");
            assert_eq!(last_launch().args, [value.to_ne_bytes()]);
        }
        let missing = MAIN.kernel("paired").unwrap().cu_kernel(context);
        assert_error(missing, ErrorKind::KernelNotBuilt, &["sm_90"]);
    });
}

#[test]
fn a_wrong_name_gets_the_nearest_and_an_overload_gets_the_symbols() {
    for name in ["saxpi", "SAXPY", "saxpy\0"] {
        assert_error(
            MAIN.kernel(name),
            ErrorKind::UnknownKernel,
            &["`main`", "nearest name", "`saxpy`"],
        );
    }
    let words = ["_Z10overloadedf and _Z10overloadedi"];
    assert_error(MAIN.kernel("overloaded"), ErrorKind::UnknownKernel, &words);
}

#[test]
fn arguments_are_still_checked_after_others_were_accepted() {
    on(Gpu::A100, |stream| unsafe {
        let kernel = MAIN.kernel("tiled").unwrap();
        for _ in 0..2 {
            kernel.launch(&stream, one(), args![1i32]).unwrap();
            assert_error(kernel.launch(&stream, one(), args![1f32]), ErrorKind::Argument, &["f32"]);
            assert_error(kernel.launch(&stream, one(), args![]), ErrorKind::Argument, &["not 0"]);
        }
    });
}

/// Without `read-images`, every name of a ready-made image goes this way.
#[test]
fn where_kernels_cannot_be_listed_the_driver_confirms_a_name() {
    on(Gpu::A100, |stream| unsafe {
        // The sm_90a cubin's ELF magic is spoiled, so only the sm_80 one can be read.
        let mut bytes = std::fs::read(sample("tiny-12.1-default.fatbin")).unwrap();
        let last = bytes.windows(4).rposition(|magic| magic == b"\x7fELF").unwrap();
        bytes[last] = 0;
        let module = Module::from_bytes(bytes).unwrap();
        let result = module.kernel("other").unwrap().launch(&stream, one(), args![]);
        assert_error(result, ErrorKind::UnknownKernel, &["`other`", "mangled"]);
        assert_error(module.kernel("a\0b"), ErrorKind::UnknownKernel, &["a\\0b"]);
        module.preload(stream.context()).unwrap();
        module.kernel("axpy").unwrap().launch(&stream, one(), args![1f32, 0u64, 0u64, 0]).unwrap();
        assert_eq!(last_launch().kernel, "axpy");
    });
}

static KERNELS: KernelTable = KernelTable::new("k\0\t\t90\t\t", &[]);

#[test]
fn every_use_of_a_check_only_module_names_the_variable() {
    static ABSENT: Module = __private::absent_module("m", "DOCS_RS is set", true, &KERNELS, &[]);
    static VARIABLE: Global<u32> = __private::global(&ABSENT, 3);
    on(Gpu::A100, |stream| unsafe {
        assert_eq!((ABSENT.bytes().len(), ABSENT.targets().len()), (0, 0));
        for result in [
            __private::launch(&ABSENT, 0, &stream, one(), []),
            __private::launch(&ABSENT, 9, &stream, Launch::for_elements(0), []),
            ABSENT.kernel("k").map(drop),
            ABSENT.preload(stream.context()),
            VARIABLE.read(&stream).map(drop),
        ] {
            assert_error(result, ErrorKind::CheckOnly, &["`m`", "DOCS_RS"]);
        }
    });
}

#[test]
fn a_module_that_was_left_no_target_never_reaches_the_driver() {
    static BYTES: Aligned<[u8; 16]> = Aligned(*b"\x50\xED\x55\xBA\x01\0\x10\0\0\0\0\0\0\0\0\0");
    static EMPTY: Module = __private::embedded_module("m", &BYTES.0, &KERNELS, &[]);
    on(Gpu::H100, |stream| {
        let result = unsafe { __private::launch(&EMPTY, 0, &stream, one(), []) };
        assert_error(result, ErrorKind::NoImage, &["no code for any GPU", "Rebuild with 90"]);
        assert_eq!(count_calls("cuLibraryLoadData"), 0);
    });
}

#[test]
fn a_rebuild_is_advised_for_a_missing_kernel_only_where_it_would_help() {
    static SPECIFIC: KernelTable = KernelTable::new("k\0\t\t90a\t\t", &[]);
    static OLD: KernelTable = KernelTable::new("k\0\t\t75 80\t\t", &[]);
    on(Gpu::H100, |stream| {
        for (kernels, cure) in [(&OLD, "Use another kernel"), (&SPECIFIC, "Rebuild with 90a in")] {
            let module =
                Box::leak(Box::new(__private::embedded_module("m", MAIN.bytes(), kernels, &[])));
            let result = unsafe { __private::launch(module, 0, &stream, one(), []) };
            assert_error(result, ErrorKind::KernelNotBuilt, &[cure]);
        }
    });
}

#[test]
fn a_static_image_is_checked_before_the_driver_sees_it() {
    static UNTERMINATED: Module = __private::image_module("k.ptx", PTX.as_bytes());
    static JUNK: Module = __private::image_module("junk", b"junk\0");
    on(Gpu::A100, |stream| {
        assert_error(UNTERMINATED.preload(stream.context()), ErrorKind::InvalidImage, &["NUL"]);
        assert_error(JUNK.preload(stream.context()), ErrorKind::InvalidImage, &["`junk`"]);
        assert_eq!(count_calls("cuLibraryLoadData"), 0);
    });
}

#[test]
fn preload_makes_no_call_that_fails_for_a_kernel_of_later_gpus() {
    use launch_tests::cuda_modules::MAIN;
    for (gpu, absent) in [(Gpu::A100, 1), (Gpu::H100, 0)] {
        on(gpu, |stream| {
            MAIN.preload(stream.context()).unwrap();
            assert_eq!(failed_calls(), [""; 0]);
            MAIN.preload(stream.context()).unwrap();
            assert_eq!(count_calls("cuKernelGetFunction"), MAIN.kernels().count() - absent);
        });
    }
}
