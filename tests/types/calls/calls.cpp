#include <complex>
#include <cstdint>
struct Empty {};
struct Flags { float a, b; unsigned on : 1; };
struct Spaced { float a; alignas(8) float b; };
struct MoveOnly { MoveOnly(const MoveOnly&) = delete; MoveOnly(MoveOnly&&) = default; int n; };
struct Owner { ~Owner() {} uint32_t bits; };
struct Mixed { float a; double b; };
union Either { float f; int i; };
class Fp { uint32_t value; public: uint32_t get() const { return value; } };
struct FpExt { Fp parts[4]; };
struct Row { FpExt sum; int len; };
struct alignas(16) Wide { float x; };
struct __attribute__((packed)) Tagged { char tag; Wide value; };
struct __attribute__((packed, aligned(4))) Header { char kind; int len; };
struct alignas(32) Far { long x[4]; };
typedef uint64_t Handle;
struct Extent { int rows, columns; };
struct Boxed { const int* at; };
extern "C" {
float complex_float(std::complex<float> z, int n) { return z.real() * 100 + z.imag() * 10 + n; }
std::complex<double> complex_double(std::complex<double> z, int n) { return z * double(n); }
int after_empty(Empty, int n) { return n; }
Flags flags(Flags f) { return {f.b, f.a, !f.on}; }
Spaced spaced(Spaced s) { return {s.b, s.a}; }
int after_long_double(long double x, int n) { return n; }
int move_only(MoveOnly m) { return m.n; }
Owner owner() { return {7}; }
double mixed(Mixed m) { return m.a + m.b; }
int either(Either e) { return e.i; }
int call_back(int (*back)(int)) { return back(2); }
int ordinary(int a, int b) { return 10 * a + b; }
__attribute__((ms_abi)) int windows(int a, Spaced s) { return 10 * a + s.b; }
static int g(float a, int b) { return 10 * a + b; }
int aliased(float, int) __attribute__((alias("g")));
uint32_t last(const FpExt* x, Fp scale) { return x->parts[3].get() * scale.get(); }
int row_len(const Row* row, Handle more) { return row->len + more; }
float tagged(Tagged t, Header h) { return t.value.x + h.len; }
void far(Far) {}
int area(Extent a, const Extent* b) { return a.rows * b->columns; }
int unbox(Boxed a, const int* b) { return *a.at + *b; }
void* choose() { return (void*)g; }
int chosen(float a, int b) __attribute__((ifunc("choose")));
}
int mangled(Mixed m, short n) { return m.a + n; }
asm(".globl in_assembly; .type in_assembly, @function; in_assembly: ret");
struct Open { Open() {} int n; char c; };
#pragma pack(1)
struct Cut { char tag; [[no_unique_address]] Open open; };
#pragma pack()
extern "C" int cut_size(const Cut*) { return sizeof(Cut); }
