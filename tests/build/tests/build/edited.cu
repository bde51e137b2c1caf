// The subject of the tests of shards: something of each kind that an edit can touch.

extern "C" __device__ int printf(const char*, ...);

// It compiles to nothing, but looks costly, so that each of its callers gets a shard of its own.
#define REPEAT _Pragma("unroll") for (int i = 0; i < 64; i++)
__device__ inline void idle() { REPEAT {} }
__device__ inline void bulk() { REPEAT { REPEAT { idle(); } } }

struct Pair {
    int first;
    float second;
};

__constant__ int table[4] = {
    1, 2, 3, 4,
};

static const __device__ int primes[4] = {
    2, 3, 5, 7,
};

__device__ unsigned counter;
__device__ float unused;

#define SCALE(x) \
    ((x) * 3 + 2)

static __device__ __forceinline__ float helper(const float* in, int n) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        sum = sum * 2 + in[i * n];
    }
    return sum;
}

template <int N> __global__ void fill(int* out) {
    bulk();
    out[threadIdx.x] = N + primes[*out];
}
template __global__ void fill<1>(int*);

extern "C" __global__ void add(const float* __restrict__ in, float* __restrict__ out, int n) {
    bulk();
    out[0] = helper(in, n) + in[1];
    out[1] = in[1];
}

extern "C" __global__ void add_pairs(Pair* pairs) {
    printf("pairs\n");
    pairs[1].second = pairs[0].second + SCALE(pairs[0].first);
}

extern "C" __global__ void count(int* out) {
    bulk();
    counter = counter + table[*out];
}

extern "C" __global__ void print(const float* in, int n) {
    bulk();
    printf("%f\n", helper(in, n) + 1.0);
    printf("pairs\n");
}

extern "C" __global__ void read_counter(unsigned* out) {
    bulk();
    *out = counter + 1;
}

extern "C" __global__ void literals() {
    bulk();
    *(long long volatile*)8 = -1; // Integer
    *(double volatile*)8 = 0.0; // Float
    *(float volatile*)8 = __builtin_nanf("1"); // Nan
    *(int volatile*)8 = 'a'; // Character
    *(const void* volatile*)8 = "a\0b"; // Text
    *(bool volatile*)8 = true; // Boolean
}

static __global__ void hidden(int* out) {
    bulk();
    *out = SCALE(*out) + 5;
}
void* keep = (void*)hidden;
