#[cuda_kernel(module = "maths")]
//                     ^^^^^^^ build.rs makes no module `maths`; it makes `ui`, `other`
unsafe fn shared_name();
