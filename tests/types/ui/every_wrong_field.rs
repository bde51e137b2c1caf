#[derive(DeviceType)]
#[repr(C)]
struct Vec2 { x: i32, y: u32 }

#[derive(DeviceType)]
#[repr(C)]
struct Params { gravity: Vec2, steps: f32, flag: i8 }

#[cuda_kernel]
unsafe fn step(p: Params, #[unchecked] bodies: u64);
//                ^^^^^^ `p.gravity.x` is i32 in Rust but f32 in C++
//                     + `p.gravity.y` is u32 in Rust but f32 in C++
//                     + `p.steps` is f32 in Rust but i32 in kernel `step`

// The first field moves the others, which are still compared by name.
#[derive(DeviceType)]
#[repr(C)]
struct Shifted { gravity: f32, steps: i32, flag: bool }

#[cuda_kernel(name = "step")]
unsafe fn shifted(p: Shifted, #[unchecked] bodies: u64);
//                   ^^^^^^^ `p.gravity` is f32 in Rust but Vec2 in C++
//                         + `p.flag` is bool in Rust but char in kernel `step`
