#[derive(DeviceType)]
#[repr(i32)]
enum OnlyFast { Fast }

#[derive(DeviceType)]
#[repr(i32)]
enum Mode { Fast, Exact }

#[cuda_kernel]
unsafe fn modes(
    chosen: &mut [OnlyFast],
//          ^^^^^^^^^^^^^^^ `chosen[_]` has no variant for 1 in Rust but `Exact` in kernel `modes`
//                        + add the variant, or use an integer
    known: &mut [OnlyFast],
    numbers: &mut [Mode],
//           ^^^^^^^^^^^ `numbers[_]` is Mode, which has only some values, in Rust but a writable i32
    flags: &mut [bool],
//         ^^^^^^^^^^^ but a writable Flag
);

// Nothing here lets the kernel write a value that Rust lacks.
#[cuda_kernel(name = "modes")]
unsafe fn sound(chosen: &mut [Mode], known: &[OnlyFast], #[read_only] numbers: &[Mode], flags: &mut [u8]);

#[derive(DeviceType)]
#[repr(u8, align(4))]
enum Padded { A }
//   ^^^^^^ C++ would read the padding
