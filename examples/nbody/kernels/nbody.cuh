#pragma once

struct Body {
    float3 position;
    float mass;
    float3 velocity;
};

struct Physics {
    float gravity;
    float softening;
};

// The acceleration that `other` gives to a body at `position`.
__device__ float3 pull(float3 position, const Body& other);
