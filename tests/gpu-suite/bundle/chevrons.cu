// Prints the host nanoseconds of one <<<>>> launch, measured as src/bench.rs measures its own.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void saxpy(unsigned n, float a, const float* x, float* y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

int main() {
    const int rounds = 50, launches = 500, n = 256;
    cudaError_t start = cudaFree(nullptr);
    if (start == cudaErrorInsufficientDriver || start == cudaErrorCallRequiresNewerDriver) {
        std::printf("skipped: needs a driver that the CUDA runtime accepts\n");
        return 77;
    }
    std::vector<float> host(n, 1.0f);
    float *x = nullptr, *y = nullptr;
    cudaMalloc(&x, n * sizeof(float));
    cudaMalloc(&y, n * sizeof(float));
    cudaMemcpy(x, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemset(y, 0, n * sizeof(float));

    double best = 1e300;
    for (int round = 0; round < rounds; round++) {
        cudaDeviceSynchronize();
        auto started = std::chrono::steady_clock::now();
        for (int i = 0; i < launches; i++) saxpy<<<1, n>>>(n, 1.0f, x, y);
        std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - started;
        best = std::min(best, took.count() / launches);
    }

    cudaMemcpy(host.data(), y, n * sizeof(float), cudaMemcpyDeviceToHost);
    cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess || host[0] != float(rounds * launches)) {
        std::printf("the kernels did not run: %s\n", cudaGetErrorString(error));
        return 1;
    }
    std::printf("%f\n", best);
}
