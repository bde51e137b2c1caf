// One planted fault for each name. A comment marks each line that its report must name.

#include <cassert>
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>
#include <string>

#include "check.cuh"

__constant__ int table[8];
__device__ int counters[4];

namespace ops {
template <class T> __global__ void past_the_end(T* out, int index) {
    out[threadIdx.x + index] = 1;  // far, edge, before, freed, null, host, managed
}
}

__global__ void read_past_the_end(const int* in, int* out) {
    out[threadIdx.x] = in[threadIdx.x + 1];  // read
}

__global__ void shared_overrun(int* out, int index) {
    __shared__ int first[32], second[32];
    second[threadIdx.x] = 2;
    first[threadIdx.x + index] = 1;  // shared
    __syncthreads();
    out[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}

__global__ void dynamic_overrun(int* out) {
    extern __shared__ int scratch[];
    scratch[threadIdx.x] = 1;  // dynamic
    __syncthreads();
    out[0] = scratch[0];
}

__global__ void local_overrun(int* out, int index) {
    int own[8];
    for (int i = 0; i < 8; i++) own[i] = out[i];
    out[0] = own[index];  // local
}

__global__ void constant_overrun(int* out, int index) {
    out[0] = table[index];  // constant
}

__global__ void variable_overrun(int index) {
    atomicAdd(&counters[index], 1);  // variable
}

__global__ void misaligned(char* bytes) {
    *(float4*)(bytes + 4) = make_float4(1, 2, 3, 4);  // misaligned
}

__global__ void misaligned_shared(int* out, int offset) {
    __shared__ char bytes[64];
    *(int*)(bytes + offset) = out[1];  // misaligned_shared
    out[0] = bytes[out[2] & 63];
}

__global__ void heap_after_free(int* out) {
    volatile int* own = (int*)malloc(16);
    free((void*)own);
    out[0] = own[1];  // heap
}

__global__ void read_after_write(int* out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;            // raw, warp
    out[threadIdx.x] = tile[threadIdx.x ^ out[64]];  // raw, warp
}

__global__ void write_after_read(int* out, int rounds) {
    __shared__ int tile[64];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        tile[threadIdx.x] = 1;  // war
        __syncthreads();
        out[threadIdx.x] += tile[63 - threadIdx.x];  // war
    }
}

__global__ void write_after_write(int* out) {
    __shared__ int winner;
    winner = threadIdx.x;  // waw
    __syncthreads();
    out[0] = winner;
}

__global__ void half_atomic(int* out) {
    __shared__ int total;
    if (threadIdx.x == 32) total = 0;  // unset_total
    atomicAdd(&total, 1);              // unset_total
    __syncthreads();
    out[0] = total;
}

__global__ void early_count(int* out) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;  // early_count
    atomicAdd(&total, 1);             // early_count
    __syncthreads();
    out[0] = total;
}

__global__ void early_total(int* out) {
    __shared__ int total;
    total = 0;
    __syncthreads();
    atomicAdd(&total, 1);                   // early_total
    if (threadIdx.x == 63) out[0] = total;  // early_total
}

__global__ void missing_wait(const int* in, int* out) {
    __shared__ int tile[32];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);  // no_wait
    __pipeline_commit();
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];  // no_wait
}

__global__ void skipped_barrier(int* out, int limit) {
    if (threadIdx.x < limit) {
        __syncthreads();  // skipped, skipped_warp
    }
    out[threadIdx.x] = 1;  // skipped, skipped_warp
}

__global__ void uneven_loop(int* out, int n) {
    int sum = 0;
#pragma unroll 1
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        sum += out[i];
        __syncthreads();  // uneven_loop
    }
    out[threadIdx.x] = sum;  // uneven_loop
}

__global__ void two_barriers(int* out) {
    if (threadIdx.x % 2) {
        out[threadIdx.x] = 1;
        __syncthreads();  // two_barriers
        atomicAdd(out, 2);
    } else {
        atomicSub(out + 1, 1);
        __syncthreads();  // two_barriers
        out[threadIdx.x + 1] = 7;
    }
}

__global__ void shuffle_in_a_branch(int* out) {
    int value = threadIdx.x;
    if (threadIdx.x < 16) value = __shfl_down_sync(0xffffffff, value, 1);  // shuffle
    __syncthreads();                                                        // shuffle
    out[threadIdx.x] = value;
}

__global__ void not_in_the_mask(int* out) {
    out[threadIdx.x] = __ballot_sync(0xffff, out[0]);  // mask
}

__global__ void waits_for_ever(volatile int* flag) {
    while (*flag != 1) {}  // spin
}

__global__ void counts_for_ever(volatile int* out) {
    for (unsigned i = 0; out[1] != 1; i++) out[0] = i;  // endless
}

__device__ __noinline__ int deeper(int* out, int depth) {
    return depth < 0 ? 0 : out[deeper(out, depth + 1) & 1] + out[depth & 1];  // recursion
}

__global__ void recurses(int* out) { out[0] = deeper(out, 0); }  // recursion

__global__ void large_stacks(int* out, int index) {  // stacks
    int own[20000];
    for (int i = 0; i < index; i++) own[out[i]] = i;
    out[0] = own[index];
}

__device__ void store(int* out, int index) {
    out[index] = 1;  // inlined
}

__global__ void calls_store(int* out, int index) {
    store(out, index);  // inlined
}

__global__ void asserts(int n) {
    assert(threadIdx.x < n);  // assert
}

__global__ void grid_sync_alone() {
    cooperative_groups::this_grid().sync();  // grid_sync
}

__global__ void half_a_warp(half* in) {
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, half> tile;
    nvcuda::wmma::fill_fragment(tile, 1);
    nvcuda::wmma::store_matrix_sync(in, tile, 16, nvcuda::wmma::mem_row_major);  // half_warp
}

__global__ void samples(cudaTextureObject_t texture, float* out) {
    out[0] = tex2D<float>(texture, 0, 0);  // texture
}

int main(int, char** words) {
    std::string fault = words[1];
    int *ints, on_host[64], far = 1000000;
    OK(cudaMalloc(&ints, 256 * sizeof(int)));
    OK(cudaMemset(ints, 0, 256 * sizeof(int)));
    auto partner = [&](int value) { cudaMemcpy(ints + 64, &value, 4, cudaMemcpyHostToDevice); };

    if (fault == "far") ops::past_the_end<<<1, 32>>>(ints, far);
    if (fault == "edge") ops::past_the_end<<<2, 32>>>(ints, 225);
    if (fault == "before") ops::past_the_end<<<1, 32>>>(ints, -1);
    if (fault == "freed") cudaFree(ints), ops::past_the_end<<<1, 32>>>(ints, 0);
    if (fault == "null") ops::past_the_end<<<1, 32>>>((int*)nullptr, 0);
    if (fault == "host") ops::past_the_end<<<1, 32>>>(on_host, 0);
    if (fault == "managed") ops::past_the_end<<<1, 32>>>(managed<int>(100), far);
    if (fault == "read") read_past_the_end<<<1, 256>>>(ints, ints);
    if (fault == "shared") shared_overrun<<<1, 32>>>(ints, 1);
    if (fault == "dynamic") dynamic_overrun<<<1, 32, 32>>>(ints);
    if (fault == "local") local_overrun<<<1, 1>>>(ints, 8);
    if (fault == "constant") constant_overrun<<<1, 1>>>(ints, 8);
    if (fault == "variable") variable_overrun<<<1, 1>>>(4);
    if (fault == "misaligned") misaligned<<<1, 1>>>((char*)ints);
    if (fault == "misaligned_shared") misaligned_shared<<<1, 1>>>(ints, 2);
    if (fault == "heap") heap_after_free<<<1, 1>>>(ints);
    if (fault == "raw") partner(32), read_after_write<<<1, 64>>>(ints);
    if (fault == "warp") partner(1), read_after_write<<<1, 32>>>(ints);
    if (fault == "war") write_after_read<<<1, 64>>>(ints, 2);
    if (fault == "waw") write_after_write<<<1, 32>>>(ints);
    if (fault == "unset_total") half_atomic<<<1, 64>>>(ints);
    if (fault == "early_count") early_count<<<1, 64>>>(ints);
    if (fault == "early_total") early_total<<<1, 64>>>(ints);
    if (fault == "symbol") cudaMemcpyToSymbol(table, on_host, 16, 24);
    if (fault == "no_wait") missing_wait<<<1, 32>>>(ints, ints + 32);
    if (fault == "skipped") skipped_barrier<<<1, 32>>>(ints, 16);
    if (fault == "skipped_warp") skipped_barrier<<<1, 64>>>(ints, 32);
    if (fault == "uneven_loop") uneven_loop<<<1, 64>>>(ints, 100);
    if (fault == "two_barriers") two_barriers<<<1, 32>>>(ints);
    if (fault == "shuffle") shuffle_in_a_branch<<<1, 32>>>(ints);
    if (fault == "mask") not_in_the_mask<<<1, 32>>>(ints);
    if (fault == "spin") waits_for_ever<<<4, 64>>>(ints);
    if (fault == "endless") counts_for_ever<<<1, 1>>>(ints);
    if (fault == "recursion") recurses<<<1, 1>>>(ints);
    if (fault == "stacks") large_stacks<<<1, 1024>>>(ints, 1);
    if (fault == "inlined") calls_store<<<1, 1>>>(ints, 256);
    if (fault == "assert") asserts<<<1, 32>>>(20);
    if (fault == "grid_sync") grid_sync_alone<<<2, 32>>>();
    if (fault == "half_warp") half_a_warp<<<1, 16>>>((half*)ints);
    if (fault == "texture") samples<<<1, 1>>>(0, (float*)ints);
    if (fault == "copy") cudaMemcpy(on_host, ints + 250, sizeof on_host, cudaMemcpyDeviceToHost);
    if (fault == "double_free") cudaFree(ints), cudaFree(ints);
    if (fault == "call") cudaIpcGetMemHandle(nullptr, ints);
    printf("the program saw %s\n", cudaGetErrorName(cudaGetLastError()));
}
