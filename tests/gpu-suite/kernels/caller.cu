extern __device__ unsigned mix(unsigned value);

extern "C" __global__ void mix_all(unsigned* values) {
    values[threadIdx.x] = mix(values[threadIdx.x]);
}
