//! The numbers that a launch's shape is given in.

/// A number of elements, threads, blocks or bytes, in any common integer type.
///
/// One that is negative or too large makes the launch fail; it is never truncated.
pub trait Count: sealed::Count {}

/// One, two or three [`Count`]s: `256`, `(16, 16)` or `[8, 8, 4]`. The rest are 1.
pub trait Dims: sealed::Dims {}

impl<T: sealed::Count> Count for T {}
impl<T: sealed::Dims> Dims for T {}

pub(super) mod sealed {
    pub trait Count: Copy {
        fn count(self) -> i64;
    }

    pub trait Dims {
        fn dims(self) -> [i64; 3];
    }
}

macro_rules! counts {
    ($($type:ty),*) => {$(
        impl sealed::Count for $type {
            #[inline]
            fn count(self) -> i64 {
                (self as i128).min(i64::MAX.into()) as i64
            }
        }
    )*};
}

counts!(u8, u16, u32, u64, usize, i32, i64, isize);

impl<X: Count> sealed::Dims for X {
    #[inline(always)]
    fn dims(self) -> [i64; 3] {
        [self.count(), 1, 1]
    }
}

impl<X: Count, Y: Count> sealed::Dims for (X, Y) {
    #[inline(always)]
    fn dims(self) -> [i64; 3] {
        [self.0.count(), self.1.count(), 1]
    }
}

impl<X: Count, Y: Count, Z: Count> sealed::Dims for (X, Y, Z) {
    #[inline(always)]
    fn dims(self) -> [i64; 3] {
        [self.0.count(), self.1.count(), self.2.count()]
    }
}

impl<X: Count> sealed::Dims for [X; 2] {
    #[inline(always)]
    fn dims(self) -> [i64; 3] {
        (self[0], self[1]).dims()
    }
}

impl<X: Count> sealed::Dims for [X; 3] {
    #[inline(always)]
    fn dims(self) -> [i64; 3] {
        self.map(X::count)
    }
}

/// Writes `256` or `16 x 16 x 1`.
pub(super) fn show<T: Into<i64>>(dims: [T; 3]) -> String {
    match dims.map(T::into) {
        [x, 1, 1] => x.to_string(),
        [x, y, z] => format!("{x} x {y} x {z}"),
    }
}

/// The product of the three sizes, saturating.
pub(super) fn volume([x, y, z]: [i64; 3]) -> i64 {
    x.saturating_mul(y).saturating_mul(z)
}
