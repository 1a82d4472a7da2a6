// One-dimensional window passes along any axis.
#include "common.cuh"

enum Fold { MIN_OF_SUMS, MIN_OF_MAXIMA, MAX_OF_MINIMA, SUM };

// out[o, i, x] folds values[o, i + d - before, x] with costs[d], over the d that stay on the line.
// Both arrays are (outer, length, inner), `size` in all. One thread per element, so that a warp
// reads adjacent elements whichever the axis.
template <typename T, Fold FOLD>
__global__ void fold_lines(const T* __restrict__ values, const T* __restrict__ costs, T* __restrict__ out,
                           i64 size, int length, i64 inner, int count, int before) {
  const i64 index = thread_index();
  if (index >= size) return;
  const int i = index / inner % length;
  const int first = max(before - i, 0), stop = min(count, length + before - i);
  const T* neighbour = values + index + (first - before) * inner;
  T result = FOLD == MIN_OF_SUMS || FOLD == MIN_OF_MAXIMA ? values[index] : 0;
#pragma unroll 4
  for (int d = first; d < stop; d++, neighbour += inner) {
    if (FOLD == MIN_OF_SUMS) result = lesser(result, T(*neighbour + costs[d]));
    if (FOLD == MIN_OF_MAXIMA) result = lesser(result, greater(*neighbour, costs[d]));
    if (FOLD == MAX_OF_MINIMA) result = greater(result, lesser(*neighbour, costs[d]));
    if (FOLD == SUM) result += *neighbour;
  }
  out[index] = result;
}
