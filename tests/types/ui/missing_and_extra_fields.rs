#[derive(DeviceType)]
#[repr(C)]
struct Params { gravity: vector::float3, steps: i32, flag: i8 }

#[derive(DeviceType)]
#[repr(C)]
struct Body { mass: f32 }

#[cuda_kernel]
unsafe fn step(
    p: Params,
//     ^^^^^^ `p.gravity.z` is a field in Rust but not in kernel `step`
    bodies: &mut [Body],
//          ^^^^^^^^^^^ `bodies[_].trail` is missing in Rust but a pointer to Vec2
);

#[derive(DeviceType)]
#[repr(C)]
struct Vec2 { x: f32, y: f32 }

#[derive(DeviceType)]
#[repr(C)]
struct NoSteps { gravity: Vec2, flag: i8 }

#[cuda_kernel(name = "step")]
unsafe fn middle(p: NoSteps, #[unchecked] bodies: u64);
//                  ^^^^^^^ `p.steps` is missing in Rust but i32
