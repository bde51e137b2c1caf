// nvcc's stub registers `__fatDeviceText`. Another object defines FATBINS.
#include "fatbinary_section.h"

extern "C" {
extern const unsigned long long FATBINS[];
#ifdef _MSC_VER
#pragma section(".nvFatBinSegment", read)
__declspec(allocate(".nvFatBinSegment")) __declspec(align(8))
#else
__attribute__((aligned(8), section(".nvFatBinSegment")))
#endif
static const __fatBinC_Wrapper_t __fatDeviceText = {FATBINC_MAGIC, FATBINC_VERSION, FATBINS, 0};
}
