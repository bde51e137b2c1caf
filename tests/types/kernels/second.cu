static __device__ int offset;

__device__ int helper(int x) { return x + offset++; }

extern "C" __global__ void twice(float) {}
