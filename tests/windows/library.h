/* Stands in for every header of Microsoft's C and C++ library. It declares only what CUDA's own
   headers need. */
#pragma once
#define _ACRTIMP
#define _CRTIMP
#define __CRTDECL __cdecl
#define NULL 0
#define INT_MAX 2147483647
#define UINT_MAX 0xffffffff

typedef unsigned __int64 size_t;
typedef unsigned __int64 uintptr_t;
typedef __int64 ptrdiff_t;
typedef long clock_t;
typedef char *va_list;

#ifdef __cplusplus
extern "C" {
unsigned short _byteswap_ushort(unsigned short);
unsigned long _byteswap_ulong(unsigned long);
unsigned __int64 _byteswap_uint64(unsigned __int64);
double _j0(double), _j1(double), _jn(int, double), _y0(double), _y1(double), _yn(int, double);
int atexit(void (*)(void));
__declspec(noreturn) void exit(int);
}

template <class T> bool signbit(T);
template <class T> bool isinf(T);
template <class T> bool isnan(T);
template <class T> bool isfinite(T);

namespace std {
template <bool, class T> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Condition, class T> using enable_if_t = typename enable_if<Condition, T>::type;
template <class T> constexpr bool is_arithmetic_v = !__is_class(T);
template <class A, class B> using _Common_float_type_t = double;
template <class T> constexpr T &&forward(T &value) { return static_cast<T &&>(value); }
}
#endif
