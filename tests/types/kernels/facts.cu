// Numbers and types that Rust gets from the compiler.

#include "params.h"

#define TILE_DIM 4
#define FILTER_NAME "box"

template <class T> struct Config {
    static constexpr T gain = T(3) / 4;
};
constexpr short taps[3] = {1, -2, 3};

namespace img {
enum class Edge : unsigned char { Clamp, Wrap = 7 };
struct Filter {
    Edge edge;
    double bias;
};
constexpr Filter default_filter = {Edge::Wrap, 0.5};

// No signature names these.
using Index = unsigned short;
struct alignas(16) Header {
    Index rows;
    Filter filter;
};
}

namespace rows { struct Cell { int row; }; using Count = short; }
namespace columns { struct Cell { double column; }; using Count = unsigned; }
struct Owner {
    float* data;
    int len;
    ~Owner();
};

// The constants as device code sees them.
__global__ void report_constants(double* out) {
    constexpr short tap = taps[1];
    const double all[] = {TILE_DIM, Config<float>::gain, double(tap), double(img::Edge::Wrap), img::default_filter.bias};
    for (double value : all) *out++ = value;
}

__global__ void read_header(double* out, const void* headers) {
    const img::Header& second = static_cast<const img::Header*>(headers)[1];
    *out = second.rows + second.filter.bias;
}

__global__ void weight_of(double* out, Inner inner) { *out = inner.weight; }

// Members that share their bytes.
struct Nothing {};
struct EmptyFirst {
    [[no_unique_address]] Nothing nothing;
    int count;
};
struct Padded {
    int wide;
    char narrow;
    __device__ Padded() {}
};
struct InPadding {
    [[no_unique_address]] Padded padded;
    char tucked;
};
struct Overlaid {
    EmptyFirst first;
    InPadding inside;
};

__global__ void read_overlaid(double* out, const Overlaid* items) {
    *out = items[1].first.count + items[1].inside.tucked;
}
