extern "C" __global__ void fill(int* x) { *x = 1; }
