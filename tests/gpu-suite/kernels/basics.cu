extern "C" __global__ void saxpy(unsigned n, float a, const float* x, float* y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

// Tells which image ran.
extern "C" __global__ void compiled_arch(unsigned* out) { *out = __CUDA_ARCH__ / 10; }

extern "C" __global__ void add_bias(const unsigned* bias, unsigned* values, unsigned* copy) {
    unsigned i = threadIdx.x;
    values[i] += bias ? bias[i] : 1000;
    if (copy) copy[i] = values[i];
}

// Starts late, so that whatever does not wait for it sees the old values.
extern "C" __global__ void slow_copy(const float* from, float* to) {
    for (int i = 0; i < 100; i++) __nanosleep(500000);
    to[threadIdx.x] = from[threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(128) narrow(unsigned* out) {
    out[threadIdx.x] = threadIdx.x;
}

extern "C" __global__ void store(unsigned* out) { *out = 1; }

__constant__ float WEIGHTS[4];
__device__ float WEIGHT_SUM;

extern "C" __global__ void sum_weights() {
    WEIGHT_SUM = WEIGHTS[0] + WEIGHTS[1] + WEIGHTS[2] + WEIGHTS[3];
}

extern "C" __global__ void paint(cudaSurfaceObject_t to) {
    surf2Dwrite(float(1 + 8 * threadIdx.y + threadIdx.x), to, 4 * threadIdx.x, threadIdx.y);
}

extern "C" __global__ void look(cudaTextureObject_t from, float* out) {
    out[8 * threadIdx.y + threadIdx.x] = tex2D<float>(from, threadIdx.x + 0.5f, threadIdx.y + 0.5f);
}
