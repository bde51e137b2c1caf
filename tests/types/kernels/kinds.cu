// One kernel for each kind of type. Each folds its arguments into *out.

#include <cstdint>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "params.h"

typedef float real;

__global__ void scalars(double* out, bool a, char b, signed char c, uint16_t d, int e, size_t f,
                        long long g, real h, double i, __int128 j) {
    *out = double(a) + b + c + d + e + double(f) + double(g) + h + i + double((long long)(j >> 64));
}

__global__ void small_floats(double* out, __half h, __nv_bfloat16 b, __nv_fp8_e4m3 e4, __nv_fp8_e5m2 e5) {
    *out = double(float(h)) + float(b) + float(e4) + float(e5);
}

__global__ void vectors(double* out, char tag, float4 v, uchar3 c, double2 d, __half2 h) {
    *out = double(tag) + v.x * v.w + c.z + d.y + float(h.y);
}

enum class Mode : unsigned char { Add = 1, Negate = 200 };
enum Flags { None = 0, Twice = 2, Minus = -1 };

__global__ void enums(double* out, Mode mode, Flags flags) { *out = int(mode) * int(flags); }

struct Tag {};

__global__ void empty_struct(double* out, Tag, int after) { *out = after; }

__global__ void nested(double* out, Params p) {
    *out = p.on + p.inner.id * p.inner.weight + p.matrix[1][0];
}

struct Base {
    int count;
    float scale;
};
struct Derived : Tag, Base {
    char last;
};

__global__ void inherited(double* out, Derived d) { *out = d.count * d.scale + d.last; }

union Word {
    unsigned bits;
    float number;
};
struct Tagged {
    int is_float;
    union {
        int whole;
        float part;
    };
};

__global__ void unions(double* out, Word w, Tagged t) { *out = w.number + (t.is_float ? t.part : t.whole); }

struct alignas(32) Wide {
    char first;
    alignas(16) float second;
};
#pragma pack(push, 1)
struct Packed {
    char first;
    int second;
};
#pragma pack(pop)

__global__ void aligned(double* out, char before, Wide w, Packed p) {
    *out = before + w.first * w.second + p.second;
}

struct Bits {
    unsigned low : 4;
    unsigned high : 28;
};

__global__ void bit_fields(double* out, Bits b) { *out = b.high; }

struct Node {
    float value;
    const Node* next;
};

__global__ void linked_list(double* out, Node head) {
    *out = 0;
    for (const Node* node = &head; node; node = node->next) *out += node->value;
}

__global__ void pointers(double* out, const float* __restrict__ x, const void* raw,
                         const float* const* rows, float* lax, const float* absent, int* spare) {
    *out = x[1] + static_cast<const int*>(raw)[0] + rows[0][0] + lax[0] + (absent ? 1000 : 0);
    if (spare) *spare = 1;
}

__global__ void grid_constant(double* out, const __grid_constant__ Inner inner,
                              const __grid_constant__ CUtensorMap map) {
    *out = inner.weight + double(map.opaque[15]);
}

namespace table {
__constant__ float coeffs[4];
}
__device__ Inner state;

__global__ void globals(double* out) { *out = table::coeffs[3] * state.weight; }
