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

mod own {
    pub struct DeviceAddr<T>(Box<T>);
}

// A generic node may point to a node, but only through the real `DeviceAddr`.
#[derive(DeviceType)]
//       ^^^^^^^^^^ `own::DeviceAddr<c_void>` is not a type that a kernel can take
#[repr(C)]
struct Node<T> { value: T, next: own::DeviceAddr<Self> }
