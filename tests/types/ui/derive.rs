#[derive(DeviceType)]
struct NoRepr { x: f32 }
//     ^^^^^^ `NoRepr` needs `#[repr(C)]`

#[derive(DeviceType)]
enum NoSize { A }
//   ^^^^^^ add `#[repr(i32)]`

#[derive(DeviceType)]
#[repr(u8)]
enum WithData { A(f32) }
//               ^^^^^ a variant cannot have fields

#[derive(DeviceType)]
#[repr(C)]
struct OnHost { items: Vec<f32> }
//                     ^^^^^^^^ `Vec<f32>` is not a type that a kernel can take
