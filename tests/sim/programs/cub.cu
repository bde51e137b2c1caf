// CUB's and Thrust's algorithms, against the C++ library's.

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "check.cuh"

// Runs one of CUB's algorithms, which first says how much memory it needs.
template <class F> void with_storage(F algorithm) {
    size_t bytes = 0;
    void* storage = nullptr;
    OK(algorithm(storage, bytes));
    OK(cudaMalloc(&storage, bytes));
    OK(algorithm(storage, bytes));
    finish();
    OK(cudaFree(storage));
}

struct IsOdd {
    __host__ __device__ bool operator()(int value) const { return value & 1; }
};

struct ByLastDigit {
    __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

int main() {
    std::mt19937 random(1);
    for (int n : {1, 1000, 100003}) {
        int *in = managed<int>(n), *out = managed<int>(n);
        std::generate(in, in + n, [&] { return (int)random(); });
        std::vector<int> wanted(in, in + n);

        std::sort(wanted.begin(), wanted.end());
        with_storage([&](void* at, size_t& bytes) { return cub::DeviceRadixSort::SortKeys(at, bytes, in, out, n); });
        CHECK(std::equal(out, out + n, wanted.begin()));

        std::transform(in, in + n, in, [](int value) { return value % 1000; });
        std::partial_sum(in, in + n, wanted.begin());
        with_storage([&](void* at, size_t& bytes) { return cub::DeviceScan::InclusiveSum(at, bytes, in, out, n); });
        CHECK(std::equal(out, out + n, wanted.begin()));

        with_storage([&](void* at, size_t& bytes) { return cub::DeviceReduce::Sum(at, bytes, in, out, n); });
        CHECK(out[0] == wanted.back());

        thrust::device_vector<int> values(in, in + n), odd(n);
        odd.erase(thrust::copy_if(values.begin(), values.end(), odd.begin(), IsOdd()), odd.end());
        thrust::stable_sort(odd.begin(), odd.end(), ByLastDigit());
        thrust::copy(odd.begin(), odd.end(), out);
        wanted.erase(std::copy_if(in, in + n, wanted.begin(), IsOdd()), wanted.end());
        std::stable_sort(wanted.begin(), wanted.end(), ByLastDigit());
        CHECK(odd.size() == wanted.size() && std::equal(wanted.begin(), wanted.end(), out));
    }
    puts("all right");
}
