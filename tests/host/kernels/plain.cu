struct Window {
    unsigned char first;
    double step;
};

__constant__ int weights[2];

unsigned blocks_for(unsigned n);

__global__ void scale(float* y, float a, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] *= a * weights[1];
}

namespace {
template <class T> __global__ void ramp(T* y, Window window) { *y = window.first * window.step; }
}

extern "C" int launch_scale(float* y, float a, unsigned n, cudaStream_t stream) {
    scale<<<blocks_for(n), 256, 64, stream>>>(y, a, n);
    return cudaGetLastError();
}

extern "C" int launch_ramps(void* y, Window window) {
    ramp<<<dim3(2, 3, 4), dim3(8, 4)>>>(static_cast<int*>(y), window);
    ramp<<<1, 1>>>(static_cast<double*>(y) + 1, window);
    return cudaGetLastError();
}

extern "C" int set_weights(const int* values) {
    return cudaMemcpyToSymbol(weights, values, sizeof weights);
}
