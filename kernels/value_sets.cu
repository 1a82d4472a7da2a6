// Hausdorff distances between sets of numbers.
#include "common.cuh"
#include "norms.cuh"

// The largest distance from a value to its nearest site. Both rise, and neither is empty.
__device__ f64 directed(const f64* values, i64 count, const f64* sites, i64 site_count) {
  const f64* last = sites + site_count - 1;
  f64 largest = 0;
  for (i64 i = 0; i < count; i++) {
    const f64 value = values[i];
    while (sites < last && sites[1] <= value) sites++;
    largest = max(largest, min(fabs(value - sites[0]), fabs(sites[sites < last] - value)));
  }
  return largest;
}

// out[i, j] for node i of a and node j of b. a and b are (relations, entries). One thread per pair.
extern "C" __global__ void value_set_distances(const f64* __restrict__ a, const i64* __restrict__ a_starts,
                                               const f64* __restrict__ b, const i64* __restrict__ b_starts,
                                               const f64* __restrict__ weights, f64* __restrict__ out, i64 rows,
                                               i64 columns, int relations) {
  const i64 index = thread_index(), i = index / columns, j = index - i * columns;
  if (i >= rows) return;
  const i64 mine = a_starts[i + 1] - a_starts[i], theirs = b_starts[j + 1] - b_starts[j];
  f64 total = !mine == !theirs ? 0 : INFINITE;
  for (int r = 0; mine && theirs && r < relations; r++) {
    const f64 *p = a + r * a_starts[rows] + a_starts[i], *q = b + r * b_starts[columns] + b_starts[j];
    total += weights[r] * max(directed(p, mine, q, theirs), directed(q, theirs, p, mine));
  }
  out[index] = total;
}
