static __device__ int offset;

__device__ int helper(int x) { return x + offset++; }

extern "C" __global__ void twice(float) {}

static __constant__ float weights[4];
__global__ void weigh_second(float* out) { *out = weights[0]; }
