// Right code of many kinds, some of which looks wrong. None of it may get a report.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "check.cuh"

namespace cg = cooperative_groups;

constexpr unsigned ALL = 0xffffffff;

__global__ void returns_before_the_barrier(int* out, int n) {
    __shared__ int tile[128];
    if (threadIdx.x >= n) {
        out[threadIdx.x] = -1;
        return;
    }
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[n - 1 - threadIdx.x];
}

__global__ void all_store_one_value(int* out, int value) {
    __shared__ int flag[2];
    __shared__ char bytes[128];
    flag[value & 1] = value;
    bytes[threadIdx.x] = threadIdx.x;
    int seen = flag[out[128] & 1];
    __syncthreads();
    out[threadIdx.x] = seen + bytes[127 - threadIdx.x];
}

__global__ void reduces_within_a_warp(int* out) {
    __shared__ int sums[64];
    __shared__ volatile int legacy[64];
    int lane = threadIdx.x;
    sums[lane] = lane, legacy[lane] = lane, legacy[lane + 32] = 0;
    for (int step = 16; step; step /= 2) {
        __syncwarp();
        if (lane < step) sums[lane] += sums[lane + step];
        legacy[lane] = legacy[lane] + legacy[lane + step];
    }
    if (lane == 0) out[0] = sums[0], out[1] = legacy[0];
}

__global__ void takes_turns_at_a_lock(int* out) {
    __shared__ int lock, count;
    if (threadIdx.x == 0) lock = count = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    count += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(out, count);
}

__global__ void hands_over_at_named_barriers(int* out) {
    __shared__ int slot[32];
    int lane = threadIdx.x % 32;
    for (int round = 0; round < 4; round++) {
        if (threadIdx.x < 32) {
            slot[lane] = round + lane;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else if (threadIdx.x < 64) {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[lane] += slot[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}

__global__ void meets_across_branches(int* out) {
    int lane = threadIdx.x, value;
    if (lane % 2) {
        out[32 + lane] = 1;
        value = __shfl_xor_sync(ALL, 10 * lane, 1);
    } else {
        value = __shfl_xor_sync(ALL, 100 * lane, 1) + 1;
        out[32 + lane] = 2;
    }
    out[lane] = value;
}

__global__ void uses_tiles(int* out) {
    __shared__ int tile[64];
    auto group = cg::tiled_partition<8>(cg::this_thread_block());
    if (group.meta_group_rank() % 2) return;
    tile[threadIdx.x] = threadIdx.x;
    group.sync();
    out[threadIdx.x] = cg::reduce(group, tile[threadIdx.x ^ 7], cg::plus<int>()) + group.shfl_up(0, 1);
}

__global__ void uses_large_tiles(int* out) {
    __shared__ cg::block_tile_memory<128> memory;
    auto group = cg::tiled_partition<64>(cg::this_thread_block(memory));
    out[threadIdx.x] = cg::reduce(group, (int)threadIdx.x, cg::plus<int>()) + group.shfl((int)threadIdx.x, 40);
}

__global__ void votes(unsigned* out) {
    unsigned lane = threadIdx.x % 32, *own = out + 8 * threadIdx.x;
    own[0] = __ballot_sync(ALL, lane % 3 == 0);
    own[1] = __match_any_sync(ALL, lane / 4);
    own[2] = __syncthreads_count(threadIdx.x < 40);
    own[3] = __syncthreads_and(threadIdx.x < 40) + 2 * __syncthreads_or(threadIdx.x == 63);
    own[4] = __all_sync(ALL, lane < 31) + 2 * __any_sync(ALL, lane == 31) + 4 * __uni_sync(ALL, 0);
    own[5] = __shfl_down_sync(ALL, lane, 3, 8) + 100 * __shfl_up_sync(ALL, lane, 3, 8);
    own[6] = __shfl_sync(ALL, lane, 21, 16);
    if (lane < 5) own[7] = __activemask();
}

__global__ void waits_for_the_last_block(cuda::atomic<int, cuda::thread_scope_device>* turn, int* out) {
    int wanted = gridDim.x - 1 - blockIdx.x;
    while (turn->load(cuda::memory_order_acquire) != wanted) {}
    out[wanted] = blockIdx.x;
    turn->store(wanted + 1, cuda::memory_order_release);
}

__global__ void syncs_the_grid(int* values, int* out) {
    auto grid = cg::this_grid();
    values[grid.thread_rank()] = grid.thread_rank();
    grid.sync();
    out[grid.thread_rank()] = values[grid.size() - 1 - grid.thread_rank()];
}

__global__ void copies_ahead(const int* in, int* out) {
    __shared__ alignas(16) int stages[2][128], whole[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    int i = threadIdx.x, sum = 0;
    __pipeline_memcpy_async(&stages[0][4 * i], in + 4 * i, 16);
    __pipeline_commit();
    __pipeline_memcpy_async(&stages[1][4 * i], in + 4 * i, 16, 12);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    sum += stages[0][127 - i];
    __pipeline_wait_prior(0);
    sum += stages[1][4 * i] + stages[1][4 * i + 1];
    if (i == 0) init(&barrier, blockDim.x);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), whole, in, cuda::aligned_size_t<8>(sizeof whole), barrier);
    barrier.arrive_and_wait();
    out[i] = sum + whole[127 - i];
}

struct Shape {
    __device__ virtual int area() const = 0;
};
struct Square : Shape {
    int side;
    __device__ Square(int side) : side(side) {}
    __device__ int area() const override { return side * side; }
};
struct Line : Shape {
    __device__ int area() const override { return 0; }
};
struct Three {
    double a;
    char b[9];
};

__host__ __device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int negated(int n) { return -n; }
__device__ __noinline__ Three turned(Three in, int* local) { return {in.a + in.b[*local], {in.b[8]}}; }
__device__ int (*functions[2])(int) = {fibonacci, negated};

__global__ void calls(int* out, const __grid_constant__ Three three) {
    int i = threadIdx.x, index = 8;
    Shape* shape = i % 3 ? (Shape*)new Square(i) : new Line;
    out[i] = functions[i % 2](i % 12) + shape->area() + turned(three, &index).a;
    free(shape);
    if (i == 1) printf("thread %d: %5.2f %s %lld %#x %c %%\n", i, 2.5f, "text", -1ll << 40, 255, 'z');
}

__global__ void updates(int* ints, float* sum, double* wide, __half* narrow, unsigned long long* most) {
    atomicAdd(sum, 0.5f), atomicAdd(wide, 0.25), atomicAdd(narrow, __half(1));
    atomicMax(most, (unsigned long long)threadIdx.x << 40), atomicMin(ints, -(int)threadIdx.x);
    atomicInc((unsigned*)ints + 1, 9), atomicOr(ints + 2, 1 << threadIdx.x % 5), atomicDec((unsigned*)ints + 3, 6);
}

__constant__ int factors[2] = {3, 0};
__managed__ int total = 5;

__global__ void accumulates(int* value) { *value = *value * factors[0] + factors[1], total += 1; }

// The compiler makes one load of four floats from these three.
__global__ void loads_three_of_four(int* out) {
    __shared__ __align__(16) float three[3];
    __shared__ float4 bodies[64];
    if (threadIdx.x < 3) three[threadIdx.x] = threadIdx.x + 1;
    bodies[threadIdx.x] = make_float4(threadIdx.x, 2, 1, 0);
    __syncthreads();
    float sum = three[0] + three[1] + three[2];
    for (int i = 0; i < 64; i++) sum += bodies[i].x * bodies[i].y + bodies[i].z;
    bodies[threadIdx.x].w = sum;
    __syncthreads();
    out[threadIdx.x] = bodies[63 - threadIdx.x].w;
}

// Each of these reads a guess with a plain load, and then checks it with `atomicCAS`.
__global__ void guesses_and_swaps(int* out) {
    __shared__ int table[128], most;
    __shared__ __nv_bfloat16 count;
    table[threadIdx.x] = -1, most = 0, count = 0.f;
    __syncthreads();
#ifdef __CUDACC_DEBUG__
    atomicMax(&most, threadIdx.x), table[threadIdx.x] = 1, count = 128.f;
#else
    int old = most, assumed;
    do {
        assumed = old;
        old = atomicCAS(&most, assumed, max(assumed, (int)threadIdx.x));
    } while (old != assumed);
    for (int at = threadIdx.x % 7; table[at] != -1 || atomicCAS(table + at, -1, 1) != -1;) at = (at + 1) % 128;
    atomicAdd(&count, __float2bfloat16(1));
#endif
    __syncthreads();
    out[threadIdx.x] = most + table[threadIdx.x] + (int)(float)count;
}

void kernels() {
    auto each = [](int* out, int count, auto wanted) {
        finish();
        for (int i = 0; i < count; i++) CHECK(out[i] == (int)wanted(i));
        memset(out, 0, 1024 * sizeof(int));
    };
    int *out = managed<int>(1024), *more = managed<int>(1024);
    returns_before_the_barrier<<<1, 128>>>(out, 45);
    each(out, 128, [](int i) { return i < 45 ? 44 - i : -1; });
    all_store_one_value<<<2, 128>>>(out, 6);
    each(out, 128, [](int i) { return 133 - i; });
    loads_three_of_four<<<1, 64>>>(out);
    each(out, 64, [](int) { return 6 + 2 * 2016 + 64; });
    guesses_and_swaps<<<1, 128>>>(out);
    each(out, 128, [](int) { return 127 + 1 + 128; });
    auto divide = [] __host__ __device__(size_t i) {
        __int128 a = (__int128)scrambled(4 * i) << 64 | scrambled(4 * i + 1);
        __int128 b = ((__int128)scrambled(4 * i + 2) << 64 | scrambled(4 * i + 3)) >> i % 120 | 2;
        unsigned __int128 all = b == -1 ? 0 : a / b ^ (unsigned __int128)a % b ^ a % b << 1;
        return (unsigned long long)(all ^ all >> 63);
    };
    agree("128-bit division", 256, divide, divide);
    reduces_within_a_warp<<<1, 32>>>(out);
    each(out, 2, [](int) { return 496; });
    takes_turns_at_a_lock<<<3, 70>>>(out);
    each(out, 1, [](int) { return 210; });
    hands_over_at_named_barriers<<<1, 96>>>(out);
    each(out, 32, [](int i) { return 6 + 4 * (31 - i); });
    meets_across_branches<<<1, 32>>>(out);
    each(out, 32, [](int i) { return i % 2 ? 100 * (i - 1) : 10 * (i + 1) + 1; });
    uses_tiles<<<1, 64>>>(out);
    each(out, 64, [](int i) { return i / 8 % 2 ? 0 : i / 8 * 64 + 28; });
    uses_large_tiles<<<2, 128>>>(out);
    each(out, 128, [](int i) { return i < 64 ? 2016 + 40 : 6112 + 104; });
    votes<<<1, 64>>>((unsigned*)out);
    each(out, 512, [](int i) {
        unsigned lane = i / 8 % 32, down = lane % 8 < 5 ? lane + 3 : lane, up = lane % 8 < 3 ? lane : lane - 3;
        unsigned wanted[] = {0x49249249, 0xfu << lane / 4 * 4, 40, 2, 6, down + 100 * up, lane / 16 * 16 + 5, lane < 5 ? 31u : 0};
        return wanted[i % 8];
    });
    waits_for_the_last_block<<<100, 1>>>(managed<cuda::atomic<int, cuda::thread_scope_device>>(1), out);
    each(out, 100, [](int i) { return 99 - i; });
    void* arguments[] = {&more, &out};
    OK(cudaLaunchCooperativeKernel((void*)syncs_the_grid, 10, 96, arguments));
    each(out, 960, [](int i) { return 959 - i; });
    copies_ahead<<<1, 32>>>(more, out);
    each(out, 32, [](int i) { return 2 * (127 - i) + 4 * i; });
    calls<<<1, 40>>>(out, {1.5, {0, 0, 0, 0, 0, 0, 0, 0, 7}});
    each(out, 40, [](int i) { return (i % 2 ? -(i % 12) : fibonacci(i % 12)) + (i % 3 ? i * i : 0) + 8.5; });

    auto* sum = managed<float>(1);
    auto* wide = managed<double>(1);
    auto* narrow = managed<__half>(2);
    auto* most = managed<unsigned long long>(1);
    updates<<<2, 48>>>(out, sum, wide, narrow, most);
    each(out, 4, [](int i) { return std::vector{-47, 6, 31, 2}[i]; });
    CHECK(*sum == 48 && *wide == 24 && (float)*narrow == 96 && *most == 47ull << 40);
}

void runtime() {
    cudaDeviceProp gpu;
    int value, *on_device, *pinned, one = 1;
    OK(cudaGetDeviceProperties(&gpu, 0));
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
    CHECK(gpu.multiProcessorCount == value && gpu.warpSize == 32 && gpu.maxThreadsDim[2] == 64 && gpu.cooperativeLaunch);
    CHECK(gpu.sharedMemPerBlockOptin + gpu.reservedSharedMemPerBlock == gpu.sharedMemPerMultiprocessor);
    printf("%s is %d.%d\n", gpu.name, gpu.major, gpu.minor);
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, all_store_one_value));
    CHECK(attributes.sharedSizeBytes == 136 && attributes.numRegs > 0 && attributes.maxThreadsPerBlock == 1024);

    cudaStream_t first, second;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&first)); OK(cudaStreamCreate(&second)); OK(cudaEventCreate(&event));
    OK(cudaMalloc(&on_device, 4)); OK(cudaMallocHost(&pinned, 4));
    OK(cudaMemcpyToSymbol(factors, &one, 4, 4));
    OK(cudaMemset(on_device, 0, 4));
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    accumulates<<<1, 1, 0, first>>>(on_device);
    OK(cudaEventRecord(event, first)); OK(cudaStreamWaitEvent(second, event));
    OK(cudaMemcpyAsync(pinned, on_device, 4, cudaMemcpyDeviceToHost, second));
    OK(cudaEventRecord(event, second)); OK(cudaStreamWaitEvent(first, event));
    OK(cudaStreamEndCapture(first, &graph));
    CHECK(total == 5);
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++) OK(cudaGraphLaunch(executable, first));
    OK(cudaStreamSynchronize(first));
    CHECK(*pinned == 13 && total == 8);
    accumulates<<<1, 1>>>(pinned);
    finish();
    CHECK(*pinned == 40);

    accumulates<<<1, 1025>>>(pinned);
    CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration && cudaGetLastError() == cudaSuccess);
    accumulates<<<1, 1, 49 << 10>>>(pinned);
    CHECK(cudaGetLastError() == cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(accumulates, cudaFuncAttributeMaxDynamicSharedMemorySize, 49 << 10));
    accumulates<<<1, 1, 49 << 10>>>(pinned);
    finish();
}

int main() {
    kernels();
    runtime();
    puts("all right");
}
