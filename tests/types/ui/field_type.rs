#[derive(DeviceType)]
#[repr(C)]
struct Vec2 { x: f32, y: u32 }

#[derive(DeviceType)]
#[repr(C)]
struct Params { gravity: Vec2, steps: i32, flag: i8 }

#[derive(DeviceType)]
#[repr(C)]
struct Body { mass: f32, trail: DeviceAddr<Vec2> }

#[cuda_kernel]
unsafe fn step(
    p: Params,
//     ^^^^^^ `p.gravity.y` is u32 in Rust but f32 in kernel `step` (ui.cu:7)
    bodies: &mut [Body],
//          ^^^^^^^^^^^ `bodies[_].trail[_].y` is u32 in Rust but f32
);
