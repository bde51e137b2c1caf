// Built incrementally, and again with `only`.

#include "bulk.cuh"

__constant__ unsigned stride = 1;
__device__ unsigned tally;

static __device__ __noinline__ unsigned cube(unsigned x) { return x * x * x; }

extern "C" __global__ void add_to_tally() {
    bulk();
    atomicAdd(&tally, stride);
}

extern "C" __global__ void get_tally(unsigned* out) {
    bulk();
    *out = tally;
}

extern "C" __global__ void cubes(unsigned* values) {
    bulk();
    values[threadIdx.x] = cube(values[threadIdx.x]);
}

static __global__ void negated_cubes(unsigned* values) {
    bulk();
    values[threadIdx.x] = -cube(values[threadIdx.x]);
}
void* keep = (void*)negated_cubes;
