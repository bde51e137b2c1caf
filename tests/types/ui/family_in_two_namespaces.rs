#[cuda_kernel(name = "op<{T}>")]
//                   ^^^^^^^^^ `op<{T}>` names kernels in several namespaces
//                           + `name = "exact::op<{T}>"` for __global__ void exact::op<float>()
//                           + `name = "fast::op<{T}>"` for __global__ void fast::op<double>()
unsafe fn op<T>();
