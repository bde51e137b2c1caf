// Dynamic parallelism: each thread of the parent launches a grid that fills one row.
__global__ void fill_row(unsigned* row, unsigned first) { row[threadIdx.x] = first + threadIdx.x; }

extern "C" __global__ void fill_rows(unsigned* out) {
    fill_row<<<1, 32>>>(out + 32 * threadIdx.x, 32 * threadIdx.x + 1);
}
