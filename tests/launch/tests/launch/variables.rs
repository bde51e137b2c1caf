//! `__device__`, `__constant__` and `__managed__` variables.

use std::ops::Bound;

use cuda_embed_runtime::capture;
use launch_tests::*;

use crate::*;

#[test]
fn each_context_has_its_own_variables() {
    Machine::new(&[Gpu::A100, Gpu::H100]).test(|| {
        let (first, second) = (stream(0), stream(1));
        COEFFS.write(&first, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        assert_eq!(call_names().last().unwrap(), "cuStreamSynchronize");
        COEFFS.write(&second, &[9.0; 4]).unwrap();
        assert_eq!(COEFFS.read(&first).unwrap(), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(COEFFS.read(&second).unwrap(), [9.0; 4]);

        FLAG.write(&first, &true).unwrap();
        assert!(unsafe { FLAG.read_unchecked(&first) }.unwrap());
        let address = FLAG.address(first.context()).unwrap();
        let mut byte = [0u8];
        first.context().bind_to_thread().unwrap();
        unsafe { cudarc::driver::result::memcpy_dtoh_sync(&mut byte, address.get()) }.unwrap();
        assert_eq!(byte, [1]);
    });
}

#[test]
fn all_gpus_share_one_managed_variable() {
    Machine::new(&[Gpu::A100, Gpu::H100]).test(|| {
        SHARED_COUNT.write(&stream(0), &7).unwrap();
        assert_eq!(SHARED_COUNT.read(&stream(1)).unwrap(), 7);
        assert_eq!(failed_calls(), [""; 0]);
    });
}

#[test]
fn a_variable_larger_than_the_stack_is_read_into_the_heap() {
    on(Gpu::A100, |stream| {
        let small_stack = std::thread::Builder::new().stack_size(1 << 20);
        let thread = small_stack.spawn(move || {
            TABLE.write_at(&stream, (16 << 20) - 2, &[5, 6]).unwrap();
            let table = TABLE.read_boxed(&stream).unwrap();
            assert_eq!(table[(16 << 20) - 3..], [0, 5, 6]);
            TABLE.write(&stream, &table).unwrap();
        });
        thread.unwrap().join().unwrap();
    });
}

#[test]
fn the_largest_variable_that_read_takes_fits_a_threads_default_stack() {
    on(Gpu::A100, |stream| {
        let last = move || {
            LARGEST_ON_STACK.write_at(&stream, (256 << 10) - 1, &[7])?;
            let value = LARGEST_ON_STACK.read(&stream)?;
            Ok::<_, Error>(value[value.len() - 1])
        };
        let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(last);
        assert_eq!(thread.unwrap().join().unwrap().unwrap(), 7);
    });
}

#[test]
fn a_part_of_an_array_is_copied_and_the_rest_is_left() {
    on(Gpu::A100, |stream| {
        COEFFS.write(&stream, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        COEFFS.write_at(&stream, 1, &[8.0, 9.0]).unwrap();
        COEFFS.write_at(&stream, 4, &[]).unwrap();
        let mut tail = [0.0; 2];
        COEFFS.read_at(&stream, 2, &mut tail).unwrap();
        assert_eq!((COEFFS.read(&stream).unwrap(), tail), ([1.0, 8.0, 9.0, 4.0], [9.0, 4.0]));
    });
}

#[test]
fn a_range_outside_the_array_is_refused_before_the_driver() {
    on(Gpu::A100, |stream| {
        take_calls();
        for result in [
            COEFFS.write_at(&stream, 3, &[0.0; 2]),
            COEFFS.write_at(&stream, usize::MAX, &[0.0; 2]),
            COEFFS.read_at(&stream, 5, &mut []),
            COEFFS.slice(&stream, 2..=4).map(drop),
            COEFFS.slice(&stream, 5..).map(drop),
            COEFFS.slice_mut(&stream, ..=usize::MAX).map(drop),
            COEFFS.slice_mut(&stream, (Bound::Excluded(3), Bound::Excluded(3))).map(drop),
        ] {
            assert_error(result, ErrorKind::Argument, &["`COEFFS`", "has 4 elements"]);
        }
        assert_eq!(call_names(), [""; 0]);
    });
}

#[test]
fn views_take_cudarcs_copies_which_do_not_wait_and_can_be_captured() {
    on(Gpu::A100, |stream| unsafe {
        stream.context().disable_event_tracking();
        let stream = stream.fork().unwrap();
        let weights = stream.clone_htod(&[8.0f32, 9.0]).unwrap();
        take_calls();
        stream.memcpy_htod(&[[1.0; 4]], &mut COEFFS.view_mut(&stream).unwrap()).unwrap();
        stream.memcpy_dtod(&weights, &mut COEFFS.slice_mut(&stream, 1..3).unwrap()).unwrap();
        assert_eq!(count_calls("cuStreamSynchronize"), 0);
        assert_eq!(stream.clone_dtoh(&COEFFS.slice(&stream, 2..).unwrap()).unwrap(), [9.0, 1.0]);
        let whole = stream.clone_dtoh(&COEFFS.view(&stream).unwrap()).unwrap();
        assert_eq!(whole, [[1.0, 8.0, 9.0, 1.0]]);
        let copy = || Ok(stream.memcpy_dtod(&weights, &mut COEFFS.slice_mut(&stream, ..2)?)?);
        capture(&stream, copy).unwrap();
    });
}
