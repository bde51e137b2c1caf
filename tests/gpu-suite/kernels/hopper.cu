// Only sm_90a has these instructions. They need a warp group, which is 128 threads.
extern "C" __global__ void warp_group(unsigned* out) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    out[threadIdx.x] = __CUDA_ARCH__ + threadIdx.x;
}
