# 1 "<cuda-embed>"
namespace __cuda_embed {
template <class T> struct Identity { typedef T type; };
// `T` if it is a complete class, and else `char`. The `sizeof` makes cicc describe its members.
template <class T, bool = __is_class(T) || __is_union(T), class = void> struct Class : Identity<char> {};
template <class T> struct Class<T, true, decltype(void(sizeof(T)))> : Identity<T> {};

// The same for what `T` points to, or is an array of.
template <class T> struct Held : Class<T> {};
template <class T> struct Held<T*> : Held<T> {};
template <class T> struct Held<T&> : Held<T> {};
template <class T> struct Held<T&&> : Held<T> {};
template <class T> struct Held<const T> : Held<T> {};
template <class T, decltype(sizeof 0) N> struct Held<T[N]> : Held<T> {};
template <class T, decltype(sizeof 0) N> struct Held<const T[N]> : Held<T> {};

// The first value between the braces of an aggregate is its first base, if it has one.
template <bool> struct If {};
template <> struct If<true> : Identity<void> {};
template <class T> struct Base {
    template <class B, class = typename If<__is_base_of(B, T) && !__is_base_of(T, B)>::type> operator B();
};
template <class T, class = void> struct StartsWithBase { enum { value = 0 }; };
template <class T> struct StartsWithBase<T, decltype(void(T{Base<T>()}))> { enum { value = 1 }; };

// In C++11 and C++20 this is no aggregate, though MSVC returns it as one.
struct Defaulted { Defaulted() = default; int member = 0; };

template <class T, bool = __is_class(T) || __is_union(T)> struct Flags { enum { value = 2 + 4 + 8 }; };
template <class T> struct Flags<T, true> {
    enum {
        has_trivial_copy = __has_trivial_copy(T) && __is_constructible(T, const T&),
        is_plain = __is_aggregate(T) && !StartsWithBase<T>::value && __is_trivially_assignable(T&, const T&),
        may_be_plain = !__is_aggregate(T) && !__is_aggregate(Defaulted),
        value = 1 + 2 * has_trivial_copy + 4 * __has_trivial_destructor(T) + 8 * is_plain + 16 * may_be_plain
    };
};

template <class... T> struct Facts { char end; };
template <class T, class... Rest> struct Facts<T, Rest...> {
    char flags[1 + Flags<typename Class<T>::type>::value];
    char align[alignof(typename Held<T>::type)];
    Facts<Rest...> rest;
};
template <class R, class... A> Facts<A..., R> facts_of(R (*)(A...));
}
