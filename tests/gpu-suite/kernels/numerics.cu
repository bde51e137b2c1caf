// Results whose last bits NVIDIA's documents leave open. Each kernel writes rows of 256 values, in
// the order of the names in src/numerics.rs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

#define UNARY(instruction) asm(instruction " %0, %1;" : "=f"(out[256 * row++]) : "f"(x))
#define BINARY(instruction) asm(instruction " %0, %1, %2;" : "=f"(out[256 * row++]) : "f"(x), "f"(y))

extern "C" __global__ void approximate(const float* xs, const float* ys, float* out) {
    float x = fabsf(xs[threadIdx.x]), y = ys[threadIdx.x];
    unsigned row = 0;
    out += threadIdx.x;
    UNARY("ex2.approx.f32");
    UNARY("lg2.approx.f32");
    UNARY("sin.approx.f32");
    UNARY("cos.approx.f32");
    UNARY("tanh.approx.f32");
    UNARY("rcp.approx.f32");
    UNARY("sqrt.approx.f32");
    UNARY("rsqrt.approx.f32");
    BINARY("div.approx.f32");
    BINARY("div.full.f32");
    double reciprocal;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(double(x)));
    out[256 * row++] = reciprocal;
    // ptxas may fuse the two, since neither names a rounding.
    asm("{ .reg .f32 p; mul.f32 p, %1, %2; sub.f32 %0, p, %1; }" : "=f"(out[256 * row++]) : "f"(x), "f"(y));
}

template <class Stored, class Input, class Sum, int K>
__device__ void multiply(const float* xs, const float* ys, float* out) {
    __shared__ __align__(32) Stored a[256];
    __shared__ __align__(32) Stored b[256];
    __shared__ __align__(32) Sum c[256];
    for (unsigned i = threadIdx.x; i < 256; i += 32) {
        a[i] = Stored(xs[i]);
        b[i] = Stored(ys[i]);
    }
    __syncthreads();
    wmma::fragment<wmma::matrix_a, 16, 16, K, Input, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, K, Input, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, K, Sum> sum;
    wmma::load_matrix_sync(left, a, 16);
    wmma::load_matrix_sync(right, b, 16);
    wmma::fill_fragment(sum, Sum(0.3f));
    wmma::mma_sync(sum, left, right, sum);
    wmma::store_matrix_sync(c, sum, 16, wmma::mem_row_major);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < 256; i += 32) out[i] = float(c[i]);
}

// One warp runs it.
extern "C" __global__ void tensor_sums(const float* xs, const float* ys, float* out) {
    multiply<half, half, float, 16>(xs, ys, out);
    multiply<half, half, half, 16>(xs, ys, out + 256);
#if __CUDA_ARCH__ >= 800
    multiply<__nv_bfloat16, __nv_bfloat16, float, 16>(xs, ys, out + 512);
    multiply<float, wmma::precision::tf32, float, 8>(xs, ys, out + 768);
#endif
}
