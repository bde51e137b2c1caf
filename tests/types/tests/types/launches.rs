//! What declared launchers send to the driver.

use cuda_embed_runtime::{AnyBits, DeviceAddr, DeviceType, ErrorKind, Launch};
use cudarc::driver::ValidAsZeroBits;
use stand_in_driver::{Gpu, Machine, last_launch};
use type_tests::names::{self, Affine};
use type_tests::{bound, cases, kinds};

use crate::on_stream;

fn one() -> Launch {
    Launch::new(1, 1)
}

fn nowhere<T>() -> DeviceAddr<T> {
    DeviceAddr::null()
}

#[test]
fn each_kind_of_type_reaches_the_driver_byte_for_byte() {
    on_stream(|stream| {
        let mut out = stream.alloc_zeros::<f64>(1).unwrap();
        for (name, case) in cases::ALL {
            let expected = case(stream, &mut out).unwrap_or_else(|error| panic!("{name}: {error}"));
            let sent = last_launch().args;
            assert_eq!(sent[0], DeviceAddr::of(&out, stream).get().to_le_bytes(), "{name}");
            assert_eq!(sent.len(), 1 + expected.args.len(), "{name}");
            for (sent, expected) in sent[1..].iter().zip(&expected.args) {
                let masked = sent.iter().zip(expected).map(|(&byte, known)| known.and(Some(byte)));
                assert_eq!((sent.len(), &masked.collect()), (expected.len(), expected), "{name}");
            }
        }
    });
}

#[test]
fn each_declaration_launches_the_kernel_that_it_names() {
    on_stream(|s| unsafe {
        let launched = |result: Result<(), _>, symbol: &str| {
            result.unwrap_or_else(|error: cuda_embed_runtime::Error| panic!("{symbol}: {error}"));
            assert!(last_launch().kernel.ends_with(symbol), "{symbol}: {}", last_launch().kernel);
        };
        launched(f32::affine(s, one(), 0, &nowhere(), &mut nowhere()), "affine_f32");
        launched(f64::affine(s, one(), 0, &nowhere(), &mut nowhere()), "affine_f64");
        launched(names::fill_floats(s, one(), &mut nowhere(), 0.0), "_ZN3img4fillIfLi4EEEvPT_S1_");
        launched(names::fill_counts(s, one(), &mut nowhere(), 0), "_ZN3img4fillIyLi2EEEvPT_S1_");
        launched(
            names::fill_by_default(s, one(), &mut nowhere(), 0i16),
            "_ZN3img4fillIsLi3EEEvPT_S1_",
        );
        launched(names::tile(s, one(), &mut nowhere()), "_Z4tileImLj8EEvPT_");
        launched(names::clear(s, one(), &mut nowhere()), "_ZN3img6detail5clearEPi");
        launched(names::scale(s, one(), &mut nowhere(), 0.0), "_Z5scalePff");
        launched(names::scale_doubles(s, one(), &mut nowhere(), 0.0), "_Z5scalePdd");
        launched(names::hidden(s, one(), &mut nowhere()), "_Z6hiddenPi");
        launched(names::unnamed(s, one(), &mut nowhere()), "7unnamedEPi");
        launched(names::hopper_only(s, one(), 0), "hopper_only");
        launched(names::calls_across(s, one(), &mut nowhere()), "12calls_acrossEPi");

        launched(
            bound::img::fill_f32_4(s, one(), &mut nowhere(), 0.0),
            "_ZN3img4fillIfLi4EEEvPT_S1_",
        );
        launched(bound::img::detail::clear(s, one(), &mut nowhere()), "_ZN3img6detail5clearEPi");
        launched(bound::tile_f32_2(s, one(), &mut nowhere()), "_Z4tileIfLj2EEvPT_");
        launched(bound::tile_i32_2(s, one(), &mut nowhere()), "_Z4tileIiLj2EEvPT_");
        launched(bound::tile_u64_8(s, one(), &mut nowhere()), "_Z4tileImLj8EEvPT_");
        launched(bound::scale(s, one(), &mut nowhere(), 0.0), "_Z5scalePff");
        launched(bound::ignores(s, one(), bound::Unused { x: 0 }, 0), "ignores");
    });
}

#[test]
fn parameters_may_have_the_names_of_the_launchers_own() {
    on_stream(|stream| unsafe {
        for launcher in [names::r#match, bound::r#match] {
            launcher(stream, one(), 1, 2, 3, 4).unwrap();
            assert_eq!(last_launch().args, [1, 2, 3, 4].map(i32::to_le_bytes));
        }
    });
}

#[test]
fn cpp_types_do_not_capture_the_names_in_a_bound_launcher() {
    on_stream(|stream| unsafe {
        let wide = bound::f32_ { wide: 1.0 };
        bound::apply(stream, one(), bound::op::multiply, wide, 2.0).unwrap();
        let expected = [&1i32.to_le_bytes()[..], &1f64.to_le_bytes(), &2f32.to_le_bytes()];
        assert_eq!(last_launch().args, expected);
    });
}

#[test]
fn a_kernel_that_this_gpus_code_lacks_is_an_error_at_launch() {
    Machine::new(&[Gpu::T4]).test(|| {
        let stream = cuda_embed_runtime::context(0).unwrap().default_stream();
        let error = unsafe { names::hopper_only(&stream, one(), 0) }.unwrap_err();
        assert!(
            error.kind() != ErrorKind::Argument && error.to_string().contains("sm_90"),
            "{error}"
        );
    });
}

#[test]
fn variables_read_back_what_was_written() {
    on_stream(|stream| {
        let inner = kinds::Inner { id: 7, weight: 0.125 };
        kinds::CURRENT.write(stream, &inner).unwrap();
        kinds::COEFFS.write(stream, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        names::OFFSET.write(stream, &-5).unwrap();
        assert_eq!(kinds::CURRENT.read(stream).unwrap(), inner);
        assert_eq!(kinds::COEFFS.read(stream).unwrap(), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(names::OFFSET.read(stream).unwrap(), -5);
    });
}

#[test]
fn the_derive_implements_each_marker_only_where_it_holds() {
    // An inherent constant wins over a trait's, but exists only where its bound holds.
    struct Is<T>(T);
    trait Otherwise {
        const ZEROABLE: bool = false;
        const ANY_BITS: bool = false;
    }
    impl<T> Otherwise for Is<T> {}
    impl<T: ValidAsZeroBits> Is<T> {
        const ZEROABLE: bool = true;
    }
    impl<T: AnyBits> Is<T> {
        const ANY_BITS: bool = true;
    }
    macro_rules! markers {
        ($($ty:ty),*) => { [$((Is::<$ty>::ZEROABLE, Is::<$ty>::ANY_BITS)),*] };
    }
    #[derive(DeviceType)]
    #[repr(C)]
    struct Holds<T>(T);

    assert_eq!(markers!(kinds::Node, kinds::Word, Holds<f32>), [(true, true); 3]);
    assert_eq!(markers!(kinds::Params, kinds::Flags, Holds<bool>), [(true, false); 3]);
    assert_eq!(markers!(kinds::Mode, Holds<kinds::Mode>), [(false, false); 2]);
}
