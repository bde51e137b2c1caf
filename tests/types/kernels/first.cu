__device__ int helper(int);

namespace local {
static __global__ void calls_across(int* out) { *out = helper(*out); }
}
void* used_in_first = (void*)local::calls_across;

static __constant__ float weights[4];
__global__ void weigh_first(float* out) { *out = weights[0]; }
