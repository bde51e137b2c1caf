use std::ffi::{c_int, c_void};

#[derive(ExternType)]
#[repr(C)]
struct Batch { rows: *const f64, count: i32, next: *mut Batch }

#[repr(C)]
struct Plain { x: f32, y: f32 }

#[derive(ExternType)]
#[repr(C)]
enum OnlyOk { Ok }

#[cuda_extern]
unsafe extern "C" {
    fn scale(
        y: *mut f32,
        a: f64,
//         ^^^ `a` is f64 in Rust but f32 in function `scale` (ops.cpp:10)
        n: usize,
//         ^^^^^ `n` is usize in Rust but u32 in function `scale` (ops.cpp:10)
//             + int scale(float* y, float a, uint32_t n, CUstream_st* stream)
        stream: i64,
//              ^^^ `stream` is i64 in Rust but a pointer to void
    ) -> c_int;
    fn tables(blocks: *const c_int, values: *const c_void, streams: *mut c_void);
//                    ^^^^^^^^^^^^ `blocks[_]` is i32 in Rust but u32
    fn total(batch: *const Batch, sum: *mut f64)
//                  ^^^^^^^^^^^^ `batch[_].rows[_]` is f64 in Rust but f32 in C++
//                             + `batch[_].count` is i32 in Rust but u32
        -> OnlyOk;
//         ^^^^^^ `total()` has no variant for 1 in Rust but `Failed`
    fn swap(p: Plain) -> vector::float2;
//             ^^^^^ `p` is Plain, which has no description, in Rust but Pair
//                 + `#[derive(ExternType)]`
    fn attempt(data: *mut u8, quick: bool, size: i64);
//     ^^^^^^^ `attempt()` is () in Rust but Outcome
}

#[cuda_extern(abi)]
unsafe extern "C" {
    #[link_name = "scale"]
    fn old_scale(
        y: u32,
//         ^^^ `y` is 4 bytes in Rust but 8 bytes
        a: i32,
//         ^^^ `a` is i32 in a general register in Rust but f32 in a floating-point register
        n: i32,
        stream: f64,
//              ^^^ in a floating-point register in Rust but a pointer to void in a general register
    ) -> c_int;
    #[link_name = "swap"]
    fn old_swap(p: u64)
//                 ^^^ `p` is u64 in a general register in Rust but Pair in a floating-point register
        -> i64;
//         ^^^ `old_swap()` is i64 in a general register
    fn fails() -> u8;
//                ^^ `fails()` is u8 in Rust but void
}

#[derive(ExternType)]
#[repr(C)]
struct Generic<T>(T);
//            ^^^ an `ExternType` cannot be generic

#[repr(C)]
struct Level(f32);

#[derive(ExternType)]
#[repr(C)]
struct Wire { length: u32 }

#[cuda_extern]
unsafe extern "C" {
    fn report(status: Level);
//                    ^^^^^ `status` is Level, which has no description, in Rust but Status
//                        + `types = [Cpp = Rust]`
    fn wire_length(wire: *mut Wire) -> u32;
//                       ^^^^^^^^^ is u32 in Rust but [u8; 4]
}
