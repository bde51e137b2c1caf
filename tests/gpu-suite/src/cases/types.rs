//! Each kind of parameter type. The kernels and their expected results are those of `tests/types`.

use type_tests::cases::ALL;

use crate::case::{Case, Outcome, expect, stream};

macro_rules! cases {
    ($($index:literal)*) => { [$(Case::new(ALL[$index].0, run::<$index>)),*] };
}

/// The length makes a case that is missing here a compile error.
const EACH: [Case; ALL.len()] = cases!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);

pub const CASES: &[Case] = &EACH;

fn run<const INDEX: usize>() -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros::<f64>(1)?;
    let expected = ALL[INDEX].1(&stream, &mut out)?;
    expect(&stream.clone_dtoh(&out)?, [expected.result])
}
