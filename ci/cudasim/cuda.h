// The CUDA language for g++. It is included before an unmodified .cu file.
#pragma once
#include <math.h>
#include <string.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ thread_local  // the library's thread-local segment is the shared memory

// ---- Provided by runtime.cpp ----

struct dim3 { unsigned x, y, z; };
using sim_u64 = unsigned long long;
extern "C" {
[[gnu::const]] dim3 sim_dimension(int which);
[[gnu::const]] int sim_lane();
// Waits for the block, and returns how many threads passed true.
int sim_barrier(int line, int predicate);
// Waits for the lanes in `mask`, collects their values in `all`, and returns the lanes present.
unsigned sim_warp(char operation, unsigned mask, sim_u64 value, sim_u64* all);
void sim_atomic(void* address, int size);
}
#define SIM_UNCHECKED [[gnu::no_sanitize("thread", "undefined")]] inline

#define threadIdx sim_dimension(0)
#define blockIdx sim_dimension(1)
#define blockDim sim_dimension(2)
#define gridDim sim_dimension(3)
#define __syncthreads() ((void)sim_barrier(__LINE__, 0))
#define __syncthreads_count(predicate) sim_barrier(__LINE__, !!(predicate))
#define __syncthreads_or(predicate) (__syncthreads_count(predicate) > 0)
constexpr int warpSize = 32;

// ---- Vector types, with CUDA's alignment ----

#define SIM_VECTORS(name, T)                                          \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                \
  struct __align__(4 * sizeof(T)) name##4 { T x, y, z, w; };          \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }          \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(float, float)

// ---- Warp operations ----

template <class T> SIM_UNCHECKED T sim_shuffle(unsigned mask, T value, int source) {
  sim_u64 bits = 0, all[32];
  memcpy(&bits, &value, sizeof value);
  sim_warp('s', mask, bits, all);  // absent lanes read as poison
  memcpy(&value, all + source, sizeof value);
  return value;
}
template <class T> SIM_UNCHECKED T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return sim_shuffle(mask, value, (sim_lane() & -width) + (source & (width - 1)));
}
template <class T> SIM_UNCHECKED T __shfl_up_sync(unsigned mask, T value, int by, int width = 32) {
  const int lane = sim_lane();
  return sim_shuffle(mask, value, lane % width >= by ? lane - by : lane);
}
template <class T> SIM_UNCHECKED T __shfl_down_sync(unsigned mask, T value, int by, int width = 32) {
  const int lane = sim_lane();
  return sim_shuffle(mask, value, lane % width + by < width ? lane + by : lane);
}
template <class T> SIM_UNCHECKED T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
  const int lane = sim_lane();
  return sim_shuffle(mask, value, (lane ^ flip) < (lane & -width) + width ? lane ^ flip : lane);
}
SIM_UNCHECKED unsigned __ballot_sync(unsigned mask, int predicate) {
  sim_u64 all[32];
  const unsigned present = sim_warp('b', mask, !!predicate, all);
  unsigned votes = 0;
  for (int lane = 0; lane < 32; lane++) votes |= unsigned(all[lane] & 1) << lane;
  return votes & present;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
SIM_UNCHECKED void __syncwarp(unsigned mask = ~0u) {
  sim_u64 all[32];
  sim_warp('w', mask, 0, all);
}

// ---- Arithmetic ----

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(sim_u64 x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return (sim_u64(high) << 32 | low) >> (by & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return (sim_u64(high) << 32 | low) << (by & 31) >> 32;
}
template <class To, class From> SIM_UNCHECKED To sim_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}
inline int __float_as_int(float value) { return sim_bits<int>(value); }
inline long long __double_as_longlong(double value) { return sim_bits<long long>(value); }
inline double __longlong_as_double(long long bits) { return sim_bits<double>(bits); }
template <class T> T __ldg(const T* address) { return *address; }
// As in CUDA, NaN loses.
template <class A, class B, class C = std::common_type_t<A, B>> C min(A a, B b) {
  return a != a || C(b) < C(a) ? b : a;
}
template <class A, class B, class C = std::common_type_t<A, B>> C max(A a, B b) {
  return a != a || C(b) > C(a) ? b : a;
}

// ---- Atomics. Fibers never pre-empt each other, so they need only be checked. ----

#define SIM_ATOMIC(name, result)                                                      \
  template <class T> SIM_UNCHECKED T name(T* address, std::common_type_t<T> value) {  \
    sim_atomic(address, sizeof value);                                                \
    const T old = *address;                                                           \
    *address = (result);                                                              \
    return old;                                                                       \
  }
SIM_ATOMIC(atomicAdd, old + value)
SIM_ATOMIC(atomicOr, old | value)
SIM_ATOMIC(atomicAnd, old & value)
SIM_ATOMIC(atomicMin, min(old, value))
SIM_ATOMIC(atomicMax, max(old, value))
SIM_ATOMIC(atomicExch, value)
template <class T>
SIM_UNCHECKED T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  sim_atomic(address, sizeof value);
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

// ---- For kernels.py: a kernel's parameters as NumPy type codes, and a call from a void*[] ----

template <class T> SIM_UNCHECKED void sim_describe(char*& text) {
  if constexpr (std::is_pointer_v<T>) {
    *text++ = '*';
    return sim_describe<std::remove_cv_t<std::remove_pointer_t<T>>>(text);
  } else if constexpr (std::is_arithmetic_v<T>) {
    *text++ = std::is_same_v<T, bool> ? 'b' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
    *text++ = '0' + sizeof(T);
  } else {
    *text++ = 'V';
  }
  *text++ = ' ';
}
template <class... Parameters> SIM_UNCHECKED const char* sim_signature(void (*)(Parameters...)) {
  static char signature[8 * sizeof...(Parameters) + 1];
  char* text = signature;
  (sim_describe<Parameters>(text), ...);
  return signature;
}
template <class... Parameters, size_t... I>
SIM_UNCHECKED void sim_call(void (*kernel)(Parameters...), void** values, std::index_sequence<I...>) {
  kernel(*(Parameters*)values[I]...);
}
template <class... Parameters> SIM_UNCHECKED void sim_call(void (*kernel)(Parameters...), void** values) {
  sim_call(kernel, values, std::index_sequence_for<Parameters...>());
}
#define SIM_EXPORT(...)                                                            \
  extern "C" const char* sim_parameters() { return sim_signature(&__VA_ARGS__); }  \
  extern "C" void sim_run(void** values) { sim_call(&__VA_ARGS__, values); }
