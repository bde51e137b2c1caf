__device__ __noinline__ float twice(float x) { return 2 * x; }
__global__ void apply(float* y) { *y = twice(*y); }
extern "C" int launch_linked(float* y) { apply<<<1, 1>>>(y); return cudaGetLastError(); }
