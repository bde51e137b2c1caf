// Each thread adds to its own element, so one that is missed or visited twice shows.

extern "C" __global__ void visit(unsigned width, unsigned height, unsigned depth, unsigned* out) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < width && y < height && z < depth) atomicAdd(&out[(z * height + y) * width + x], 1);
}

extern "C" __global__ void __launch_bounds__(96) visit_bounded(unsigned n, unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&out[i], 1);
}

extern "C" __global__ void visit_strided(unsigned n, unsigned* out, unsigned* blocks) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&out[i], 1);
    if (threadIdx.x == 0) atomicAdd(blocks, 1);
}

// nvcc has this attribute from CUDA 13.0.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
extern "C" __global__ void __block_size__((32, 1, 1), (2, 1, 1)) count_threads(unsigned* count) {
    atomicAdd(count, 1);
}
#endif
