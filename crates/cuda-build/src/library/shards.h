// This has nvcc's stub register its kernels and variables once for each shard, and passes each on
// only for the shard that holds it. Another object defines FATBINS and PLACES.
#include "fatbinary_section.h"

extern "C" {
extern const unsigned long long FATBINS[];
// The number of shards and of symbols, each shard's offset in FATBINS, and then for each symbol
// the offset of its name in this table and its shard. The symbols are sorted.
extern const unsigned PLACES[];
}

static unsigned __cuda_embed_shard;
static struct __cuda_embed_registered {
    __fatBinC_Wrapper_t wrapper;
    void** handle;
}* __cuda_embed_shards;

static bool __cuda_embed_is_here(const char* symbol) {
    const unsigned* rows = PLACES + 2 + PLACES[0];
    for (unsigned low = 0, high = PLACES[1]; low < high;) {
        unsigned middle = low + (high - low) / 2;
        int order = strcmp(symbol, (const char*)PLACES + rows[2 * middle]);
        if (order == 0) return rows[2 * middle + 1] == __cuda_embed_shard;
        if (order < 0) high = middle; else low = middle + 1;
    }
    return __cuda_embed_shard == 0;
}

static void __cuda_embed_unregister(void) {
    for (unsigned shard = 0; shard < PLACES[0]; shard++) {
        __cudaUnregisterFatBinary(__cuda_embed_shards[shard].handle);
    }
}

static void __cuda_embed_register(void (*callback)(void**)) {
    __cuda_embed_shards = (__cuda_embed_registered*)calloc(PLACES[0], sizeof *__cuda_embed_shards);
    if (!__cuda_embed_shards) abort();
    for (__cuda_embed_shard = 0; __cuda_embed_shard < PLACES[0]; __cuda_embed_shard++) {
        __cuda_embed_registered* shard = __cuda_embed_shards + __cuda_embed_shard;
        shard->wrapper.magic = FATBINC_MAGIC;
        shard->wrapper.version = FATBINC_VERSION;
        shard->wrapper.data = FATBINS + PLACES[2 + __cuda_embed_shard] / sizeof *FATBINS;
        shard->handle = __cudaRegisterFatBinary(&shard->wrapper);
        if (callback) callback(shard->handle);
        __cudaRegisterFatBinaryEnd(shard->handle);
    }
    atexit(__cuda_embed_unregister);
}

#undef __cudaRegisterBinary
#define __cudaRegisterBinary(callback) __cuda_embed_register((void (*)(void**))(callback))
#define __cudaRegisterFunction(handle, host, device, name, ...) \
    (__cuda_embed_is_here(name) ? __cudaRegisterFunction(handle, host, device, name, __VA_ARGS__) : (void)0)
#define __cudaRegisterVar(handle, host, device, name, ...) \
    (__cuda_embed_is_here(name) ? __cudaRegisterVar(handle, host, device, name, __VA_ARGS__) : (void)0)
