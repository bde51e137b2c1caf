extern "C" __global__ void scale(size_t n, float a, float* x) {
    size_t step = size_t(gridDim.x) * blockDim.x;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += step) x[i] *= a;
}
