#[derive(ExternType)]
#[repr(C)]
struct Flags { a: f32, b: f32, on: u32 }

#[derive(ExternType)]
#[repr(C)]
struct Padded { a: f32, _pad: u32, b: f64 }

#[derive(ExternType)]
#[repr(C)]
struct OneByte { _unused: u8 }

#[derive(ExternType)]
#[repr(C)]
struct Owner { bits: u32 }

#[derive(ExternType)]
#[repr(C)]
struct Short { low: u16, high: [u32; 0] }

#[repr(C)]
struct Foreign(f32, f64);

#[cuda_extern]
unsafe extern "C" {
    fn after_empty(tag: OneByte, n: i32) -> i32;
//                      ^^^^^^^ `tag` is OneByte in a general register in Rust but Empty in no register
//                            + an empty C++ struct has no bytes
    fn flags(f: [u32; 3]) -> Flags;
//              ^^^^^^^^ in two general registers in Rust but Flags in a floating-point and a general register
    fn after_long_double(x: u128, n: i32) -> i32;
//                          ^^^^ which Rust cannot pass by value
//                             + int after_long_double(long double x, int n)
    fn move_only(m: *mut bound::MoveOnly) -> i32;
//                  ^^^^^^^^^^^^^^^^^^^^ `m` is a pointer to MoveOnly in Rust but MoveOnly
    fn owner() -> Owner;
//                ^^^^^ which has a destructor or a copy constructor
//                    + `#[unchecked]` on the function
    fn mixed(m: Padded) -> f64;
//              ^^^^^^ in a general and a floating-point register in Rust but Mixed in two floating-point registers
//                   + with no field for padding
    fn either(e: f32) -> i32;
//               ^^^ `e` is f32 in a floating-point register in Rust but Either in a general register
    fn call_back(back: f64) -> i32;
//                     ^^^ `back` is f64 in a floating-point register
    fn aliased(a: f64, b: i32) -> i32;
//                ^^^ `a` is f64 in Rust but f32
//                  + the same goes for `a` of `chosen`
    fn chosen(a: f64, b: i32) -> i32;
    #[link_name = "_Z7mangled5Mixeds"]
    fn mangled(m: bound::Mixed, n: i64) -> i32;
//                                 ^^^ `n` is i64 in Rust but i16
    fn windows(a: i32, s: bound::Spaced) -> i32;
//     ^^^^^^^ another calling convention than function `windows`
//           + `extern "win64"`
}

#[cuda_extern]
unsafe extern "win64" {
    fn ordinary(a: i32, b: i32) -> i32;
//     ^^^^^^^^ another calling convention than function `ordinary`
//            + `extern "C"`
}

unsafe extern "win64" {
    #[cuda_extern]
    #[link_name = "ordinary"]
    fn alone(a: i32, b: i32) -> i32;
//     ^^^^^ another calling convention
}

#[cuda_extern(abi)]
unsafe extern "C" {
    #[link_name = "owner"]
    fn loose_owner() -> u32;
//                      ^^^ which has a destructor or a copy constructor
    #[link_name = "mixed"]
    fn loose_mixed(m: Foreign) -> f64;
//                    ^^^^^^^ which has no description
//                          + `types = [Cpp = Rust]`
    #[link_name = "either"]
    fn loose_either(e: Short) -> i32;
//                     ^^^^^ with padding at offset 2 in Rust but Either with data there
    fn last(x: *const u32, scale: u32) -> u32;
//             ^^^^^^^^^^ `x[_]` is u32 of 4 bytes in Rust but FpExt of 16 bytes
    fn tagged(t: [u8; 17], h: bound::Header) -> f32;
    fn far(w: [u64; 4]);
//            ^^^^^^^^ whose alignment gives it another register or place in memory
    fn area(a: *const u8, b: *const bound::Extent) -> i32;
//             ^^^^^^^^^ `a` is a pointer to u8 in Rust but Extent
//                     + one side passes the value and the other its address
    #[link_name = "area"]
    fn area_of_values(a: bound::Extent, b: bound::Extent) -> i32;
//                                         ^^^^^^^^^^^^^ `b` is Extent in Rust but a pointer to Extent
    fn unbox(a: *const bound::Boxed, b: *const i32) -> i32;
//              ^^^^^^^^^^^^^^^^^^^ `a` is a pointer to Boxed in Rust but Boxed
}

mod bound {
    cuda_embed_types::bind!("calls");
}
