__device__ unsigned mix(unsigned value) { return value * 2654435761u ^ 0x5bd1e995u; }
