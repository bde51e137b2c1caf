extern "C" __global__ void ampere_only() {}
