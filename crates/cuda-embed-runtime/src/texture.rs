//! Texture and surface objects as kernel parameters.

use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::{CUsurfObject, CUtexObject};

use crate::types::private::{Shape, Sign, Type, TypeRef};
use crate::types::public::{AnyBits, DeviceType};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ident) = $cpp:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// It owns nothing: whoever launches a kernel with it keeps the object alive.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name($raw);

        impl $name {
            #[doc = concat!("Wraps a `", stringify!($raw), "`.")]
            pub const fn new(handle: $raw) -> Self {
                Self(handle)
            }

            /// The driver's handle.
            pub const fn get(self) -> $raw {
                self.0
            }
        }

        // SAFETY: it is a `u64` that refers to no host memory.
        unsafe impl DeviceType for $name {
            const TYPE: TypeRef =
                TypeRef::new(&const { Type::of::<Self>($cpp, Shape::Int(Sign::Unsigned)) });
        }
        // SAFETY: as above.
        unsafe impl AnyBits for $name {}
        // SAFETY: as above.
        unsafe impl DeviceRepr for $name {}
    )*};
}

handles! {
    /// A `cudaTextureObject_t`, as `cuTexObjectCreate` makes it.
    TextureObject(CUtexObject) = "cudaTextureObject_t";
    /// A `cudaSurfaceObject_t`, as `cuSurfObjectCreate` makes it.
    SurfaceObject(CUsurfObject) = "cudaSurfaceObject_t";
}

/// The Rust name of `rust`, if it is a texture or surface and the parameter, spelled `cpp`, is
/// clearly something else. In C++ both are `unsigned long long`, so only the spelling differs.
pub(crate) fn misplaced_handle(rust: TypeRef, cpp: &str) -> Option<&'static str> {
    let (name, others) = match rust.get().name {
        "cudaTextureObject_t" => ("TextureObject", ["cudaSurfaceObject_t", "CUsurfObject"]),
        "cudaSurfaceObject_t" => ("SurfaceObject", ["cudaTextureObject_t", "CUtexObject"]),
        _ => return None,
    };
    let is_other = |word| others.contains(&word) || word == "size_t";
    cpp.split([' ', ':']).any(is_other).then_some(name)
}
