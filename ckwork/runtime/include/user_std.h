// The few names of std that kernels use. Run-time compilers have no C++ library, and hipRTC has scraps of one.

namespace __ck_std {
using ::size_t;
using ::abs, ::ceil, ::cos, ::erf, ::exp, ::exp2, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::isfinite, ::isinf;
using ::isnan, ::log, ::log1p, ::log2, ::pow, ::round, ::sin, ::sqrt, ::tan, ::tanh;

template <class T> __CK_FN constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> __CK_FN constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> __CK_FN constexpr T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }
template <class T> __CK_FN void swap(T& a, T& b) {
    T first = a;
    a = b, b = first;
}

template <class A, class B> struct is_same { static constexpr bool value = false; };
template <class A> struct is_same<A, A> { static constexpr bool value = true; };
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;

template <class T> struct numeric_limits {
    static constexpr bool is_float = T(0.5) != 0, is_signed = T(-1) < 0;
    static __CK_FN constexpr T max() { return is_float ? T(sizeof(T) == 4 ? FLT_MAX : DBL_MAX) : T(~0ull >> (64 - 8 * sizeof(T) + is_signed)); }
    static __CK_FN constexpr T lowest() { return is_float ? -max() : is_signed ? -max() - 1 : 0; }
    static __CK_FN constexpr T min() { return is_float ? T(sizeof(T) == 4 ? FLT_MIN : 2.2250738585072014e-308) : lowest(); }
    static __CK_FN constexpr T epsilon() { return T(sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON); }
    static __CK_FN T infinity() { return is_float ? T(INFINITY) : 0; }
    static __CK_FN T quiet_NaN() { return is_float ? T(NAN) : 0; }
};
}  // namespace __ck_std
#define std __ck_std
