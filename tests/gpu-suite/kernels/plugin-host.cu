// Left unlinked: plugin-user.cu defines `plugin`, and calls `twice` in return.
extern "C" __device__ unsigned plugin(unsigned value);

extern "C" __device__ unsigned twice(unsigned value) { return 2 * value; }

extern "C" __global__ void apply_plugin(unsigned* value) { *value = plugin(*value); }
