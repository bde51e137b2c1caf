extern "C" __global__ void square_each(size_t n, float* x) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= x[i];
}
