//! Argument lists that grow at run time, and texture and surface objects.

use cuda_embed_runtime::{ArgList, DeviceAddr, Null, SurfaceObject, TextureObject, args};
use cudarc::driver::sys::CUtensorMap;
use launch_tests::cuda_modules::MAIN;
use launch_tests::*;
use stand_in_driver::last_launch;

use crate::*;

#[test]
fn a_list_reaches_the_driver_as_a_typed_launch_does_each_time() {
    for is_tracked in [false, true] {
        on(Gpu::A100, |stream| unsafe {
            let stream = if is_tracked { stream.fork().unwrap() } else { stream };
            let buffer = || stream.alloc_zeros::<f32>(1).unwrap();
            let (inputs, mut out) = ([buffer(), buffer(), buffer()], buffer());
            let [a, b, c] = &inputs;
            for _ in 0..2 {
                take_calls();
                wide(&stream, one(), a, b, c, &mut out, 1, 2, 3, 0.5, 0.25).unwrap();
            }
            let typed = take_calls();

            let mut list = ArgList::new();
            for input in &inputs {
                list.push(input);
            }
            list.push(&mut out).append(args![1u32, 2u32, 3u32]).push(0.5f32).push(0.25f32);
            for _ in 0..2 {
                MAIN.kernel("wide").unwrap().launch_list(&stream, one(), &mut list).unwrap();
                assert_eq!(take_calls(), typed);
            }
        });
    }
}

#[test]
fn a_list_is_checked_again_after_it_grows() {
    on(Gpu::A100, |stream| unsafe {
        let (kernel, mut list) = (MAIN.kernel("optional").unwrap(), ArgList::from(args![Null]));
        let launch = |list: &mut ArgList| kernel.launch_list(&stream, one(), list);
        assert_error(launch(&mut list), ErrorKind::Argument, &["takes 2 arguments, not 1"]);
        launch(list.push(DeviceAddr::<f32>::new(64))).unwrap();
        assert_eq!(last_launch().args, [0u64.to_ne_bytes(), 64u64.to_ne_bytes()]);
        assert_error(launch(list.push(1u8)), ErrorKind::Argument, &["not 3"]);
    });
}

#[test]
fn a_value_too_large_to_be_held_inline_arrives_whole_each_time() {
    on(Gpu::H100, |stream| unsafe {
        for byte in [1, 2] {
            let map = std::mem::transmute::<[u8; 128], CUtensorMap>([byte; 128]);
            MAIN.kernel("mapped").unwrap().launch(&stream, one(), args![5, map, Null]).unwrap();
            assert_eq!(last_launch().args[1], [byte; 128]);
        }
    });
}

#[test]
fn textures_and_surfaces_arrive_and_cannot_change_places() {
    on(Gpu::A100, |stream| unsafe {
        let (texture, surface) = (TextureObject::new(1), SurfaceObject::new(2));
        resample(&stream, one(), texture, surface, 3).unwrap();
        assert_eq!(last_launch().args, [1u64, 2, 3].map(u64::to_ne_bytes));

        let kernel = MAIN.kernel("resample").unwrap();
        kernel.launch(&stream, one(), args![texture, surface, 3usize]).unwrap();
        kernel.launch(&stream, one(), args![1u64, 2u64, 3usize]).unwrap();
        let words = [
            "argument 1: `from` is a SurfaceObject in Rust but cudaTextureObject_t",
            "argument 2: `to` is a TextureObject",
            "argument 3: `n` is a TextureObject in Rust but size_t",
        ];
        let result = kernel.launch(&stream, one(), args![surface, texture, texture]);
        assert_error(result, ErrorKind::Argument, &words);
    });
}
