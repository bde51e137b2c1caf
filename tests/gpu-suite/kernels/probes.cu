// Tells which of the module's images the driver chose: its architecture, and whether it is an `a` target.
extern "C" __global__ void chosen_image(unsigned* out) {
    out[0] = __CUDA_ARCH__ / 10;
#if defined(__CUDA_ARCH_SPECIFIC__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
    out[1] = 1;
#endif
}
