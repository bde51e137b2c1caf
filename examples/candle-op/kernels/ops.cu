// Seven kernels with the parameters of candle's kernels of the same names. To stay short they take
// only contiguous tensors, and so never read `info`, which holds the dimensions and strides.
#include <stdint.h>

#define FOR_EACH(i, count) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)

extern "C" {

__global__ void affine_f32(size_t n, size_t rank, const size_t* info, const float* x, float* out,
                           float mul, float add) {
    FOR_EACH(i, n) out[i] = x[i] * mul + add;
}

__global__ void uelu_f32(size_t n, size_t rank, const size_t* info, float alpha, const float* x,
                         float* out) {
    FOR_EACH(i, n) out[i] = x[i] > 0 ? x[i] : alpha * expm1f(x[i]);
}

__global__ void badd_f32(size_t n, size_t rank, const size_t* info, const float* lhs,
                         const float* rhs, float* out) {
    FOR_EACH(i, n) out[i] = lhs[i] + rhs[i];
}

__global__ void cast_f32_f64(size_t n, size_t rank, const size_t* info, const float* x,
                             double* out) {
    FOR_EACH(i, n) out[i] = x[i];
}

__global__ void fast_sum_f32(size_t n, size_t per_sum, size_t rank, const size_t* info,
                             const float* x, float* out) {
    FOR_EACH(i, n / per_sum) {
        out[i] = 0;
        for (size_t j = 0; j < per_sum; j++) out[i] += x[i * per_sum + j];
    }
}

__global__ void where_u32_f32(size_t n, size_t rank, const size_t* info, const uint32_t* ids,
                              const float* yes, const float* no, float* out) {
    FOR_EACH(i, n) out[i] = ids[i] ? yes[i] : no[i];
}

__global__ void is_u32_f32(size_t n, size_t rank, const size_t* info, const uint32_t* ids,
                           const float* x, float* out, size_t left, size_t x_len, size_t ids_len,
                           size_t right) {
    FOR_EACH(i, n) {
        size_t row = i / (ids_len * right), id = ids[i / right % ids_len];
        out[i] = x[(row * x_len + id) * right + i % right];
    }
}

}
