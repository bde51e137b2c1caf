#[derive(DeviceType)]
#[repr(C)]
struct Vec2 { y: f32, x: f32 }

#[derive(DeviceType)]
#[repr(C)]
struct Params { gravity: Vec2, steps: i32, flag: u8 }

#[cuda_kernel]
unsafe fn step(p: Params, bodies: DeviceAddr<std::ffi::c_void>);
//                ^^^^^^ `p.gravity.y` is at offset 0 in Rust but at 4 in C++
//                     + `p.gravity.x` is at offset 4 in Rust but at 0 in kernel `step` (ui.cu:7)
