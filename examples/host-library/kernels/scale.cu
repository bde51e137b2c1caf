__global__ void scale(float* y, float a, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] *= a;
}

// Multiplies `n` values in the CPU's memory by `a`, on the GPU.
extern "C" int scale_on_gpu(float* values, float a, unsigned n) {
    size_t bytes = n * sizeof(float);
    float* y = nullptr;
    cudaError_t status = cudaMalloc(&y, bytes);
    if (!status) status = cudaMemcpy(y, values, bytes, cudaMemcpyHostToDevice);
    if (!status) {
        scale<<<(n + 255) / 256, 256>>>(y, a, n);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(values, y, bytes, cudaMemcpyDeviceToHost);
    cudaFree(y);
    return status;
}

extern "C" int find_gpu() {
    int count;
    return cudaGetDeviceCount(&count);
}

extern "C" const char* status_text(int status) {
    return cudaGetErrorString(static_cast<cudaError_t>(status));
}
