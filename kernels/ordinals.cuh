// Floats as integers, which have atomic minima.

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

__device__ __forceinline__ f64 from_ordinal(i64 number) {
  return number < 0 ? -__longlong_as_double(-number) : __longlong_as_double(number);
}
