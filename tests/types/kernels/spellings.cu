// Kernels whose names can be written in many ways.

enum class Mode { Sum, Max };
namespace a { struct Tag {}; }
namespace b { struct Tag {}; }

namespace img {
template <class T, short N> __global__ void paint(T* out) {}
template __global__ void paint<unsigned, 4>(unsigned*);
template __global__ void paint<float, -4>(float*);
}

template <class T> __global__ void tagged() {}
template __global__ void tagged<a::Tag>();
template __global__ void tagged<b::Tag>();

template <char C> __global__ void letter() {}
template __global__ void letter<'a'>();
template __global__ void letter<','>();
template __global__ void letter<(char)-56>();

template <Mode M> __global__ void fold() {}
template __global__ void fold<Mode::Sum>();
template __global__ void fold<Mode::Max>();

template <class T, int N = 3, class Sum = T>
__global__ void __launch_bounds__(64) pad(T* out) {}
template __global__ void pad<float>(float*);
template __global__ void pad<double, 8>(double*);

typedef short Narrow;
template <class T, int N = sizeof(T) * 2> __global__ void widen(T* out) {}

template <class T> __global__ void op() {}
template __global__ void op<float>();
namespace fast {
template <class T> __global__ void op() {}
template __global__ void op<float>();
template __global__ void op<double>();
}
