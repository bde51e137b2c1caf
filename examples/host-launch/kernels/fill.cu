extern "C" __global__ void count_up(unsigned n, int* x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = i;
}
