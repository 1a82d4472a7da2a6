// Comparing signal values with thresholds.

// The type in which a signal is compared: it holds each of its values exactly.
template <typename T> struct Compared { typedef f32 Type; };
template <> struct Compared<i32> { typedef f64 Type; };
template <> struct Compared<u32> { typedef f64 Type; };
template <> struct Compared<f64> { typedef f64 Type; };

// An integer in the same order as a float that is not NaN. CuPy compiles with flush-to-zero, under
// which comparing the floats themselves would take 1e-40 for 0.
__device__ __forceinline__ i32 ordinal(f32 value) {
  const i32 bits = __float_as_int(value);
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}
__device__ __forceinline__ i64 ordinal(f64 value) {
  const i64 bits = __double_as_longlong(value);
  return bits < 0 ? -(bits & 0x7fffffffffffffffLL) : bits;
}

template <typename T> __device__ __forceinline__ bool at_least(T value, T threshold) {
  return ordinal(value) >= ordinal(threshold);
}
