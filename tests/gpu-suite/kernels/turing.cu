// Built as sm_75 machine code only, so no later GPU can load it.
extern "C" __global__ void turing_only() {}
