#[cuda_kernel(name = "fill<{T}>")]
unsafe fn fill<T>(out: &mut [T]);

fn call(stream: &cudarc::driver::CudaStream, out: &mut DeviceAddr<f64>) {
    let _ = unsafe { fill::<f64>(stream, Launch::new(1, 1), out) };
//                          ^^^ no kernel `fill<f64>` was compiled
//                            + add `.instantiate("fill<f64>")` to its module in build.rs
}

#[cuda_kernel(name = "fill<{T}>")]
unsafe fn wrong_element<T>(out: &mut [f32]);
//                              ^^^^^^^^^^ `out[_]` is f32 in Rust but i32 in kernel `fill<int>`

#[cuda_kernel(name = "fill<{T}>")]
unsafe fn wrong_count<T>(out: &mut [T], n: u32);
//                      ^^^^^^^^^^^^^^^^^^^^^^^ 2 parameters in Rust but 1 in kernel `fill<int>`

#[cuda_kernel(name = "saxpy_{T}")]
//                   ^^^^^^^^^^^ no compiled kernel fits `saxpy_{T}`
unsafe fn no_members<T>(x: T);

#[cuda_kernel(name = "fill<{U}>")]
//                   ^^^^^^^^^^^ must hold one of the function's generic parameters
unsafe fn unknown_hole<T>(out: &mut [T]);

#[cuda_kernel(name = "fill<{T}>")]
//                   ^^^^^^^^^^^ the name lacks `{U}`
unsafe fn unused<T, U>(out: &mut [T]);

#[cuda_kernel(name = "shared_{T}", types = [u8 = "name"])]
//                   ^^^^^^^^^^^^ two kernels fit `shared_{T}`
//                              + choose with `module =
unsafe fn twins<T>();

#[cuda_kernel(name = "fill<int>", bound = Fills)]
//                                        ^^^^^ are for a family of kernels
unsafe fn single(out: &mut [i32]);

#[cuda_kernel(name = "clear_{T}")]
unsafe fn clear<T>(out: &mut [T]);

fn call_stamped(stream: &cudarc::driver::CudaStream, out: &mut DeviceAddr<u8>) {
    let _ = unsafe { clear::<u8>(stream, Launch::new(1, 1), out) };
//                           ^^ no kernel `clear_u8` was compiled
//                            + define it in the module's source
}

#[cuda_kernel(name = "inline_{T}")]
//                   ^^^^^^^^^^^^ an inline kernel cannot be generic
unsafe fn inline<T>(out: &mut [T]) { "" }

#[cuda_kernel(name = "sized<{N}>")]
//                   ^^^^^^^^^^^^ no compiled kernel fits `sized<{N}>`
unsafe fn too_narrow<const N: u8>();
