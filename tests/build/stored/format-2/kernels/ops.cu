struct Pair { int first; float second; };
static __global__ void scale(float* y, float a) { y[threadIdx.x] *= a; }
extern "C" int launch(float* y) { scale<<<1, 32>>>(y, 2); return cudaGetLastError(); }
extern "C" int first_of(Pair pair) { return pair.first; }
