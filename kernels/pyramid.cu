// The median pyramid's step and details. Both are bound by memory.
#include "common.cuh"

template <typename T, bool BINARY> struct Median {
  typedef T Result;
  static constexpr int PLANES = 1;
  __device__ static T of(int, T p, T q, T r, T s) {
    const T median = lesser(greater(p, lesser(lesser(q, r), s)), greater(greater(q, r), s));
    return BINARY ? median != 0 : median;
  }
};

// U is T, or its unsigned twin, in which the difference cannot overflow.
template <typename T, typename U, bool BINARY> struct Details {
  typedef U Result;
  static constexpr int PLANES = 3;
  __device__ static U of(int plane, T p, T q, T r, T s) {
    const T other = plane == 0 ? q : plane == 1 ? r : s;
    return BINARY ? (p != 0) != (other != 0) : U(greater(p, other)) - U(lesser(p, other));
  }
};

// Applies Rule to each 2x2 block of images (count, height, width); an odd side repeats its end.
// out: (Rule::PLANES, rows, columns), where `rows` counts through all the images.
// One thread per N blocks along a row. WHOLE: rows are whole, aligned vectors of 2 N values.
template <typename T, typename Rule, int N, bool WHOLE>
__global__ void halve(const T* __restrict__ images, typename Rule::Result* __restrict__ out, i64 rows,
                      int height, int width) {
  typedef Vector<T, 2 * N> Source;
  typedef Vector<typename Rule::Result, N> Target;
  const i64 row = (i64)blockIdx.x * blockDim.y + threadIdx.y;
  const int columns = (width + 1) / 2, column = (blockIdx.y * blockDim.x + threadIdx.x) * N;
  if (row >= rows || column >= columns) return;

  i64 source_row = 2 * row;
  int down = width;
  if (height % 2) {
    const i64 image = row / (height / 2 + 1);
    source_row -= image;
    if (source_row - image * height == height - 1) down = 0;
  }
  const T* corner = images + source_row * width + 2 * column;
  Source upper, lower;
  if (WHOLE) {
    upper = *(const Source*)corner, lower = *(const Source*)(corner + down);
  } else {
#pragma unroll
    for (int i = 0; i < 2 * N; i++) {
      const int x = min(i, width - 1 - 2 * column);
      upper.at[i] = corner[x], lower.at[i] = corner[down + x];
    }
  }
#pragma unroll
  for (int plane = 0; plane < Rule::PLANES; plane++) {
    Target result;
#pragma unroll
    for (int i = 0; i < N; i++)
      result.at[i] = Rule::of(plane, upper.at[2 * i], upper.at[2 * i + 1], lower.at[2 * i], lower.at[2 * i + 1]);
    typename Rule::Result* target = out + (plane * rows + row) * columns + column;
    if (WHOLE) {
      *(Target*)target = result;
    } else {
#pragma unroll
      for (int i = 0; i < N; i++)
        if (column + i < columns) target[i] = result.at[i];
    }
  }
}
