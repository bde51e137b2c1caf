//! One launch for each kind of type, with the bytes that it must send and the result it must give.

use std::sync::Arc;

use cuda_embed_runtime::vector::{float4, half2};
use cuda_embed_runtime::{DeviceAddr, Launch, Null};
use cudarc::driver::sys::CUtensorMap;
use cudarc::driver::{CudaSlice, CudaStream};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

use crate::kinds::*;
use crate::{bound, inline};

/// Launches a kernel whose first argument is `out`, a buffer for its one result.
pub type Case = fn(&Arc<CudaStream>, &mut CudaSlice<f64>) -> Outcome;

type Outcome = Result<Expected, cuda_embed_runtime::Error>;

pub struct Expected {
    /// The arguments after `out`. Padding is `None`.
    pub args: Vec<Vec<Option<u8>>>,
    /// Exact: every number here is a short binary fraction.
    pub result: f64,
}

/// So many bytes of padding.
struct Pad<const N: usize>;

impl<const N: usize> Pad<N> {
    fn to_le_bytes(&self) -> [Option<u8>; N] {
        [None; N]
    }
}

macro_rules! expect {
    ($result:expr; $([$($part:expr),*])*) => {
        Ok(Expected {
            result: $result,
            args: vec![$([$($part.to_le_bytes().map(Option::<u8>::from).to_vec()),*].concat()),*],
        })
    };
}

/// Runs one thread.
macro_rules! run {
    ($launcher:path, $stream:expr, $($arg:expr),*) => {
        // SAFETY: one thread, which touches only the elements that each case allocates.
        unsafe { $launcher($stream, Launch::new(1, 1), $($arg),*)? }
    };
}

const INNER: Inner = Inner { id: -3, weight: 0.5 };
const PARAMS: Params = Params { on: true, inner: INNER, matrix: [[1.0, 2.0], [3.0, 4.0]] };

pub const ALL: &[(&str, Case)] = &[
    ("types_scalars", |stream, out| {
        run!(
            scalars,
            stream,
            out,
            true,
            65,
            -2,
            60000,
            -7,
            1 << 40,
            -9,
            0.5,
            Meters::new(0.25),
            3 << 64
        );
        let sum = 1 + 65 - 2 + 60000 - 7 + (1i64 << 40) - 9 + 3;
        expect!(sum as f64 + 0.5 + 0.25;
            [1u8] [65u8] [-2i8] [60000u16] [-7i32] [1u64 << 40] [-9i64]
            [0.5f32] [0.25f64] [3i128 << 64])
    }),
    ("types_half_bf16_and_fp8", |stream, out| {
        let (e4, e5) = (F8E4M3::from_f32(0.5), F8E5M2::from_f32(8.0));
        run!(small_floats, stream, out, f16::from_f32(1.5), bf16::from_f32(-2.0), e4, e5);
        expect!(1.5 - 2.0 + 0.5 + 8.0; [0x3e00u16] [0xc000u16] [0x30u8] [0x48u8])
    }),
    ("types_vector_types", |stream, out| {
        let h = half2 { x: f16::ZERO, y: f16::ONE };
        run!(
            vectors,
            stream,
            out,
            1,
            [2.0, 3.0, 4.0, 5.0].into(),
            [6, 7, 8].into(),
            [9.0, 10.0].into(),
            h
        );
        expect!(1.0 + 2.0 * 5.0 + 8.0 + 10.0 + 1.0;
            [1u8] [2f32, 3f32, 4f32, 5f32] [6u8, 7u8, 8u8] [9f64, 10f64] [0u16, 0x3c00u16])
    }),
    ("types_enums", |stream, out| {
        run!(enums, stream, out, Mode::Negate, Flags::Minus);
        expect!(-200.0; [200u8] [-1i32])
    }),
    ("types_an_empty_struct", |stream, out| {
        run!(empty_struct, stream, out, Tag, 11);
        expect!(11.0; [0u8] [11i32])
    }),
    ("types_nested_structs_and_arrays", |stream, out| {
        run!(nested, stream, out, PARAMS);
        expect!(1.0 - 3.0 * 0.5 + 3.0;
            [1u8, Pad::<7>, -3i16, Pad::<6>, 0.5f64, 1f32, 2f32, 3f32, 4f32])
    }),
    ("types_a_base_class", |stream, out| {
        run!(inherited, stream, out, Derived { base: Base { count: 6, scale: 1.5 }, last: 2 });
        expect!(6.0 * 1.5 + 2.0; [6i32, 1.5f32, 2u8, Pad::<3>])
    }),
    ("types_unions", |stream, out| {
        run!(
            unions,
            stream,
            out,
            Word { bits: 2f32.to_bits() },
            Tagged { is_float: 1, part: 0.75 }
        );
        expect!(2.75; [2f32] [1i32, 0.75f32])
    }),
    ("types_over_aligned_and_packed_structs", |stream, out| {
        let wide = Wide { first: 3, _pad: [0; 15], second: 2.5 };
        run!(aligned, stream, out, 1, wide, Packed { first: 9, second: 1000 });
        expect!(1.0 + 3.0 * 2.5 + 1000.0; [1u8] [3u8, Pad::<15>, 2.5f32, Pad::<12>] [9u8, 1000i32])
    }),
    ("types_bit_fields", |stream, out| {
        run!(bit_fields, stream, out, 0x123);
        expect!(f64::from(0x12); [0x123u32])
    }),
    ("types_a_pointer_in_a_struct", |stream, out| {
        let tail = stream.clone_htod(&[Node { value: 4.0, next: DeviceAddr::null() }])?;
        let next = DeviceAddr::of(&tail, stream);
        run!(linked_list, stream, out, Node { value: 1.0, next });
        stream.synchronize()?;
        expect!(5.0; [1f32, Pad::<4>, next.get()])
    }),
    ("types_pointers", |stream, out| {
        let (mut x, raw) = (stream.clone_htod(&[1f32, 2.0])?, stream.clone_htod(&[30i32])?);
        let (x_at, raw_at) = (DeviceAddr::of(&x, stream), DeviceAddr::of(&raw, stream));
        let rows = stream.clone_htod(&[x_at])?;
        run!(pointers, stream, out, &mut x, &raw, &rows, &x_at.offset(1), Null, Null);
        expect!(2.0 + 30.0 + 1.0 + 2.0;
            [x_at.get()] [raw_at.get()] [DeviceAddr::of(&rows, stream).get()]
            [x_at.get() + 4] [0u64] [0u64])
    }),
    ("types_grid_constant_and_a_tensor_map", |stream, out| {
        let mut map = CUtensorMap { opaque: [0; 16] };
        (map.opaque[0], map.opaque[15]) = (5, 7);
        run!(grid_constant, stream, out, INNER, map);
        expect!(7.5; [-3i16, Pad::<6>, 0.5f64] [5u64, Pad::<112>, 7u64])
    }),
    ("types_variables", |stream, out| {
        COEFFS.write(stream, &[0.0, 0.0, 0.0, 6.0])?;
        CURRENT.write(stream, &INNER)?;
        run!(globals, stream, out);
        expect!(6.0 * 0.5;)
    }),
    ("types_an_inline_kernels_structs", |stream, out| {
        let more = stream.clone_htod(&[INNER])?;
        run!(
            inline::inline_structs,
            stream,
            out,
            PARAMS,
            Some(&more),
            f16::ONE,
            float4 { z: 8.0, ..float4::default() }
        );
        expect!(0.5 + 1.0 + 8.0 - 3.0;
            [1u8, Pad::<15>, 0.5f64, Pad::<16>] [DeviceAddr::of(&more, stream).get()]
            [0x3c00u16] [Pad::<8>, 8f32, 0f32])
    }),
    ("types_the_structs_that_bind_writes", |stream, out| {
        let wide = bound::Wide { first: 3, second: 2.5, ..Default::default() };
        run!(bound::aligned, stream, out, 1, wide, bound::Packed { first: 9, second: 1000 });
        expect!(1.0 + 3.0 * 2.5 + 1000.0; [1u8] [3u8, Pad::<15>, 2.5f32, Pad::<12>] [9u8, 1000i32])
    }),
    ("types_the_enums_that_bind_writes", |stream, out| {
        run!(bound::enums, stream, out, bound::Mode::Negate, bound::Flags::Minus);
        expect!(-200.0; [200u8] [-1i32])
    }),
];
