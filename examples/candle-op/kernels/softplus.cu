extern "C" __global__ void softplus_f32(size_t n, const float* x, float* y) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = log1pf(expf(x[i]));
}
