static __global__ void negate_each(unsigned n, int* x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = -x[i];
}

extern "C" int negate(cudaStream_t stream, unsigned n, int* x) {
    negate_each<<<(n + 255) / 256, 256, 0, stream>>>(n, x);
    return cudaGetLastError();
}
