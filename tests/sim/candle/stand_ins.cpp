// The calls of cuBLAS and cuRAND that candle's tests make, computed on the CPU. These are no part
// of the simulator, which refuses both libraries.

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

#include <random>
#include <vector>

namespace {

constexpr int NOT_SUPPORTED = 15;

// A batch of column-major matrices in device memory.
template <class T> struct Matrices {
    CUdeviceptr address;
    long long lead, stride;
    std::vector<T> values;

    Matrices(const void* at, long long lead, long long stride, int rows, int columns, int count)
        : address((CUdeviceptr)at), lead(lead), stride(stride) {
        if (rows && columns && count) values.resize(index(count - 1, rows - 1, columns - 1) + 1);
        cuMemcpyDtoH(values.data(), address, values.size() * sizeof(T));
    }
    size_t index(int batch, int row, int column) const { return batch * stride + row + column * lead; }
};

template <class T>
int gemm(int turn_a, int turn_b, int m, int n, int k, double alpha, const void* pa, int lda, long long sa,
         const void* pb, int ldb, long long sb, double beta, void* pc, int ldc, long long sc, int count) {
    Matrices<T> a(pa, lda, sa, turn_a ? k : m, turn_a ? m : k, count);
    Matrices<T> b(pb, ldb, sb, turn_b ? n : k, turn_b ? k : n, count);
    Matrices<T> c(pc, ldc, sc, m, n, count);
    using Sum = std::conditional_t<sizeof(T) == 8, double, float>;
    for (int batch = 0; batch < count; batch++)
        for (int row = 0; row < m; row++)
            for (int column = 0; column < n; column++) {
                double sum = 0;
                for (int i = 0; i < k; i++)
                    sum += (double)(Sum)a.values[turn_a ? a.index(batch, i, row) : a.index(batch, row, i)] *
                           (Sum)b.values[turn_b ? b.index(batch, column, i) : b.index(batch, i, column)];
                T& out = c.values[c.index(batch, row, column)];
                out = (Sum)(alpha * sum + (beta ? beta * (Sum)out : 0));
            }
    return cuMemcpyHtoD(c.address, c.values.data(), c.values.size() * sizeof(T));
}

template <class T, class Distribution> int fill(std::mt19937_64* random, T* out, size_t count, Distribution draw) {
    std::vector<T> values(count);
    for (T& value : values) value = draw(*random);
    return cuMemcpyHtoD((CUdeviceptr)out, values.data(), count * sizeof(T));
}

}  // namespace

extern "C" {

int cublasCreate_v2(void** handle) { return *handle = handle, 0; }
int cublasDestroy_v2(void*) { return 0; }
int cublasSetStream_v2(void*, void*) { return 0; }

int cublasDgemmStridedBatched(void*, int ta, int tb, int m, int n, int k, const double* alpha, const void* a,
                              int lda, long long sa, const void* b, int ldb, long long sb, const double* beta,
                              void* c, int ldc, long long sc, int count) {
    return gemm<double>(ta, tb, m, n, k, *alpha, a, lda, sa, b, ldb, sb, *beta, c, ldc, sc, count);
}

// Only the default precision is served, whose factors are floats.
int cublasGemmStridedBatchedEx(void*, int ta, int tb, int m, int n, int k, const float* alpha, const void* a,
                               int type, int lda, long long sa, const void* b, int, int ldb, long long sb,
                               const float* beta, void* c, int, int ldc, long long sc, int count, int compute) {
    auto* run = type == CUDA_R_32F ? gemm<float> : type == CUDA_R_16F ? gemm<__half> : gemm<__nv_bfloat16>;
    constexpr int COMPUTE_16F = 64;
    if (compute == COMPUTE_16F) return NOT_SUPPORTED;
    return run(ta, tb, m, n, k, *alpha, a, lda, sa, b, ldb, sb, *beta, c, ldc, sc, count);
}

int curandCreateGenerator(std::mt19937_64** random, int) { return *random = new std::mt19937_64, 0; }
int curandDestroyGenerator(std::mt19937_64* random) { return delete random, 0; }
int curandSetStream(void*, void*) { return 0; }
int curandSetGeneratorOffset(std::mt19937_64* random, unsigned long long offset) { return random->discard(offset), 0; }
int curandSetPseudoRandomGeneratorSeed(std::mt19937_64* random, unsigned long long seed) { return random->seed(seed), 0; }

int curandGenerateUniform(std::mt19937_64* random, float* out, size_t count) {
    return fill(random, out, count, std::uniform_real_distribution<float>());
}
int curandGenerateUniformDouble(std::mt19937_64* random, double* out, size_t count) {
    return fill(random, out, count, std::uniform_real_distribution<double>());
}
int curandGenerateNormal(std::mt19937_64* random, float* out, size_t count, float mean, float deviation) {
    return fill(random, out, count, std::normal_distribution<float>(mean, deviation));
}
int curandGenerateNormalDouble(std::mt19937_64* random, double* out, size_t count, double mean, double deviation) {
    return fill(random, out, count, std::normal_distribution<double>(mean, deviation));
}
}
