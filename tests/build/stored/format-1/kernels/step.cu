#include "types.h"
__constant__ float weights[STEPS];
__global__ void step(Params p, const void* any, double* out, bool flag) {
    *out = flag && any ? p.gravity.y * weights[1] : p.bits.real;
}
