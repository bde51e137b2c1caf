extern __device__ unsigned mix(unsigned value);

static __global__ void mix_each(unsigned* values) { values[threadIdx.x] = mix(values[threadIdx.x]); }

extern "C" int mix_values(unsigned* values, unsigned n, cudaStream_t stream) {
    mix_each<<<1, n, 0, stream>>>(values);
    return cudaGetLastError();
}
