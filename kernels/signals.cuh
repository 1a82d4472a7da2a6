// Comparing signal values with thresholds.
#include "ordinals.cuh"

// The type in which a signal is compared: it holds each of its values exactly.
template <typename T> struct Compared { typedef f32 Type; };
template <> struct Compared<i32> { typedef f64 Type; };
template <> struct Compared<u32> { typedef f64 Type; };
template <> struct Compared<f64> { typedef f64 Type; };

template <typename T> __device__ __forceinline__ bool at_least(T value, T threshold) {
  return ordinal(value) >= ordinal(threshold);
}
