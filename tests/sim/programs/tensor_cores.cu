// `wmma` in each type, shape and layout, against a loop on the host. Small integers make sums exact.

#include <cuda_bf16.h>
#include <mma.h>

#include "check.cuh"

using namespace nvcuda::wmma;

template <int M, int N, int K, class Fragment, class Layout, class In, class Out>
__global__ void multiply(const In* a, const In* b, Out* c) {
    constexpr bool BY_ROW = std::is_same_v<Layout, row_major>;
    fragment<matrix_a, M, N, K, Fragment, Layout> left;
    fragment<matrix_b, M, N, K, Fragment, Layout> right;
    fragment<accumulator, M, N, K, Out> sum;
    load_matrix_sync(left, a, 32);
    load_matrix_sync(right, b, 32);
    load_matrix_sync(sum, c, 32, BY_ROW ? mem_row_major : mem_col_major);
    mma_sync(sum, left, right, sum);
    for (Out& element : sum.x) element = element + element;
    store_matrix_sync(c, sum, 32, BY_ROW ? mem_row_major : mem_col_major);
}

template <int M, int N, int K, class In, class Out, class Fragment, class Layout> void check_layout() {
    std::mt19937 random(M + K);
    In *a = managed<In>(1024), *b = managed<In>(1024);
    Out* c = managed<Out>(1024);
    int least = std::is_unsigned_v<In> ? 0 : -3;
    for (int i = 0; i < 1024; i++) a[i] = In(least + int(random() % 7)), b[i] = In(least + int(random() % 7)), c[i] = Out(i % 9);
    multiply<M, N, K, Fragment, Layout><<<1, 32>>>(a, b, c);
    finish();
    auto at = [](int row, int column) { return std::is_same_v<Layout, row_major> ? 32 * row + column : 32 * column + row; };
    for (int row = 0; row < 32; row++)
        for (int column = 0; column < 32; column++) {
            float sum = at(row, column) % 9;
            for (int k = 0; k < K; k++) sum += (float)a[at(row, k)] * (float)b[at(k, column)];
            CHECK((float)c[at(row, column)] == (row < M && column < N ? 2 * sum : at(row, column) % 9));
        }
}

template <int M, int N, int K, class In, class Out, class Fragment = In> void check() {
    check_layout<M, N, K, In, Out, Fragment, row_major>();
    check_layout<M, N, K, In, Out, Fragment, col_major>();
}

template <class In, class Out> void check_shapes() {
    check<16, 16, 16, In, Out>();
    check<32, 8, 16, In, Out>();
    check<8, 32, 16, In, Out>();
}

int main() {
    check_shapes<half, float>();
    check_shapes<half, half>();
    check_shapes<__nv_bfloat16, float>();
    check_shapes<signed char, int>();
    check_shapes<unsigned char, int>();
    check<16, 16, 8, float, float, precision::tf32>();
    check<8, 8, 4, double, double>();
    puts("all right");
}
