#pragma once
enum class Mode : int { Slow, Fast };
union Bits { float real; unsigned whole; };
struct alignas(16) Params { float3 gravity; Mode mode; Bits bits; char name[4]; Params* next; };
