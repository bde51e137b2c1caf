#[derive(DeviceType)]
#[repr(i32)]
enum Swapped { Exact, Fast }

#[derive(DeviceType)]
#[repr(i32)]
enum Longer { Fast, Exact, Lazy }

#[derive(DeviceType)]
#[repr(u8)]
enum Small { Fast, Exact }

#[cuda_kernel(name = "choose")]
unsafe fn swapped(mode: Swapped);
//                      ^^^^^^^ `mode` has `Exact` = 0 in Rust but 1 in C++
//                            + `mode` has `Fast` = 1 in Rust but 0 in kernel `choose`

#[cuda_kernel(name = "choose")]
unsafe fn longer(mode: Longer);
//                     ^^^^^^ `mode` has `Lazy` = 2 in Rust but no such value

#[cuda_kernel(name = "choose")]
unsafe fn small(mode: Small);
//                    ^^^^^ `mode` is 1 byte in Rust but 4 bytes

#[derive(DeviceType)]
#[repr(C)]
union Word { i: u32, f: f32 }

#[cuda_kernel]
unsafe fn word(w: Word);
//                ^^^^ `w.i` is u32 in Rust but i32
