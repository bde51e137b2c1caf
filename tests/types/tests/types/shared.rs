//! Families of kernels, and what `bind!` shares between C++ and Rust.

use std::sync::Arc;

use cuda_embed_runtime::{DeviceAddr, ErrorKind, Launch};
use cudarc::driver::CudaStream;
use float8::F8E4M3;
use half::f16;
use num_complex::Complex;
use stand_in_driver::last_launch;
use type_tests::kinds::Inner;
use type_tests::shared::{self, Add, CastsTo, Negate, StoreKernel, TimesKernel, bound};

use crate::on_stream;

fn one() -> Launch {
    Launch::new(1, 1)
}

fn nowhere<T>() -> DeviceAddr<T> {
    DeviceAddr::null()
}

/// The symbol of the last launch, and its arguments after the first.
fn sent(result: Result<(), cuda_embed_runtime::Error>) -> (String, Vec<u8>) {
    result.unwrap();
    let launch = last_launch();
    (launch.kernel, launch.args[1..].concat())
}

#[test]
fn a_type_chooses_its_kernel_among_those_that_a_macro_stamped_out() {
    fn store<T: StoreKernel>(stream: &Arc<CudaStream>, value: T) -> (String, Vec<u8>) {
        sent(unsafe { shared::store(stream, one(), &mut nowhere(), value) })
    }
    fn cast<A: CastsTo<B>, B>(stream: &CudaStream) -> String {
        sent(unsafe { shared::cast::<A, B>(stream, one(), &nowhere(), &mut nowhere()) }).0
    }
    on_stream(|stream| {
        assert_eq!(store(stream, 1f32), ("store_f32".into(), 1f32.to_le_bytes().into()));
        assert_eq!(store(stream, 7u8), ("store_u8".into(), vec![7]));
        assert_eq!(store(stream, f16::ONE), ("store_f16".into(), vec![0, 0x3c]));
        assert_eq!(store(stream, F8E4M3::from_f32(0.5)), ("store_f8_e4m3".into(), vec![0x30]));
        assert_eq!(cast::<f32, i64>(stream), "cast_f32_i64");
        assert_eq!(cast::<i64, f32>(stream), "cast_i64_f32");
    });
}

#[test]
fn types_and_constants_choose_the_instance_of_a_template() {
    fn times<T: TimesKernel<N> + Default, const N: usize>(stream: &CudaStream) -> String {
        sent(unsafe { shared::times::<T, N>(stream, one(), &mut nowhere(), T::default()) }).0
    }
    on_stream(|s| unsafe {
        assert_eq!(times::<f32, 4>(s), "_ZN6family5timesIfLj4EEEvPdT_");
        assert_eq!(times::<f32, 256>(s), "_ZN6family5timesIfLj256EEEvPdT_");
        assert_eq!(times::<u64, 4>(s), "_ZN6family5timesImLj4EEEvPdT_");
        assert_eq!(times::<usize, 4>(s), times::<u64, 4>(s));
        let fixed = sent(shared::floats_times::<256>(s, one(), &mut nowhere(), 0.0));
        assert_eq!(fixed.0, times::<f32, 256>(s));
        let added = sent(shared::signed_one::<Add, false>(s, one(), &mut nowhere()));
        assert_eq!(added.0, "_ZN6family10signed_oneIL2Op0ELb0EEEvPd");
        let negated = sent(shared::signed_one::<Negate, true>(s, one(), &mut nowhere()));
        assert_eq!(negated.0, "_ZN6family10signed_oneIL2Op1ELb1EEEvPd");
    });
}

#[test]
fn complex_numbers_are_passed_as_cudas_are() {
    on_stream(|stream| unsafe {
        let (a, b) = (Complex::new(1.0, 2.0), Complex::new(3.0, 4.0));
        let (_, bytes) = sent(shared::complex_numbers(stream, one(), &mut nowhere(), a, b));
        let singles = [1f32, 2.0].map(f32::to_le_bytes).concat();
        assert_eq!(bytes, [singles, [3f64, 4.0].map(f64::to_le_bytes).concat()].concat());
        let (_, standard) = sent(shared::standard_complex(stream, one(), &mut nowhere(), a, a));
        assert_eq!(standard, bytes[..8].repeat(2));
    });
}

#[test]
fn a_cutlass_kernel_has_short_names_and_rusts_own_half() {
    on_stream(|stream| unsafe {
        let params_a = bound::KernelGemmParamsA { stride: 5 };
        let params = bound::KernelGemmParams { params_A: params_a, alpha: f16::ONE };
        let (symbol, bytes) =
            sent(bound::cutlass::Kernel_Gemm(stream, one(), &mut nowhere(), params));
        assert!(symbol.starts_with("_ZN7cutlass6KernelI"), "{symbol}");
        assert_eq!(bytes[..10], [5, 0, 0, 0, 0, 0, 0, 0, 0, 0x3c]);
        sent(bound::halves(stream, one(), &mut nowhere(), &nowhere::<f16>()));

        // These are the names of the first release.
        use bound::cutlass::Kernel_cutlass_Gemm_cutlass_PredicatedTileIterator_cutlass_half_t_cutlass_GemmShape_128_128_32_cutlass_GemmShape_16_8_16 as long;
        let params = bound::Params { params_A: bound::Params_2 { stride: 5 }, alpha: f16::ONE };
        assert_eq!(sent(long(stream, one(), &mut nowhere(), params)).0, symbol);
    });
}

#[test]
fn bind_takes_the_users_struct_and_a_shared_buffer_for_a_read_only_pointer() {
    on_stream(|stream| unsafe {
        let inner = Inner { id: 1, weight: 2.0 };
        let lhs = stream.clone_htod(&[inner]).unwrap();
        let (_, bytes) = sent(bound::weigh(stream, one(), &mut nowhere(), &lhs, inner));
        assert_eq!(bytes[..8], DeviceAddr::of(&lhs, stream).get().to_le_bytes());
        assert_eq!(bytes[16..], 2f64.to_le_bytes());
    });
}

#[test]
fn bind_writes_a_handle_for_each_variable() {
    on_stream(|stream| {
        type_tests::bound::table::COEFFS.write(stream, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        assert_eq!(type_tests::kinds::COEFFS.read(stream).unwrap(), [1.0, 2.0, 3.0, 4.0]);
        type_tests::bound::STATE
            .write(stream, &type_tests::bound::Inner { id: 3, weight: 0.0 })
            .unwrap();
        assert_eq!(type_tests::kinds::CURRENT.read(stream).unwrap().id, 3);
    });
}

#[test]
fn two_files_static_variables_of_one_name_are_told_apart() {
    on_stream(|stream| {
        shared::FIRST_WEIGHTS.write(stream, &[1.0; 4]).unwrap();
        shared::SECOND_WEIGHTS.write(stream, &[2.0; 4]).unwrap();
        assert_eq!(bound::WEIGHTS_FIRST.read(stream).unwrap(), [1.0; 4]);
        assert_eq!(bound::WEIGHTS_SECOND.read(stream).unwrap(), [2.0; 4]);
    });
}

#[test]
fn a_const_variable_cannot_be_written() {
    on_stream(|stream| {
        let error = bound::LIMITS.write(stream, &[0.0; 2]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ReadOnly, "{error}");
    });
}
