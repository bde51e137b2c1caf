extern __device__ float twice(float x);

__global__ void apply(float* y) { *y = twice(*y); }

extern "C" int launch_apply(float* y) {
    apply<<<1, 1>>>(y);
    return cudaGetLastError();
}
