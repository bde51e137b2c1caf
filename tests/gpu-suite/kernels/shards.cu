// Built incrementally, and again with `only`.

// It compiles to nothing, but looks costly, so that each of its callers gets an image of its own.
#define EMPTY _Pragma("unroll") for (int i = 0; i < 0; i++);
#define EIGHT(x) x x x x x x x x
__device__ inline void bulk() { EIGHT(EIGHT(EMPTY)) }

__constant__ unsigned stride = 1;
__device__ unsigned tally;

static __device__ __noinline__ unsigned cube(unsigned x) { return x * x * x; }

extern "C" __global__ void add_to_tally() {
    bulk();
    atomicAdd(&tally, stride);
}

extern "C" __global__ void get_tally(unsigned* out) {
    bulk();
    *out = tally;
}

extern "C" __global__ void cubes(unsigned* values) {
    bulk();
    values[threadIdx.x] = cube(values[threadIdx.x]);
}

static __global__ void negated_cubes(unsigned* values) {
    bulk();
    values[threadIdx.x] = -cube(values[threadIdx.x]);
}
void* keep = (void*)negated_cubes;
