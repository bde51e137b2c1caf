#include <cuda_fp16.h>
extern "C" __global__ void shared_name(__half h) {}
