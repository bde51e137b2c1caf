bind!("ui", only = ["saxp?", "gemm_*"]);
//                           ^^^^^^^^ module `ui` has no kernel `gemm_*`

bind!("ui", only = ["saxpy"], read_only = ["y", "n"]);
//                                              ^^^ nothing that is bound has a pointer parameter called `n`

bind!("ui", only = ["saxpy"], types = [Vec3 = f32]);
//                                     ^^^^ nothing in `ui` uses a struct, union or enum `Vec3`

bind!("ui", without = ["saxpy"]);
//          ^^^^^^^ followed by any of `only =

#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
pub struct Point { x: f32, y: i32 }

bind!("ui", only = ["copy"], types = [Vec2 = Point]);
//                                           ^^^^^ `Vec2.y` is i32 in Rust but f32 in the C++ type `Vec2`
