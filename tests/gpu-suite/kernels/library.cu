struct Line {
    short slope;
    double offset;
};

__constant__ int step;

template <class T> static __global__ void draw(T* y, Line line) {
    y[threadIdx.x] = line.slope * T(threadIdx.x) + line.offset;
}

__global__ void add_step(int* y) { y[threadIdx.x] += step; }

extern "C" int start_runtime() { return cudaFree(nullptr); }

extern "C" int draw_line(double* y, unsigned n, Line line, cudaStream_t stream) {
    draw<<<1, n, 0, stream>>>(y, line);
    return cudaGetLastError();
}

extern "C" int add_constant(int* y, unsigned n, int value, cudaStream_t stream) {
    if (cudaError_t status = cudaMemcpyToSymbol(step, &value, sizeof value)) return status;
    add_step<<<1, n, 0, stream>>>(y);
    return cudaGetLastError();
}
