// The stand-in driver runs none of these. Their parameters and attributes are what matters.
#include <cuda.h>

extern "C" __global__ void saxpy(unsigned n, float a, const float* x, float* y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void nothing() {}

extern "C" __global__ void scalars(bool a, double b, signed char c, size_t d, unsigned short e) {}

extern "C" __global__ void optional(const float* bias, float* out) {}

extern "C" __global__ void wide(const float* a, const float* b, const float* c, float* out,
                                unsigned m, unsigned n, unsigned k, float alpha, float beta) {}

// 8 KiB of static shared memory.
extern "C" __global__ void tiled(int i) {
    __shared__ volatile char tile[8192];
    tile[i] = tile[threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(128) narrow() {}

// The map's offset differs by target.
extern "C" __global__ void mapped(int before, const __grid_constant__ CUtensorMap map, float* out) {
    *out = reinterpret_cast<const char*>(&map)[before];
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(2) paired() {}
#endif

namespace img {
template <class T, int N> __global__ void fill(T value) {}
template __global__ void fill<float, 4>(float);
}

enum class Mode { Min, Max };
template <class T, unsigned N> __global__ void sum() {}
template __global__ void sum<float, 256>();
template __global__ void sum<unsigned long, 8>();
template <short S, bool B, Mode M, unsigned char C> __global__ void tuned() {}
template __global__ void tuned<-3, true, Mode::Max, 200>();

extern "C" __global__ void resample(cudaTextureObject_t from, cudaSurfaceObject_t to, size_t n) {}

__global__ void overloaded(int) {}
__global__ void overloaded(float) {}

__constant__ float COEFFS[4];
__device__ bool FLAG;
__managed__ int SHARED_COUNT;
__device__ unsigned char TABLE[16 << 20];
__device__ unsigned char LARGEST_ON_STACK[256 << 10];

template <class T> __global__ void scale_and_add(unsigned n, T a, const T* x, T* y) {}
template __global__ void scale_and_add<float>(unsigned, float, const float*, float*);
