#define TILE 16
struct Params { int rows; float scale; };
#if __has_include("local.h")
#include "local.h"
#endif
extern "C" __global__ void widen(const char* from, int* to) { *to = *from; }
