#include <cub/block/block_reduce.cuh>

constexpr unsigned BLOCK = 256;

template <class T>
__global__ void __launch_bounds__(BLOCK) sum(unsigned n, const T* x, T* total) {
    using Reduce = cub::BlockReduce<T, BLOCK>;
    __shared__ typename Reduce::TempStorage storage;
    unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    T partial = Reduce(storage).Sum(i < n ? x[i] : T(0));
    if (threadIdx.x == 0) atomicAdd(total, partial);
}
