#[repr(C)]
struct F(u32);

#[repr(C)]
struct Bytes([u8; 4]);

#[cuda_extern(types = [FpExt = F])]
//                             ^ `FpExt` is 4 bytes in Rust but 16 bytes in the C++ type `FpExt`
unsafe extern "C" {
    fn last(x: *const F, #[unchecked] scale: u32) -> u32;
}

#[cuda_extern(types = [Fp = Bytes])]
//                          ^^^^^ `Fp` is aligned to 1 byte in Rust but to 4
unsafe extern "C" {
    fn ordinary(a: i32, b: i32) -> i32;
}

#[cuda_extern(types = [Fp = F])]
unsafe extern "C" {
    #[link_name = "last"]
    fn unlisted(x: *const F, scale: F) -> u32;
//                 ^^^^^^^^ `x[_]` is F, which has no description, in Rust but FpExt
//                        + `types = [Cpp = Rust]`
    fn in_assembly();
//     ^^^^^^^^^^^ no compiler told the types of `in_assembly`
//               + `#[unchecked]`
}

#[cuda_extern(types = [Fq = F])]
//                     ^^ no host function of `calls` uses a type `Fq`
unsafe extern "C" {}
