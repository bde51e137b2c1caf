#include <cstddef>
#include <cstdint>
#include <stdexcept>
struct CUstream_st;
enum Status { Ok, Failed };
struct Batch { const float* rows; uint32_t count; Batch* next; };
struct Pair { float x, y; };
struct Outcome { int code; char* message; };
struct __half { unsigned short bits; };
extern "C" int scale(float* y, float a, uint32_t n, CUstream_st* stream) { while (n--) y[n] *= a; return 7; }
extern "C" void copy(void* d_Dst, const void* d_Src) {}
extern "C" Status total(const Batch* batch, double* sum) { *sum = batch->rows[batch->count - 1]; return Ok; }
extern "C" Pair swap(Pair p) { return {p.y, p.x}; }
extern "C" Outcome attempt(uint8_t* data, bool quick, long size) { return {}; }
extern "C" void tables(const uint32_t* blocks, const __half* values, CUstream_st** streams) {}
extern "C" int log_all(int (*each)(int), ...) { return each(1); }
extern "C" void fails() { throw std::runtime_error("from C++"); }
int mangled(int a) { return a; }
#if REAL
extern "C" void repack(int a, int b, int c) {}
#else
extern "C" void repack(int a, int b) {}
#endif
extern "C" void in_both(int) {}
constexpr unsigned lanes = 8;
struct Unused { const char* label; };
extern "C" void report(Status status) {}
