#include "nbody.cuh"

__constant__ Physics PHYSICS;

__device__ float3 pull(float3 position, const Body& other) {
    float3 d = {other.position.x - position.x, other.position.y - position.y, other.position.z - position.z};
    float squared = d.x * d.x + d.y * d.y + d.z * d.z + PHYSICS.softening;
    float scale = PHYSICS.gravity * other.mass / (squared * sqrtf(squared));
    return {d.x * scale, d.y * scale, d.z * scale};
}
