#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

// Reverses `n` values through dynamic shared memory, beside 8 KiB of static.
extern "C" __global__ void reverse(unsigned n, unsigned* values) {
    __shared__ unsigned offsets[2048];
    extern __shared__ unsigned staged[];
    for (unsigned i = threadIdx.x; i < 2048; i += blockDim.x) offsets[i] = i;
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x) staged[i] = values[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < n; i += blockDim.x)
        values[i] = staged[n - 1 - i] + offsets[i % 2048];
}

// Each block reads what the next one wrote before the grid's barrier.
extern "C" __global__ void rotate_grid(unsigned* scratch, unsigned* out) {
    if (threadIdx.x == 0) scratch[blockIdx.x] = 3 * blockIdx.x + 1;
    cg::this_grid().sync();
    if (threadIdx.x == 0) out[blockIdx.x] = scratch[(blockIdx.x + 1) % gridDim.x];
}

extern "C" __global__ void produce(unsigned* values) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    for (int i = 0; i < 20; i++) __nanosleep(500000);
    values[threadIdx.x] = threadIdx.x + 1;
}

extern "C" __global__ void consume(unsigned* values) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    values[threadIdx.x] *= 2;
}

#if __CUDA_ARCH__ >= 900
// Each block reads the shared memory of the next one in its cluster.
__device__ void rotate(unsigned* out) {
    __shared__ unsigned own;
    cg::cluster_group cluster = cg::this_cluster();
    if (threadIdx.x == 0) own = blockIdx.x + 1;
    cluster.sync();
    unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
    if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map_shared_rank(&own, next);
    cluster.sync();
}

extern "C" __global__ void rotate_cluster(unsigned* out) { rotate(out); }
extern "C" __global__ void __cluster_dims__(2) rotate_pair(unsigned* out) { rotate(out); }

// Copies the 8 x 8 tile at column `x` and row `y` with the tensor memory accelerator.
extern "C" __global__ void copy_tile(int x, const __grid_constant__ CUtensorMap map, int y,
                                     unsigned* out) {
    __shared__ alignas(128) unsigned tile[64];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;" ::"r"(bar) : "memory");
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&map), "r"(x), "r"(y), "r"(bar)
        : "memory");
    for (unsigned done = 0; !done;)
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
            " selp.u32 %0, 1, 0, p; }"
            : "=r"(done) : "r"(bar) : "memory");
    for (int i = 0; i < 64; i++) out[i] = tile[i];
}
#endif

// With the cluster kernels, this gives the module a kernel that is absent on every GPU.
#if __CUDA_ARCH__ < 900
extern "C" __global__ void before_hopper() {}
#endif
