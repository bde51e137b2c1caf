#[derive(DeviceType)]
#[repr(C, packed)]
struct Packed { mass: f32, trail: DeviceAddr<std::ffi::c_void> }

#[derive(DeviceType)]
#[repr(C, align(32))]
struct Large { mass: f32, trail: DeviceAddr<std::ffi::c_void> }

#[derive(DeviceType)]
#[repr(C)]
struct Quad { v: [f32; 4] }

#[cuda_kernel(name = "step")]
unsafe fn offset(#[unchecked] p: [u8; 16], bodies: &mut [Packed]);
//                                                 ^^^^^^^^^^^^^ `bodies[_].trail` is at offset 4 in Rust but at 8

#[cuda_kernel(name = "step")]
unsafe fn size(#[unchecked] p: [u8; 16], bodies: &mut [Large]);
//                                               ^^^^^^^^^^^^ `bodies[_]` is 32 bytes in Rust but 16 bytes

#[cuda_kernel]
unsafe fn quad(q: Quad);
//                ^^^^ `q` is aligned to 4 bytes in Rust but to 16 in kernel `quad`
