//! Seven argument lists of candle's CUDA backend, as it gives them to cudarc's builder.

#[path = "../../../../examples/candle-op/src/argument_lists.rs"]
mod argument_lists;

use cuda_embed_runtime::{DeviceAddr, args};
use launch_tests::cuda_modules::CANDLE;
use stand_in_driver::launches;

use crate::*;

const NULL: &str = "write `Null` for a null pointer";
const ADDRESS: &str = "`DeviceAddr::<T>::new(address)`";
const WRITTEN: &str = "pass it as `&mut`, or as a `DeviceAddr`";

#[test]
fn each_list_as_candle_writes_it_is_told_every_change_that_it_needs() {
    on(Gpu::A100, |stream| unsafe {
        let floats = || stream.alloc_zeros::<f32>(4).unwrap();
        let (x, out, doubles) = (floats(), floats(), stream.alloc_zeros::<f64>(4).unwrap());
        let (info, ids) = (stream.alloc_zeros::<usize>(4).unwrap(), stream.alloc_zeros::<u32>(4));
        let ids = DeviceAddr::of(&ids.unwrap(), &stream).get();
        let (n, rank, null) = (4usize, 1usize, 0usize);
        macro_rules! refused {
            ($name:literal, $args:expr, $cures:expr) => {
                let result = CANDLE.kernel($name).unwrap().launch(&stream, one(), $args);
                let message = assert_error(result, ErrorKind::Argument, &[$name]).to_string();
                assert_eq!(message.lines().count(), $cures.len(), "{message}");
                for (line, (position, cure)) in message.lines().zip($cures) {
                    let place = format!("argument {position}: ");
                    assert!(line.contains(&place) && line.contains(cure), "{message}");
                }
            };
        }
        refused!(
            "affine_f32",
            args![n, rank, null, &x, &out, 2f32, 1f32],
            [(3, NULL), (5, WRITTEN)]
        );
        refused!("uelu_f32", args![n, rank, null, 1f32, &x, &out], [(3, NULL), (6, WRITTEN)]);
        refused!("badd_f32", args![n, rank, null, &x, &x, &out], [(3, NULL), (6, WRITTEN)]);
        refused!("cast_f32_f64", args![n, rank, null, &x, &doubles], [(3, NULL), (5, WRITTEN)]);
        refused!("fast_sum_f32", args![n, n, rank, &info, &x, &out], [(6, WRITTEN)]);
        refused!(
            "where_u32_f32",
            args![n, rank, &info, ids, &x, &x, &out],
            [(4, ADDRESS), (7, WRITTEN)]
        );
        let select = args![n, rank, &info, ids, &x, &out, 1usize, n, n, 1usize];
        refused!("is_u32_f32", select, [(4, ADDRESS), (6, WRITTEN)]);
        assert_eq!(launches(), []);
    });
}

#[test]
fn the_example_makes_those_changes_and_all_seven_launch() {
    on(Gpu::A100, |stream| {
        argument_lists::run(&CANDLE, &stream).unwrap();
        let launches = launches();
        let nulls = launches.iter().filter(|launch| launch.args[2] == [0; 8]);
        assert_eq!((launches.len(), nulls.count()), (7, 4));
    });
}
