#include <cuda_bf16.h>
#include <mma.h>

// c = a * b for square row-major matrices. One warp computes each 16 x 16 tile.
extern "C" __global__ void matmul(unsigned n, const __nv_bfloat16* a, const __nv_bfloat16* b, float* c) {
    unsigned row = blockIdx.y * 16, column = blockIdx.x * 16;
#if __CUDA_ARCH__ >= 800
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> left;
    fragment<matrix_b, 16, 16, 16, __nv_bfloat16, row_major> right;
    fragment<accumulator, 16, 16, 16, float> tile;
    fill_fragment(tile, 0.0f);
    for (unsigned k = 0; k < n; k += 16) {
        load_matrix_sync(left, a + row * n + k, n);
        load_matrix_sync(right, b + k * n + column, n);
        mma_sync(tile, left, right, tile);
    }
    store_matrix_sync(c + row * n + column, tile, n, mem_row_major);
#else
    // Older tensor cores have no bf16.
    for (unsigned cell = threadIdx.x; cell < 256; cell += 32) {
        unsigned i = row + cell / 16, j = column + cell % 16;
        float total = 0;
        for (unsigned k = 0; k < n; k++) total += __bfloat162float(a[i * n + k]) * __bfloat162float(b[k * n + j]);
        c[i * n + j] = total;
    }
#endif
}
