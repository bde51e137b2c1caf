//! Ready-made images.

use cuda_embed_runtime::{Module, args};
use launch_tests::cuda_modules::MAIN;
use stand_in_driver::{last_launch, live};

use crate::*;

#[test]
fn ptx_launches_with_or_without_a_nul_a_bom_or_crlf() {
    on(Gpu::A100, |stream| {
        let variants = [
            PTX.to_owned(),
            format!("{PTX}\0"),
            format!("\u{feff}{PTX}"),
            PTX.replace('\n', "\r\n"),
        ];
        // Every length, so that the NUL falls on each side of a word's edge.
        for text in variants.into_iter().chain((1..=8).map(|pad| PTX.to_owned() + &" ".repeat(pad)))
        {
            let module = Module::from_bytes(&text).unwrap();
            unsafe { module.kernel("k").unwrap().launch(&stream, one(), args![9u32]) }.unwrap();
            assert_eq!(last_launch().args, [9u32.to_ne_bytes()]);
            assert_eq!(module.bytes(), text.trim_matches(['\0', '\u{feff}']).as_bytes());
        }
        assert_eq!(live().libraries, 0);
    });
}

#[test]
fn a_cubin_or_fatbin_reaches_the_driver_whole_and_aligned_from_any_address() {
    on(Gpu::H100, |stream| {
        for name in ["tiny-13.0-sm90a.cubin", "tiny-12.1-sm90a.cubin", "tiny-13.0-default.fatbin"] {
            let bytes = std::fs::read(sample(name)).unwrap();
            let module = Module::from_bytes(&[&[0][..], &bytes].concat()[1..]).unwrap();
            assert_eq!(module.bytes(), bytes);
            let attributes = module.kernel("axpy").unwrap().attributes(stream.context()).unwrap();
            assert_eq!(attributes.binary_arch(), 90);
        }
    });
}

#[test]
fn a_cut_image_is_refused_at_every_length() {
    for name in ["tiny-13.0-sm90a.cubin", "tiny-13.0-default.fatbin"] {
        let bytes = std::fs::read(sample(name)).unwrap();
        for len in 0..bytes.len() {
            assert_error(Module::from_bytes(&bytes[..len]), ErrorKind::InvalidImage, &[]);
        }
    }
}

#[test]
fn a_file_that_is_missing_or_no_image_is_named() {
    let words = ["no such file.cubin"];
    assert_error(Module::from_file("no such file.cubin"), ErrorKind::Io, &words);
    assert_error(Module::from_file(sample("tiny.cu")), ErrorKind::InvalidImage, &["tiny.cu"]);
    assert_error(Module::from_file(sample("host-13.0.so")), ErrorKind::InvalidImage, &["extract"]);
}

#[test]
fn a_wrapper_gives_its_fatbin_and_anything_else_is_refused() {
    let from = |words: [u64; 3]| unsafe { Module::from_wrapper(words.as_ptr().cast()) };
    let (magic, fatbin) = (0x4662_43B1, MAIN.bytes().as_ptr() as u64);
    for version in [1, 2] {
        assert_eq!(from([version << 32 | magic, fatbin, 0]).unwrap().bytes(), MAIN.bytes());
    }
    for (result, words) in [
        (unsafe { Module::from_wrapper(std::ptr::null()) }, "null"),
        (unsafe { Module::from_wrapper(fatbin as _) }, "from_bytes"),
        (from([3 << 32 | magic, fatbin, 0]), "version is 3"),
        (from([1 << 32 | magic, 0, 0]), "null"),
        (from([1 << 32 | magic, PTX.as_ptr() as u64, 0]), "fatbin"),
    ] {
        assert_error(result, ErrorKind::InvalidImage, &[words]);
    }
}

#[test]
fn ptx_that_does_not_compile_has_the_jits_log_in_its_error() {
    for eager in [false, true] {
        Machine::new(&[Gpu::A100]).eager(eager).test(|| {
            let module = Module::from_bytes(PTX.replace('}', "")).unwrap();
            let result = unsafe { module.kernel("k").unwrap().launch(&stream(0), one(), args![]) };
            assert_error(
                result,
                ErrorKind::Jit,
                &["compute_75", "A100", "log:\nptxas", "syntax error"],
            );
        });
    }
}
