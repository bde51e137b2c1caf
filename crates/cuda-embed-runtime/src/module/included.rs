//! `include_image!`. Everything is done in const evaluation, so the path can be any expression that
//! `include_bytes!` takes.

#![allow(missing_docs, reason = "the macro's support is public but hidden")]

use super::Aligned;
use crate::types::private::Message;

/// A [`Module`](crate::Module) from a ready-made cubin, fatbin or PTX file, for a `static`.
///
/// The path is found as `include_bytes!` finds it, and the module is named after the file. No
/// build script is needed. The file has no C++ types, so its kernels are launched by name, with
/// [`Kernel::launch`](crate::Kernel::launch).
///
/// ```ignore
/// static VENDOR: Module = include_image!("../kernels/vendor.cubin");
/// static GENERATED: Module = include_image!(concat!(env!("OUT_DIR"), "/generated.ptx"));
/// ```
#[macro_export]
macro_rules! include_image {
    ($path:expr $(,)?) => {{
        use $crate::__private::{Aligned, Included};
        const IMAGE: Included = Included::new($path, ::core::include_bytes!($path));
        // Tools read this section as a row of fatbins, so nothing else may be in it. Of the two
        // `static`s, the one that is not chosen is empty.
        #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".nv_fatbin"))]
        static FATBIN: Aligned<[u8; IMAGE.len_as(true)]> = IMAGE.copy();
        static OTHER: Aligned<[u8; IMAGE.len_as(false)]> = IMAGE.copy();
        const BYTES: &[u8] = if IMAGE.len_as(true) > 0 { &FATBIN.0 } else { &OTHER.0 };
        $crate::__private::image_module(IMAGE.name, BYTES)
    }};
}

pub struct Included {
    pub name: &'static str,
    bytes: &'static [u8],
}

impl Included {
    /// The runtime checks the image when it loads it. This only catches the wrong file.
    #[track_caller]
    pub const fn new(path: &'static str, bytes: &'static [u8]) -> Self {
        let image = Self { name: file_name(path), bytes };
        if !image.is_fatbin() && !image.is_cubin() && !may_be_ptx(bytes) {
            let message = Message::<1024>::new().text("`").text(path);
            panic!(
                "{}",
                message
                    .text("` is not a cubin, a fatbin or PTX; `cuda-build` compiles `.cu` files")
                    .as_str()
            );
        }
        image
    }

    const fn is_fatbin(&self) -> bool {
        matches!(self.bytes, [0x50, 0xed, 0x55, 0xba, ..])
    }

    const fn is_cubin(&self) -> bool {
        matches!(self.bytes, [0x7f, b'E', b'L', b'F', ..])
    }

    /// The length of the `static` for a fatbin, or of the other one. PTX gains a NUL.
    pub const fn len_as(&self, fatbin: bool) -> usize {
        if fatbin != self.is_fatbin() {
            return 0;
        }
        self.bytes.len() + (!self.is_fatbin() && !self.is_cubin()) as usize
    }

    pub const fn copy<const N: usize>(&self) -> Aligned<[u8; N]> {
        let mut copy = [0; N];
        if N > 0 {
            copy.split_at_mut(self.bytes.len()).0.copy_from_slice(self.bytes);
        }
        Aligned(copy)
    }
}

/// PTX starts with `.version`, after its comments. Const evaluation is slow, so text that is long
/// enough to be all comments so far gets the benefit of the doubt.
const fn may_be_ptx(mut text: &[u8]) -> bool {
    let mut budget = 20_000;
    while budget > 0 {
        match text {
            [b'.', b'v', b'e', b'r', b's', b'i', b'o', b'n', ..] => return true,
            [] | [0, ..] => return false,
            [_, rest @ ..] => (text, budget) = (rest, budget - 1),
        }
    }
    true
}

const fn file_name(path: &str) -> &str {
    let mut start = path.len();
    while start > 0 && !matches!(path.as_bytes()[start - 1], b'/' | b'\\') {
        start -= 1;
    }
    path.split_at(start).1
}
