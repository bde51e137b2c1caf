//! What C++ and Rust share: constants, types and families of kernels. The kernels are those of
//! `tests/types`.

use cuda_embed_runtime::{Error, Launch, args};
use cudarc::driver::{CudaSlice, CudaStream};
use half::f16;
use num_complex::Complex;
use type_tests::cuda_modules::SHARED;
use type_tests::kinds::Inner;
use type_tests::shared::{self, Add, Negate, bound, facts};

use crate::case::{Case, Outcome, case, expect, stream};

pub const CASES: &[Case] = &[
    case!(constants_have_the_values_that_device_code_sees),
    case!(an_exported_struct_has_the_layout_that_device_code_reads),
    case!(members_that_share_bytes_lie_where_device_code_reads_them),
    case!(a_generic_launcher_picks_the_stamped_kernel),
    case!(a_generic_launcher_picks_the_template_instance),
    case!(a_name_matches_template_arguments_by_value),
    case!(complex_numbers_arrive),
    case!(bound_launchers_take_short_names_and_the_users_struct),
];

/// Runs one thread of a kernel that writes one `double`, which must be `$result`.
macro_rules! check {
    ($result:expr, $launcher:expr $(, $argument:expr)*) => {
        check_one($result, |stream, out| {
            // SAFETY: one thread, which writes one value and reads only what it is given.
            unsafe { $launcher(stream, Launch::new(1, 1), out $(, $argument)*) }
        })
    };
}

fn check_one(
    result: f64,
    launch: impl FnOnce(&CudaStream, &mut CudaSlice<f64>) -> Result<(), Error>,
) -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros(1)?;
    launch(&stream, &mut out)?;
    expect(&stream.clone_dtoh(&out)?, [result])
}

fn constants_have_the_values_that_device_code_sees() -> Outcome {
    use facts::{DEFAULT_EDGE, DEFAULT_FILTER, GAIN, TAPS, TILE};

    let rust =
        [TILE.into(), GAIN.into(), TAPS[1].into(), DEFAULT_EDGE.0.into(), DEFAULT_FILTER.bias];
    let stream = stream()?;
    let mut out = stream.alloc_zeros(rust.len())?;
    // SAFETY: one thread, which writes those five values.
    unsafe { facts::report_constants(&stream, Launch::new(1, 1), &mut out)? };
    expect(&stream.clone_dtoh(&out)?, rust)
}

fn an_exported_struct_has_the_layout_that_device_code_reads() -> Outcome {
    let header = facts::Header { rows: 40, filter: facts::DEFAULT_FILTER };
    let headers = stream()?.clone_htod(&[Default::default(), header])?;
    check!(40.5, facts::read_header, &headers)
}

fn members_that_share_bytes_lie_where_device_code_reads_them() -> Outcome {
    let mut item = facts::Overlaid::default();
    (item.first.count, item.inside.tucked) = (300, 7);
    let items = stream()?.clone_htod(&[Default::default(), item])?;
    check!(307.0, facts::read_overlaid, &items)
}

fn a_generic_launcher_picks_the_stamped_kernel() -> Outcome {
    check!(1.5, shared::store, 1.5f32)?;
    check!(200.0, shared::store, 200u8)?;
    check!(-2.0, shared::store, f16::from_f32(-2.0))
}

fn a_generic_launcher_picks_the_template_instance() -> Outcome {
    check!(6.0, shared::times::<f32, 4>, 1.5)?;
    check!(384.0, shared::times::<f32, 256>, 1.5)?;
    check!(28.0, shared::times::<u64, 4>, 7)?;
    check!(1.0, shared::signed_one::<Add, false>)?;
    check!(-2.0, shared::signed_one::<Negate, true>)
}

fn a_name_matches_template_arguments_by_value() -> Outcome {
    let kernel = SHARED.kernel("family::times<float, 0x100>")?;
    // SAFETY: one thread, which writes one value.
    check_one(128.0, |stream, out| unsafe {
        kernel.launch(stream, Launch::new(1, 1), args![out, 0.5f32])
    })
}

fn complex_numbers_arrive() -> Outcome {
    check!(6.0, shared::complex_numbers, Complex::new(1.0, 2.0), Complex::new(3.0, 4.0))?;
    check!(10.0, shared::standard_complex, Complex::new(1.0, 2.0), Complex::new(5.0, 6.0))
}

fn bound_launchers_take_short_names_and_the_users_struct() -> Outcome {
    let params_a = bound::KernelGemmParamsA { stride: 5 };
    let params = bound::KernelGemmParams { params_A: params_a, alpha: f16::ONE };
    check!(6.0, bound::cutlass::Kernel_Gemm, params)?;
    let lhs = stream()?.clone_htod(&[Inner { id: 1, weight: 2.0 }])?;
    check!(7.0, bound::weigh, &lhs, Inner { id: 2, weight: 3.5 })
}
