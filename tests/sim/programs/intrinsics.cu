// Directed rounding against the CPU's own modes, libdevice against its documented errors, and the
// integer intrinsics against their definitions in the CUDA Math API.

#include <cfenv>

#include "check.cuh"

using Bits = unsigned long long;

template <class T> __host__ __device__ Bits result(T value) { return value != value ? 1 : bits<Bits>(value); }

// Every second pair of operands is close in size, so that sums cancel.
#define OPERANDS(T)                                                              \
    [[maybe_unused]] T x = bits<T>(scrambled(3 * i)), z = bits<T>(scrambled(3 * i + 2)); \
    [[maybe_unused]] T y = bits<T>(i % 2 ? scrambled(3 * i + 1) : scrambled(3 * i) ^ scrambled(i) >> 44 ^ i / 2 << (8 * sizeof(T) - 1));

#define SAME(T, on_device, on_host)                                              \
    agree(#on_device, 1 << 14, [] __device__(size_t i) { OPERANDS(T) return result(on_device); }, \
          [](size_t i) { OPERANDS(T) return result(on_host); });

#define IN_MODE(mode, T, on_device, on_host) fesetround(mode); SAME(T, on_device, on_host) fesetround(FE_TONEAREST);
#define IN_ALL_MODES(T, name, arguments, on_host)          \
    IN_MODE(FE_TONEAREST, T, name##_rn arguments, on_host) \
    IN_MODE(FE_TOWARDZERO, T, name##_rz arguments, on_host) \
    IN_MODE(FE_DOWNWARD, T, name##_rd arguments, on_host)  \
    IN_MODE(FE_UPWARD, T, name##_ru arguments, on_host)

#define WITHIN(ulps, T, function, low, high)                                                       \
    {                                                                                              \
        T *in = managed<T>(4096), *out = managed<T>(4096);                                         \
        for (int i = 0; i < 4096; i++) in[i] = low + (high - low) * (i / 4096.0);                  \
        agree("", 4096, [=] __device__(size_t i) { return out[i] = function(in[i]), 0; }, [](size_t) { return 0; }); \
        for (int i = 0; i < 4096; i++) {                                                           \
            long double exact = std::function((long double)in[i]);                                 \
            T size = std::abs((T)exact);                                                           \
            CHECK(std::abs(out[i] - exact) <= (ulps + 0.5) * (std::nextafter(size, (T)INFINITY) - size)); \
        }                                                                                          \
    }

template <class F> unsigned by_part(unsigned x, unsigned y, int width, F f) {
    unsigned all = 0, mask = (1 << width) - 1;
    for (int at = 0; at < 32; at += width) all |= (f(x >> at & mask, y >> at & mask) & mask) << at;
    return all;
}

unsigned bytes_of(Bits both, unsigned selector) {
    unsigned all = 0;
    for (int i = 0; i < 4; i++) all |= (both >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return all;
}

template <class Byte> int dot(unsigned x, unsigned y, unsigned sum) {
    for (int at = 0; at < 32; at += 8) sum += (Byte)(x >> at) * (Byte)(y >> at);
    return sum;
}

Bits reversed(Bits x) {
    Bits all = 0;
    for (int i = 0; i < 64; i++) all |= (x >> i & 1) << (63 - i);
    return all;
}

__device__ unsigned __int128 wide(Bits high, Bits low) { return (unsigned __int128)high << 64 | low; }

int main() {
    IN_ALL_MODES(float, __fadd, (x, y), x + y)
    IN_ALL_MODES(float, __fsub, (x, y), x - y)
    IN_ALL_MODES(float, __fmul, (x, y), x * y)
    IN_ALL_MODES(float, __fdiv, (x, y), x / y)
    IN_ALL_MODES(float, __fmaf, (x, y, z), fmaf(x, y, z))
    IN_ALL_MODES(float, __fsqrt, (x), sqrtf(x))
    IN_ALL_MODES(float, __frcp, (x), 1 / x)
    IN_ALL_MODES(double, __dadd, (x, y), x + y)
    IN_ALL_MODES(double, __dmul, (x, y), x * y)
    IN_ALL_MODES(double, __ddiv, (x, y), x / y)
    IN_ALL_MODES(double, __fma, (x, y, z), fma(x, y, z))
    IN_ALL_MODES(double, __dsqrt, (x), sqrt(x))
    IN_ALL_MODES(double, __double2float, (x), (float)x)
    IN_ALL_MODES(int, __int2float, (x), (float)x)
    IN_ALL_MODES(long long, __ll2float, (x), (float)x)
    IN_ALL_MODES(long long, __ll2double, (x), (double)x)
    IN_ALL_MODES(Bits, __ull2double, (x), (double)(long double)x)
    IN_ALL_MODES(float, __float2int, (x), x != x ? 0 : (int)std::clamp<double>(rintf(x), INT32_MIN, INT32_MAX))

    WITHIN(2, float, sin, -1e6, 1e6) WITHIN(2, float, exp, -80.0, 80.0) WITHIN(1, float, log, 1e-3, 1e3)
    WITHIN(2, float, tanh, -5.0, 5.0) WITHIN(2, float, erf, -3.0, 3.0) WITHIN(1, float, cbrt, -9.0, 9.0)
    WITHIN(2, double, cos, -1e12, 1e12) WITHIN(1, double, exp, -700.0, 700.0) WITHIN(1, double, log, 1e-3, 1e3)
    WITHIN(2, double, atan, -9.0, 9.0) WITHIN(2, double, asin, -1.0, 1.0)

    SAME(unsigned, __byte_perm(x, y, z), bytes_of((Bits)y << 32 | x, z))
    SAME(unsigned, __funnelshift_l(x, y, z), unsigned(((Bits)y << 32 | x) << z % 32 >> 32))
    SAME(unsigned, __funnelshift_rc(x, y, z % 40), unsigned(((Bits)y << 32 | x) >> std::min(z % 40, 32u)))
    SAME(unsigned, __umul24(x, y), (x & 0xffffff) * (y & 0xffffff))
    SAME(int, __mulhi(x, y), int((long long)x * y >> 32))
    SAME(Bits, __umul64hi(x, y), Bits((unsigned __int128)x * y >> 64))
    SAME(Bits, Bits((wide(x, y) * wide(z, x) - wide(y, z)) >> 64), x * x + y * z + Bits((unsigned __int128)y * x >> 64) - y - (y * x < z))
    SAME(unsigned, __usad(x, y, z), std::max(x, y) - std::min(x, y) + z)
    SAME(Bits, __brevll(x), reversed(x))
    SAME(Bits, __clzll(x), x ? __builtin_clzll(x) : 64)
    SAME(Bits, __popcll(x), __builtin_popcountll(x))
    SAME(int, __ffs(x), __builtin_ffs(x))
    SAME(int, __dp4a(x, y, z), dot<signed char>(x, y, z))
    SAME(unsigned, __dp4a(x, y, z), (unsigned)dot<unsigned char>(x, y, z))
    SAME(unsigned, __vabsdiffu4(x, y), by_part(x, y, 8, [](int a, int b) { return abs(a - b); }))
    SAME(unsigned, __vsubss4(x, y), by_part(x, y, 8, [](signed char a, signed char b) { return std::clamp(a - b, -128, 127); }))
    SAME(unsigned, __vcmpltu4(x, y), by_part(x, y, 8, [](int a, int b) { return -(a < b); }))
    SAME(unsigned, __vmaxs2(x, y), by_part(x, y, 16, [](short a, short b) { return std::max(a, b); }))
    SAME(unsigned, __vavgu2(x, y), by_part(x, y, 16, [](int a, int b) { return (a + b + 1) / 2; }))
    SAME(float, __saturatef(x), x > 0 ? std::min(x, 1.f) : 0.f)
    SAME(float, copysignf(x, y), std::copysign(x, y))
    puts("all right");
}
