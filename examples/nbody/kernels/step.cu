#include "nbody.cuh"

__global__ void step(unsigned n, float dt, const Body* before, Body* after) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Body body = before[i];
    for (unsigned j = 0; j < n; j++) {
        float3 a = pull(body.position, before[j]);
        body.velocity = {body.velocity.x + a.x * dt, body.velocity.y + a.y * dt, body.velocity.z + a.z * dt};
    }
    float3 p = body.position, v = body.velocity;
    body.position = {p.x + v.x * dt, p.y + v.y * dt, p.z + v.z * dt};
    after[i] = body;
}
