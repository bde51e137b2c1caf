extern "C" __global__ void saxpy(unsigned n, float a, const float* x, float* y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void matmul(int n, const float* a, const float* b, float* c) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// The simulator was not tuned for this one.
extern "C" __global__ void softmax(int n, const float* x, float* y) {
    __shared__ float parts[8];
    auto across_block = [&](float value, auto combine) {
        for (int step = 16; step; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
        __syncthreads();
        if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
        __syncthreads();
        value = parts[0];
        for (int i = 1; i < 8; i++) value = combine(value, parts[i]);
        return value;
    };
    x += blockIdx.x * n, y += blockIdx.x * n;
    float most = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < n; i += 256) most = fmaxf(most, x[i]);
    most = across_block(most, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < n; i += 256) sum += y[i] = expf(x[i] - most);
    sum = across_block(sum, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < n; i += 256) y[i] /= sum;
}
