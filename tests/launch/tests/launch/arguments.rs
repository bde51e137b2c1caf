//! The bytes that reach the driver, for every call that must compile.

use std::rc::Rc;
use std::sync::Arc;

use cuda_embed_runtime::{DeviceAddr, Null};
use cudarc::driver::sys::CUtensorMap;
use launch_tests::*;
use stand_in_driver::last_launch;

use crate::*;

/// The pointers among the last launch's arguments, which start at `first`.
fn pointers(first: usize) -> [u64; 2] {
    let args = last_launch().args;
    [0, 1].map(|index| u64::from_ne_bytes(args[first + index][..].try_into().unwrap()))
}

#[test]
fn scalars_arrive_with_their_own_sizes() {
    on(Gpu::A100, |stream| {
        unsafe { scalars(&stream, one(), true, -2.5, -3, usize::MAX - 1, 0xBEEF) }.unwrap();
        let expected: [&[u8]; 5] = [
            &[1],
            &(-2.5f64).to_ne_bytes(),
            &[0xFD],
            &(usize::MAX - 1).to_ne_bytes(),
            &0xBEEFu16.to_ne_bytes(),
        ];
        assert_eq!(last_launch().args, expected);
    });
}

#[test]
fn every_kind_of_buffer_arrives_as_its_address() {
    for has_second_stream in [false, true] {
        on(Gpu::A100, |stream| unsafe {
            let context = stream.context();
            let _second = has_second_stream.then(|| context.new_stream().unwrap());
            let x = stream.alloc_zeros::<f32>(8).unwrap();
            let mut y = stream.alloc_zeros::<f32>(8).unwrap();
            let mut unified = context.alloc_unified::<f32>(8, true).unwrap();
            let (x_at, y_at) = (DeviceAddr::of(&x, &stream), DeviceAddr::of(&y, &stream));
            let (at_x, at_y) = (x_at.get(), y_at.get());
            let at_unified = unified.as_slice().unwrap().as_ptr() as u64;
            macro_rules! check {
                ($x:expr, $y:expr => $expected:expr) => {
                    saxpy(&stream, one(), 7, 0.5, $x, $y).unwrap();
                    assert_eq!(last_launch().args[..2], [7u32.to_ne_bytes(), 0.5f32.to_ne_bytes()]);
                    assert_eq!(pointers(2), $expected);
                };
            }
            check!(&x, &mut y => [at_x, at_y]);
            check!(&x.slice(2..), &mut y.slice_mut(3..) => [at_x + 8, at_y + 12]);
            check!(&y.slice_mut(1..), &mut unified => [at_y + 4, at_unified]);
            check!(&unified, &mut y => [at_unified, at_y]);
            check!(&unified.slice(1..), &mut y => [at_unified + 4, at_y]);
            check!(&x, &mut unified.slice_mut(2..) => [at_x, at_unified + 8]);
            check!(&y_at, &mut { y_at } => [at_y, at_y]);
            check!(&&x, &mut &mut y => [at_x, at_y]);
            let x = Arc::new(x);
            check!(&x, &mut y => [at_x, at_y]);
            check!(&Rc::new(x), &mut Box::new(y) => [at_x, at_y]);
        });
    }
}

#[test]
fn optional_buffers_arrive_as_their_address_or_null() {
    on(Gpu::A100, |stream| unsafe {
        let buffer = || stream.alloc_zeros::<f32>(1).unwrap();
        let (x, y) = (buffer(), buffer());
        let (at_x, at_y) = (DeviceAddr::of(&x, &stream).get(), DeviceAddr::of(&y, &stream).get());
        optional(&stream, one(), Some(&x), Null).unwrap();
        assert_eq!(pointers(0), [at_x, 0]);

        let (mut bias, mut out) = (Some(x), Some(y));
        for expected in [[at_x, at_y], [0, 0]] {
            optional(&stream, one(), bias.as_ref(), out.as_mut()).unwrap();
            assert_eq!(pointers(0), expected);
            (bias, out) = (None, None);
        }
        optional(&stream, one(), Null, Some(&mut DeviceAddr::new(64))).unwrap();
        assert_eq!(pointers(0), [0, 64]);
    });
}

#[test]
fn a_tensor_map_arrives_whole_though_its_offset_differs_by_target() {
    for gpu in [Gpu::A100, Gpu::H100, Gpu::B200] {
        on(gpu, |stream| unsafe {
            let bytes: [u8; 128] = std::array::from_fn(|index| index as u8);
            let map = std::mem::transmute::<[u8; 128], CUtensorMap>(bytes);
            mapped(&stream, one(), 5, map, &mut DeviceAddr::new(64)).unwrap();
            assert_eq!(last_launch().args, [&5i32.to_ne_bytes()[..], &bytes, &64u64.to_ne_bytes()]);
        });
    }
}
