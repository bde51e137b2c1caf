#[cuda_kernel]
unsafe fn sample(
    from: SurfaceObject,
//        ^^^^^^^^^^^^^ `from` is SurfaceObject in Rust but cudaTextureObject_t in kernel `sample`
    to: TextureObject,
//      ^^^^^^^^^^^^^ `to` is TextureObject in Rust but cudaSurfaceObject_t
);

#[cuda_kernel(name = "sample")]
unsafe fn right(from: TextureObject, to: SurfaceObject);

#[cuda_kernel(name = "sample")]
unsafe fn raw(from: u64, to: u64);
