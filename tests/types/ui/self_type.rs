#[derive(DeviceType)]
#[repr(transparent)]
struct Count(u32);

impl Count {
    #[cuda_kernel(name = "fill<int>")]
    unsafe fn fill(out: &mut [Self]);
//                      ^^^^^^^^^^^ `out[_]` is u32 in Rust but i32
}
