//! The spellings of a kernel's name, in the macros and in `Module::kernel`.

use cuda_embed_runtime::{DeviceAddr, Error, Launch};
use stand_in_driver::last_launch;
use type_tests::cuda_modules::SPELLINGS;
use type_tests::spellings::*;

use crate::on_stream;

fn launched(result: Result<(), Error>) -> String {
    result.unwrap();
    last_launch().kernel
}

#[test]
fn a_family_takes_characters_enums_and_default_arguments() {
    on_stream(|s| unsafe {
        let one = Launch::new(1, 1);
        let (floats, doubles) = (&mut DeviceAddr::<f32>::null(), &mut DeviceAddr::<f64>::null());
        assert_eq!(launched(paint::<f32, -4>(s, one, floats)), "_ZN3img5paintIfLsn4EEEvPT_");
        let painted = paint_unsigned(s, one, &mut DeviceAddr::null());
        assert_eq!(launched(painted), "_ZN3img5paintIjLs4EEEvPT_");
        assert_eq!(launched(letter::<'a'>(s, one)), "_Z6letterILc97EEvv");
        assert_eq!(launched(letter::<','>(s, one)), "_Z6letterILc44EEvv");
        assert_eq!(launched(signed_letter::<-56>(s, one)), "_Z6letterILcn56EEvv");
        assert_eq!(launched(byte::<200>(s, one)), "_Z6letterILcn56EEvv");
        assert_eq!(launched(fold::<1>(s, one)), "_Z4foldIL4Mode1EEvv");
        assert_eq!(launched(pad::<f32>(s, one, floats)), "_Z3padIfLi3EfEvPT_");
        assert_eq!(launched(pad_by::<f64, 8>(s, one, doubles)), "_Z3padIdLi8EdEvPT_");
        assert_eq!(launched(widen::<i16>(s, one, &mut DeviceAddr::null())), "_Z5widenIsLi4EEvPT_");
        assert_eq!(launched(op::<f32>(s, one)), "_Z2opIfEvv");
        assert_eq!(launched(fast_op::<f64>(s, one)), "_ZN4fast2opIdEEvv");
    });
}

#[test]
fn a_kernel_is_found_at_run_time_by_any_spelling() {
    for (name, symbol) in [
        ("paint<unsigned, 4>", "_ZN3img5paintIjLs4EEEvPT_"),
        ("img::paint<u32, (short)4>(uint32_t*)", "_ZN3img5paintIjLs4EEEvPT_"),
        ("pa*<float, *>(float*)", ""),
        ("paint<f32, *>", "_ZN3img5paintIfLsn4EEEvPT_"),
        ("tagged<b::Tag>", "_Z6taggedIN1b3TagEEvv"),
        ("tagged<Tag>", ""),
        ("letter<44>", "_Z6letterILc44EEvv"),
        ("fold<Mode::Max>", "_Z4foldIL4Mode1EEvv"),
        ("fold<(Mode)1>", "_Z4foldIL4Mode1EEvv"),
        ("pad<float>", "_Z3padIfLi3EfEvPT_"),
        ("pad<double>", ""),
        ("widen", "_Z5widenIsLi4EEvPT_"),
        ("widen<short, 4>", "_Z5widenIsLi4EEvPT_"),
        ("op<float>", "_Z2opIfEvv"),
    ] {
        let found = SPELLINGS.kernel(name).map(|kernel| kernel.symbol().to_str().unwrap());
        assert_eq!(found.unwrap_or_default(), symbol, "{name}");
    }
}
