template <class T, int N> __global__ void fill(T* x) { *x = N; }
