#include <cutlass/gemm/device/gemm.h>

using cutlass::half_t;
using cutlass::layout::RowMajor;

// Half inputs, with float sums and results, on the tensor cores of Ampere and later.
using Gemm = cutlass::gemm::device::Gemm<half_t, RowMajor, half_t, RowMajor, float, RowMajor, float,
                                         cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

// c = a * b, where a is m x k and b is k x n. Returns null, or why it failed.
extern "C" const char* gemm(int m, int n, int k, const half_t* a, const half_t* b, float* c, cudaStream_t stream) {
    Gemm::Arguments arguments({m, n, k}, {a, k}, {b, n}, {c, n}, {c, n}, {1.0f, 0.0f});
    cutlass::Status status = Gemm::can_implement(arguments);
    if (status == cutlass::Status::kSuccess) status = Gemm()(arguments, nullptr, stream);
    return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}
