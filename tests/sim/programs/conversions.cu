// Each function of NVIDIA's headers is one instruction in a kernel, and NVIDIA's own C++ on the host.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "check.cuh"

using Bits = unsigned long long;

// Every NaN counts as one, since the host's have other bits.
template <class T> __host__ __device__ Bits result(T value) {
    if constexpr (std::is_integral_v<T>) return value;
    else if constexpr (sizeof(T) == 8) return value != value ? 1 : bits<Bits>(value);
    else return (float)value != (float)value ? 1 : bits<Bits>(value);
}

// Floats at, just below, just above and halfway between the values of the 16-bit types.
__host__ __device__ float near_a_half(size_t i) {
    const unsigned ends[] = {0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff};
    return bits<float>(unsigned(i / 10 << 16 | ends[i % 10]));
}

#define SAME(count, input, call)                                          \
    {                                                                     \
        auto f = [] __host__ __device__(size_t i) -> Bits {               \
            [[maybe_unused]] auto x = input;                              \
            [[maybe_unused]] auto y = bits<decltype(x)>(scrambled(i));    \
            return result(call);                                          \
        };                                                                \
        agree(#call, count, f, f);                                        \
    }
#define ALL_OF(type, call) SAME(1 << 8 * sizeof(type), bits<type>(i), call)
#define FLOATS(call) SAME(10 << 16, near_a_half(i), call)
#define SAMPLE(type, call) SAME(1 << 16, bits<type>(scrambled(~i)), call)

template <class T> __host__ __device__ T number(T x) { return (float)x != (float)x ? T(0.f) : x; }

int main() {
    ALL_OF(__half, __half2float(x))
    ALL_OF(__nv_bfloat16, __bfloat162float(x))
    FLOATS(__float2half_rn(x)) FLOATS(__float2half_rz(x)) FLOATS(__float2half_rd(x)) FLOATS(__float2half_ru(x))
    FLOATS(__float2bfloat16_rn(x)) FLOATS(__float2bfloat16_rz(x)) FLOATS(__float2bfloat16_rd(x)) FLOATS(__float2bfloat16_ru(x))
    FLOATS(__floats2half2_rn(x, y).x) FLOATS(__floats2half2_rn(y, x).y) FLOATS(__floats2bfloat162_rn(y, x).y)
    SAME(10 << 16, (double)near_a_half(i) * (1 + 0x1p-40), __double2half(x))
    SAME(10 << 16, (double)near_a_half(i) * (1 - 0x1p-40), __double2bfloat16(x))

    ALL_OF(short, __short2half_rn(x)) ALL_OF(unsigned short, __ushort2half_rn(x))
    ALL_OF(short, __short2half_rz(x)) ALL_OF(short, __short2half_rd(x)) ALL_OF(unsigned short, __ushort2half_ru(x))
    ALL_OF(short, __short2bfloat16_rn(x)) ALL_OF(unsigned short, __ushort2bfloat16_rn(x))
    SAMPLE(int, __int2half_rn(x)) SAMPLE(int, __int2half_rd(x)) SAMPLE(unsigned, __uint2half_rz(x))
    SAMPLE(long long, __ll2half_rn(x)) SAMPLE(int, __int2bfloat16_rn(x)) SAMPLE(Bits, __ull2bfloat16_rn(x))
    ALL_OF(__half, __half2char_rz(x)) ALL_OF(__half, __half2uchar_rz(x))
    ALL_OF(__half, __half2short_rz(x)) ALL_OF(__half, __half2ushort_rz(x))
    ALL_OF(__half, __half2int_rz(x)) ALL_OF(__half, __half2uint_rz(x))
    ALL_OF(__half, __half2ll_rz(x)) ALL_OF(__half, __half2ull_rz(x))
    ALL_OF(__nv_bfloat16, __bfloat162short_rz(x)) ALL_OF(__nv_bfloat16, __bfloat162uint_rz(x))
    ALL_OF(__nv_bfloat16, __bfloat162ll_rz(x)) ALL_OF(__nv_bfloat16, __bfloat162ull_rz(x))

    ALL_OF(unsigned char, (__half)__nv_cvt_fp8_to_halfraw(x, __NV_E4M3))
    ALL_OF(unsigned char, (__half)__nv_cvt_fp8_to_halfraw(x, __NV_E5M2))
    ALL_OF(unsigned short, ((__half2)__nv_cvt_fp8x2_to_halfraw2(x, __NV_E4M3)).y)
    FLOATS(__nv_cvt_float_to_fp8(number(x), __NV_SATFINITE, __NV_E4M3))
    FLOATS(__nv_cvt_float_to_fp8(number(x), __NV_SATFINITE, __NV_E5M2))
    FLOATS(__nv_cvt_float2_to_fp8x2({number(x), number(y)}, __NV_SATFINITE, __NV_E4M3))
    ALL_OF(__half, __nv_cvt_halfraw_to_fp8(number(x), __NV_SATFINITE, __NV_E4M3))
    ALL_OF(__half, __nv_cvt_halfraw_to_fp8(number(x), __NV_SATFINITE, __NV_E5M2))

    ALL_OF(__half, __hadd(x, y)) ALL_OF(__half, __hsub(x, y)) ALL_OF(__half, __hmul(x, y))
    ALL_OF(__half, __hadd_sat(x, y)) ALL_OF(__half, __hneg(x)) ALL_OF(__half, __habs(x))
    ALL_OF(__half, __hmax(x, y)) ALL_OF(__half, __hmin_nan(x, y))
    ALL_OF(__half, __hlt(x, y)) ALL_OF(__half, __hgeu(x, y)) ALL_OF(__half, __hne(x, y))
    ALL_OF(__half, __hmul2({y, x}, {x, y}).y) ALL_OF(__half, __hle2({y, x}, {x, y}).y) ALL_OF(__half, __hgt2_mask({y, x}, {x, y}))
    ALL_OF(__nv_bfloat16, __hadd(x, y)) ALL_OF(__nv_bfloat16, __hmul(x, y)) ALL_OF(__nv_bfloat16, __hmin(x, y))
    ALL_OF(__nv_bfloat16, __hsub2({y, x}, {x, y}).y) ALL_OF(__nv_bfloat16, __hle(x, y))
    puts("all right");
}
