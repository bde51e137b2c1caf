// Shows how cicc treats an architecture. It is never run, and needs no preprocessor: the words in
// capitals are replaced with attributes. Architectures differ less in their instructions than in
// the optimiser's heuristics, so it has many shapes of loop and address.

typedef unsigned long long u64;
struct alignas(32) Wide { float v[8]; };
struct BUILTIN uint3 { unsigned x, y, z; };
struct Block { u64 words[24]; };
extern "C" {
BUILTIN extern const uint3 threadIdx, blockIdx, blockDim;
BUILTIN DEVICE void __syncthreads();
DEVICE float __nv_sinf(float), __nv_expf(float), __nv_tanhf(float), __nv_rsqrtf(float);
DEVICE float __nv_powf(float, float), __nv_fmaxf(float, float), __nv_fast_tanhf(float);
DEVICE double __nv_log(double), __nv_sqrt(double);
}

template <class Index> DEVICE Index offset(Index i, u64 rank, const u64* sizes, const u64* steps) {
    Index sum = 0;
    for (unsigned d = 0; d < rank; d++) {
        unsigned axis = rank - 1 - d;
        sum += i % sizes[axis] * steps[axis];
        i /= sizes[axis];
    }
    return sum;
}

template <class T, class Index> KERNEL void gather(u64 n, u64 rank, const u64* shape, const T* in, T* out) {
    unsigned width = blockDim.x;
    bool is_dense = true;
    for (unsigned d = 0; d < rank; d++) is_dense &= shape[rank + d] == shape[d];
    for (Index i = blockIdx.x * width + threadIdx.x; i < n; i += width) {
        Index to = offset(i, rank / 2, shape + 2 * rank, shape + 3 * rank);
        out[to] += in[is_dense ? i : offset(i, rank, shape, shape + rank)];
    }
}
template KERNEL void gather<float, unsigned>(u64, u64, const u64*, const float*, float*);
template KERNEL void gather<short, u64>(u64, u64, const u64*, const short*, short*);

template <class T> KERNEL void rows(const T* in, T* out, const T* gain, int columns, int step) {
    SHARED T best[256];
    SHARED unsigned where[256];
    int row = blockIdx.x, thread = threadIdx.x;
    u64 lane = thread;
    best[lane] = 0;
    for (int c = thread; c < columns; c += step) {
        if (in[row * columns + c] > best[lane]) best[lane] = in[row * columns + c], where[lane] = c;
    }
    for (int half = blockDim.x / 2; half > 0; half >>= 1) {
        __syncthreads();
        if (lane < half && best[lane + half] > best[lane]) {
            best[lane] = best[lane + half];
            where[lane] = where[lane + half];
        }
    }
    if (gain) for (int c = thread; c < columns; c += step) out[row * columns + c] = in[row * columns + c] * gain[c];
    else for (int c = thread; c < columns; c += step) out[row * columns + c] = in[row * columns + c] / best[0] + where[0];
}
template KERNEL void rows<double>(const double*, double*, const double*, int, int);
template KERNEL void rows<unsigned char>(const unsigned char*, unsigned char*, const unsigned char*, int, int);

KERNEL void tile(const float* __restrict__ a, const Wide* __restrict__ b, Wide* __restrict__ c, int n) {
    int thread = threadIdx.x;
    Wide sums[4] = {};
    for (int k = 0; k < n; k++) {
        Wide row = b[k * n + thread];
        for (int i = 0; i < 4; i++) for (int j = 0; j < 8; j++) sums[i].v[j] += a[i * n + k] * row.v[j];
    }
    for (int i = 0; i < 4; i++) c[i * n + thread] = sums[i];
}

DEVICE int steps(int n) { return n < 2 ? n : steps(n - 1) + steps(n - 2); }

KERNEL void scalars(float* f, double* d, int* i, u64* u, Block block, Block* blocks) {
    f[0] = __nv_sinf(f[1]) + __nv_expf(f[2]) + __nv_tanhf(f[3]) + __nv_fast_tanhf(f[4]) + __nv_rsqrtf(f[5]);
    f[6] = __nv_fmaxf(__nv_fmaxf(f[7], f[8]), f[9]) / __nv_powf(f[10], f[11]);
    d[0] = __nv_log(d[1]) / __nv_sqrt(d[2]);
    u[0] = (u[1] < u[2] ? u[1] : u[2]) + u[3] / u[4] + (u[5] << 7 | u[5] >> 57) + block.words[i[0]];
    blocks[i[1]] = blocks[i[2]];
    switch (i[3]) {
        case 0: i[4] = steps(i[5]); break;
        case 1: i[6] = i[7] % 10; break;
        case 2: i[8] = i[9] < 0 ? -i[9] : i[9]; break;
        case 3: i[10] = (i[11] >> 4 & 15) * (signed char)i[12]; break;
        case 4: i[13] = f[12]; break;
    }
}
