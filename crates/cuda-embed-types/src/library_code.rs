//! Which GPUs a library has device code for.

/// The device code that a library has in this program. [`cuda_library!`](crate::cuda_library) gives one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LibraryCode(&'static str);

impl LibraryCode {
    /// The build script's text: a digit for each compute capability, a semicolon, and the targets.
    #[doc(hidden)]
    pub const fn from_build_script(text: &'static str) -> Self {
        Self(text)
    }

    fn parts(self) -> (&'static str, &'static str) {
        self.0.split_once(';').unwrap_or_default()
    }

    /// Whether a GPU of this compute capability, such as `(8, 6)`, can run its kernels, given a
    /// driver that is new enough. cudarc's `compute_capability` returns such a pair.
    pub fn runs_on(self, (major, minor): (i32, i32)) -> bool {
        let digits = self.parts().0.as_bytes();
        let number = usize::try_from(i64::from(major) * 10 + i64::from(minor)).ok();
        // The last digit also stands for every later GPU.
        let digit = number.and_then(|number| digits.get(number).or(digits.last()));
        (0..10).contains(&minor) && digit == Some(&b'1')
    }

    /// Its targets, such as `sm_80` and `compute_80`. There are none if the library was left out.
    pub fn targets(self) -> impl Iterator<Item = &'static str> {
        self.parts().1.split(", ").filter(|target| !target.is_empty())
    }
}

impl std::fmt::Debug for LibraryCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.targets()).finish()
    }
}

/// The [`LibraryCode`] of the library that this package's build script made under this name.
///
/// ```ignore
/// if cuda_library!("hopper").runs_on(context.compute_capability()?) {
///     unsafe { hopper_attention(q, k, v) }
/// }
/// ```
#[macro_export]
macro_rules! cuda_library {
    ($name:literal) => {
        $crate::LibraryCode::from_build_script(::core::env!(
            ::core::concat!("CUDA_EMBED_CODE_OF_", $name),
            ::core::concat!("build.rs makes no library `", $name, "`")
        ))
    };
}
