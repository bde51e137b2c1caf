// Every declaration here is right, and `main` calls some of them.
#![deny(warnings)]
#![allow(dead_code, clashing_extern_declarations)]

use std::ffi::{c_char, c_int, c_long, c_void};
use std::ptr::{self, NonNull};

/// Another crate's types, which have none of our traits.
mod foreign {
    #[repr(C)]
    pub struct CUstream_st([u8; 0]);
    pub type CUstream = *mut CUstream_st;
    #[repr(u32)]
    pub enum Status { Ok, Failed }
    #[repr(C)]
    pub struct Outcome(pub i32, pub Option<std::ptr::NonNull<i8>>);
    #[repr(transparent)]
    pub struct DevicePointer(pub u64);
}

#[derive(ExternType)]
#[repr(C)]
struct Batch { rows: *const f32, count: u32, next: Option<NonNull<Self>> }

#[derive(ExternType)]
#[repr(C)]
struct Type { x: f32, y: f32 }

#[derive(ExternType)]
#[repr(C)]
struct Outcome { code: c_int, message: *mut c_char }

#[derive(Debug, PartialEq, ExternType)]
#[repr(C)]
enum Status { Ok, Failed }

type Count = u32;

macro_rules! declare {
    ($visibility:vis $name:ident, $ty:ty) => {
        #[cuda_extern]
        #[link_name = "repack"]
        $visibility fn $name(a: $ty, b: $ty);
    };
}

#[cuda_extern]
unsafe extern "C" {
    #![allow(improper_ctypes)]

    /// Documented.
    pub fn scale(y: *mut f32, a: f32, n: Count, stream: foreign::CUstream) -> c_int;
    fn copy(dst: *const u8, src: *const c_void);
    fn total<'a>(batch: &'a Batch, sum: Option<&mut f64>) -> Status;
    #[link_name = "total"]
    fn total_foreign(_: *const c_void, _: *mut ()) -> foreign::Status;
    fn swap(p: Type) -> Type;
    fn attempt(#[unchecked] data: foreign::DevicePointer, quick: bool, size: c_long) -> Outcome;
    fn tables(blocks: *const u32, values: *const half::f16, streams: *mut foreign::CUstream);
    fn log_all(each: Option<extern "C" fn(c_int) -> c_int>, ...) -> c_int;
    fn repack(a: i32, b: i32, #[cfg(any())] c: i32);
    #[cfg(any())]
    fn not_compiled(x: String);
    #[cfg_attr(all(), link_name = "repack")]
    fn renamed(a: i32, #[cfg(all())] b: i32);
    #[unchecked]
    fn free(pointer: *mut c_void);
    #[unchecked]
    declare!(pub from_a_macro, i32);
    static environ: *const *const c_char;
}

#[cuda_extern(abi, library = "ops", types = [Outcome = foreign::Outcome])]
unsafe extern "C" {
    #[link_name = "scale"]
    fn old_scale(y: *const c_int, a: f32, n: i32, stream: i64) -> u32;
    #[link_name = "attempt"]
    fn old_attempt(#[unchecked] data: foreign::DevicePointer, quick: u8, size: usize) -> foreign::Outcome;
    fn in_both(x: i32);
}

mod bound {
    cuda_embed_types::bind!("ops", except = ["in_*"], read_only = ["d_Dst"]);
}

struct Announces;

impl Drop for Announces {
    fn drop(&mut self) {
        println!("unwound through Rust");
    }
}

fn main() {
    #[cuda_extern(library = "more")]
    unsafe extern "C-unwind" {
        safe fn in_both(x: f32);
    }
    let (mut y, mut sum) = ([1.0, 2.0], 0.0);
    unsafe {
        assert_eq!(scale(y.as_mut_ptr(), 3.0, 2, ptr::null_mut()), 7);
        assert_eq!(total(&Batch { rows: y.as_ptr(), count: 2, next: None }, Some(&mut sum)), Status::Ok);
        assert_eq!(sum, 6.0);
        let batch = bound::Batch { rows: y.as_ptr(), count: 1, ..Default::default() };
        assert_eq!((bound::total(&batch, &mut sum), sum), (bound::Status::Ok, 3.0));
        assert_eq!(bound::swap(bound::Pair { x: 1.0, y: 2.0 }).x, 2.0);
        bound::copy(ptr::null(), ptr::null());
        assert!(bound::LANES == 8u32 && bound::Unused::default().label.is_null());
        println!("all calls were right");
        let _guard = Announces;
        bound::fails();
    }
}
