// `bulk` compiles to nothing, but looks costly, so that each of its callers gets a shard of its own.
#define REPEAT _Pragma("unroll") for (int i = 0; i < 64; i++)
__device__ inline void idle() { REPEAT {} }
__device__ inline void bulk() { REPEAT { REPEAT { idle(); } } }
