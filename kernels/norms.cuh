// Distances built up one axis at a time. Euclidean ones are squared until they are final.
#define INFINITE __longlong_as_double(0x7ff0000000000000LL)

enum Norm { CHEBYSHEV, CITYBLOCK, EUCLIDEAN };

template <Norm NORM, typename T> __device__ __forceinline__ T cost(T difference, T unit) {
  const T length = difference * unit;
  return NORM == EUCLIDEAN ? length * length : fabs(length);
}

template <Norm NORM, typename T> __device__ __forceinline__ T join(T total, T part) {
  return NORM == CHEBYSHEV ? max(total, part) : total + part;
}
