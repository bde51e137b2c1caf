// Every way that a kernel gets its name.

#define AFFINE(T, NAME) \
    extern "C" __global__ void NAME(unsigned n, const T* x, T* y) { if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x]; }
AFFINE(float, affine_f32)
AFFINE(double, affine_f64)

typedef unsigned long long Count;

namespace img {
template <class T, int N = 3> __global__ void fill(T* out, T value) {
    for (int i = 0; i < N; i++) out[i] = value;
}
namespace detail {
__global__ void clear(int* out) { *out = 0; }
}
}

template <class T, unsigned N> __global__ void tile(T* out) { *out = N; }
template __global__ void tile<size_t, 8>(size_t*);

// Both instances are `tile<Element, 2>` to the debugger.
template <class T> void* use_tile() {
    using Element = T;
    return (void*)tile<Element, 2>;
}
void* tiles[] = {use_tile<float>(), use_tile<int>()};

__global__ void scale(float* y, float a) { *y *= a; }
__global__ void scale(double* y, double a) { *y *= a; }

static __global__ void hidden(int* out) { *out = 1; }
namespace {
__global__ void unnamed(int* out) { *out = 2; }
}
void* used[] = {(void*)hidden, (void*)unnamed};

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
extern "C" __global__ void hopper_only(short level) {}
#endif

extern "C" __global__ void twice(int) {}
extern "C" __global__ void match(int type, int stream, int launch, int self) {}

struct Unused {
    int x;
};
extern "C" __global__ void ignores(const __grid_constant__ Unused unused, int after) {}

enum op { add, multiply };
struct f32 {
    double wide;
};
extern "C" __global__ void apply(enum op op, f32 N, float n) {}
