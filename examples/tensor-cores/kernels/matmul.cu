#include <cuda_bf16.h>
#include <mma.h>

using Input = __nv_bfloat16;
using Output = float;
constexpr unsigned TILE = 16, WARP = 32;

// c = a * b for square row-major matrices. Each block is one warp, and computes one tile.
extern "C" __global__ void matmul(unsigned n, const Input* a, const Input* b, Output* c) {
    unsigned row = blockIdx.y * TILE, column = blockIdx.x * TILE;
#if __CUDA_ARCH__ >= 800
    using namespace nvcuda::wmma;
    fragment<matrix_a, TILE, TILE, TILE, Input, row_major> left;
    fragment<matrix_b, TILE, TILE, TILE, Input, row_major> right;
    fragment<accumulator, TILE, TILE, TILE, Output> tile;
    fill_fragment(tile, 0);
    for (unsigned k = 0; k < n; k += TILE) {
        load_matrix_sync(left, a + row * n + k, n);
        load_matrix_sync(right, b + k * n + column, n);
        mma_sync(tile, left, right, tile);
    }
    store_matrix_sync(c + row * n + column, tile, n, mem_row_major);
#else
    // Older tensor cores have no bf16.
    for (unsigned cell = threadIdx.x; cell < TILE * TILE; cell += WARP) {
        unsigned i = row + cell / TILE, j = column + cell % TILE;
        Output total = 0;
        for (unsigned k = 0; k < n; k++) total += Output(a[i * n + k]) * Output(b[k * n + j]);
        c[i * n + j] = total;
    }
#endif
}
