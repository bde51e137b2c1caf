// An incremental library, which registers a fatbin for each of these kernels.

#include "bulk.cuh"

__constant__ unsigned increment;

template <unsigned FACTOR> __global__ void multiply(unsigned* values) {
    bulk();
    values[threadIdx.x] *= FACTOR;
}

static __global__ void increase(unsigned* values) {
    bulk();
    values[threadIdx.x] += increment;
}

extern "C" int across_shards(unsigned* values, unsigned n, unsigned by, cudaStream_t stream) {
    cudaError_t status = cudaMemcpyToSymbol(increment, &by, sizeof by);
    if (status) return status;
    multiply<3><<<1, n, 0, stream>>>(values);
    increase<<<1, n, 0, stream>>>(values);
    multiply<5><<<1, n, 0, stream>>>(values);
    return cudaGetLastError();
}
