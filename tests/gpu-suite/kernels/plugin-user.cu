extern "C" __device__ unsigned twice(unsigned value);

extern "C" __device__ unsigned plugin(unsigned value) { return twice(value) + value; }
