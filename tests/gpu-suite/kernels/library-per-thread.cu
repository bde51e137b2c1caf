// This file is built with --default-stream=per-thread, so its launch goes to the caller's own stream.
static __global__ void increment(unsigned* values) { values[threadIdx.x]++; }

extern "C" int increment_on_default_stream(unsigned* values, unsigned n) {
    increment<<<1, n>>>(values);
    return cudaGetLastError();
}
