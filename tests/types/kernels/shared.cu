// What C++ and Rust share: families of kernels, and the types of other libraries.

#include <cuComplex.h>
#include <cuda/std/complex>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "params.h"

#define STORE(T, NAME) \
    extern "C" __global__ void NAME(double* out, T value) { *out = double(float(value)); }
STORE(float, store_f32)
STORE(unsigned char, store_u8)
STORE(__half, store_f16)
STORE(__nv_fp8_e4m3, store_f8_e4m3)

extern "C" __global__ void cast_f32_i64(const float* x, long long* y) { *y = *x; }
extern "C" __global__ void cast_i64_f32(const long long* x, float* y) { *y = *x; }

enum class Op { Add, Negate };

namespace family {
template <class T, unsigned N> __global__ void times(double* out, T value) { *out = double(value) * N; }
template __global__ void times<float, 4>(double*, float);
template __global__ void times<float, 256>(double*, float);
template __global__ void times<unsigned long, 4>(double*, unsigned long);

template <Op OP, bool TWICE> __global__ void signed_one(double* out) {
    *out = (OP == Op::Add ? 1 : -1) * (TWICE ? 2 : 1);
}
template __global__ void signed_one<Op::Add, false>(double*);
template __global__ void signed_one<Op::Negate, true>(double*);
}

__global__ void complex_numbers(double* out, cuComplex a, cuDoubleComplex b) { *out = a.y * b.x; }
__global__ void standard_complex(double* out, cuda::std::complex<float> a, float2 b) { *out = a.imag() * b.x; }

// The shapes of CUTLASS's declarations.
namespace cutlass {
struct alignas(2) half_t {
    unsigned short storage;
};
template <int M, int N, int K> struct GemmShape {};
template <class Element, class Shape> struct PredicatedTileIterator {
    struct Params {
        long long stride;
    };
};
template <class Iterator, class Epilogue> struct Gemm {
    struct Params {
        typename Iterator::Params params_A;
        half_t alpha;
    };
};
template <class Operator> __global__ void Kernel(double* out, typename Operator::Params params) {
    *out = params.params_A.stride + __half2float(__ushort_as_half(params.alpha.storage));
}
using Operator = Gemm<PredicatedTileIterator<half_t, GemmShape<128, 128, 32>>, GemmShape<16, 8, 16>>;
template __global__ void Kernel<Operator>(double*, Operator::Params);
}

__global__ void halves(double* out, const cutlass::half_t* x) { *out = x->storage; }

// `lhs` is only read, though it lacks `const`.
__global__ void weigh(double* out, Inner* lhs, Inner rhs) { *out = lhs->weight * rhs.weight; }

__constant__ const float limits[2] = {1, 2};
__global__ void limit(double* out, int index) { *out = limits[index]; }
