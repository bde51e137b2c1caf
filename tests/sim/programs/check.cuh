// What the self-checking programs share.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#define CHECK(condition)                                                      \
    do {                                                                      \
        if (!(condition)) {                                                   \
            printf("%s:%d: wrong: %s\n", __FILE__, __LINE__, #condition);     \
            exit(1);                                                          \
        }                                                                     \
    } while (0)

#define OK(call) CHECK((call) == cudaSuccess)

// Zeroed memory that the host and kernels both use.
template <class T> T* managed(size_t count) {
    T* memory;
    OK(cudaMallocManaged(&memory, count * sizeof(T)));
    memset((void*)memory, 0, count * sizeof(T));
    return memory;
}

inline void finish() {
    OK(cudaGetLastError());
    OK(cudaDeviceSynchronize());
}

template <class To, class From> __host__ __device__ To bits(From from) {
    To to{};
    memcpy((void*)&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

template <class F> __global__ void for_each(size_t count, F f, unsigned long long* out) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count) out[i] = f(i);
}

// Compares `on_device(i)` in a kernel with `on_host(i)` on the CPU, for every `i` below `count`.
template <class Device, class Host> void agree(const char* what, size_t count, Device on_device, Host on_host) {
    auto* out = managed<unsigned long long>(count);
    for_each<<<(count + 255) / 256, 256>>>(count, on_device, out);
    finish();
    for (size_t i = 0; i < count; i++) {
        unsigned long long wanted = on_host(i);
        if (out[i] != wanted) {
            printf("wrong: %s of %#zx is %#llx in the kernel and %#llx on the host\n", what, i, out[i], wanted);
            exit(1);
        }
    }
    OK(cudaFree(out));
}

// Random bits, of which about half are near an edge of some type.
__host__ __device__ inline unsigned long long scrambled(unsigned long long seed) {
    auto mix = [](unsigned long long x) {
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
        x = (x ^ x >> 27) * 0x94d049bb133111eb;
        return x ^ x >> 31;
    };
    unsigned long long a = mix(seed + 0x9e3779b97f4a7c15), b = mix(a), c = mix(b);
    switch (c % 8) {
        case 0: return a >> b % 64;
        case 1: return ~(a >> b % 64);
        case 2: return a << b % 64;
        case 3: return (1ull << b % 64) - a % 3;
        default: return a;
    }
}
