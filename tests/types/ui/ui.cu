extern "C" __global__ void saxpy(unsigned n, float a, const float* x, float* y) {}
extern "C" __global__ void copy(int rows, int cols, const float* src, const float* mask) {}
struct Vec2 { float x, y; };
struct Params { Vec2 gravity; int steps; char flag; };
struct Body { float mass; Vec2* trail; };
struct alignas(16) Quad { float v[4]; };
__global__ void step(Params p, Body* bodies) { bodies->trail->x = 0; }
__global__ void quad(Quad q) {}
__global__ void vectors(const float4* v, float* out) { *out = v->x; }
enum class Mode { Fast, Exact };
__global__ void choose(Mode mode) {}
union Word { int i; float f; };
__global__ void word(Word w) {}
__global__ void scale(float* y) {}
__global__ void scale(double* y) {}
template <class T> __global__ void fill(T* out) {}
template __global__ void fill<int>(int*);
extern "C" __global__ void shared_name() {}
__constant__ float COEFFS[16];
__device__ bool READY;
union Flag { bool on; unsigned char level; };
__global__ void modes(Mode* chosen, const Mode* known, int* numbers, Flag* flags) { flags->level = 2; }
__global__ void blit(float* d_Dst, float* d_Src) {}
extern "C" __global__ void clear_f32(float* out) {}
struct __attribute__((packed, aligned(4))) Tight { char tag; int value; };
__global__ void tight(Tight t) {}
__global__ void sample(cudaTextureObject_t from, cudaSurfaceObject_t to) {}
namespace fast { template <class T> __global__ void op() {} template __global__ void op<double>(); }
namespace exact { template <class T> __global__ void op() {} template __global__ void op<float>(); }
template <class T, int N = 3> __global__ void pad() {}
template __global__ void pad<float, 8>();
template <int N> __global__ void sized() {}
template __global__ void sized<257>();
