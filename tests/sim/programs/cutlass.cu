// CUTLASS's sm_80 GEMMs, which use `cp.async`, `ldmatrix` and `mma`, against its host reference.

#include <cutlass/gemm/device/gemm.h>
#include <cutlass/util/host_tensor.h>
#include <cutlass/util/reference/host/gemm.h>
#include <cutlass/util/reference/host/tensor_compare.h>
#include <cutlass/util/reference/host/tensor_fill.h>

#include "check.cuh"

using namespace cutlass;

// The operands are small integers, so every sum is exact.
template <class In, class Out, class LayoutA, class LayoutB, int DEPTH, class Instruction> void check(int m, int n, int k) {
    using Row = layout::RowMajor;
    using Gemm = gemm::device::Gemm<In, LayoutA, In, LayoutB, Out, Row, Out, arch::OpClassTensorOp, arch::Sm80,
                                    gemm::GemmShape<64, 64, DEPTH>, gemm::GemmShape<32, 32, DEPTH>, Instruction>;
    HostTensor<In, LayoutA> a({m, k});
    HostTensor<In, LayoutB> b({k, n});
    HostTensor<Out, Row> c({m, n}), d({m, n}), wanted({m, n});
    reference::host::TensorFillRandomUniform(a.host_view(), 1, 2, -2, 0);
    reference::host::TensorFillRandomUniform(b.host_view(), 2, 2, -2, 0);
    reference::host::TensorFillRandomUniform(c.host_view(), 3, 2, -2, 0);
    a.sync_device(), b.sync_device(), c.sync_device();
    CHECK(Gemm()({{m, n, k}, a.device_ref(), b.device_ref(), c.device_ref(), d.device_ref(), {Out(2), Out(1)}}) == Status::kSuccess);
    finish();
    d.sync_host();
    reference::host::Gemm<In, LayoutA, In, LayoutB, Out, Row, Out, Out>()(
        {m, n, k}, Out(2), a.host_ref(), b.host_ref(), Out(1), c.host_ref(), wanted.host_ref(), Out(0));
    CHECK(reference::host::TensorEquals(d.host_view(), wanted.host_view()));
}

int main() {
    using Row = layout::RowMajor;
    using Column = layout::ColumnMajor;
    using gemm::GemmShape;
    check<half_t, float, Row, Column, 32, GemmShape<16, 8, 16>>(200, 136, 264);
    check<half_t, half_t, Column, Row, 32, GemmShape<16, 8, 16>>(72, 64, 96);
    check<bfloat16_t, float, Row, Row, 32, GemmShape<16, 8, 16>>(72, 136, 104);
    check<tfloat32_t, float, Row, Column, 16, GemmShape<16, 8, 8>>(70, 68, 52);
    check<int8_t, int32_t, Row, Column, 64, GemmShape<16, 8, 32>>(70, 80, 208);
    check<int4b_t, int32_t, Row, Column, 128, GemmShape<16, 8, 64>>(70, 80, 288);
    check<double, double, Column, Row, 16, GemmShape<8, 8, 4>>(70, 66, 50);
    puts("all right");
}
