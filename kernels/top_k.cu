// The running top-k of a search.
#include "common.cuh"

constexpr int THREADS = 128;
constexpr int ROUND = 8 * THREADS;

__device__ void replace_largest(i64* heap, int size, i64 key) {
  i64 parent = 0;
  for (i64 child = 1; child < size; child = 2 * parent + 1) {
    if (child + 1 < size && heap[child + 1] > heap[child]) child++;
    if (heap[child] <= key) break;
    heap[parent] = heap[child];
    parent = child;
  }
  heap[parent] = key;
}

// Offers the keys totals[i, j] * radix + first + j to the max-heap heaps[i], of k keys.
// `totals` has its rows and its columns the given numbers of entries apart.
// One block of THREADS per row. All threads sift a round of keys against the heap's largest, and
// one inserts the few that pass. Keys are distinct, so the order of insertion cannot matter.
extern "C" __global__ void __launch_bounds__(THREADS)
keep_smallest(i64* heaps, const i64* __restrict__ totals, int k, int columns, i64 row_stride,
              i64 column_stride, i64 first, i64 radix, int skip_diagonal) {
  __shared__ i64 passed[ROUND];
  __shared__ int count;
  i64* heap = heaps + (i64)blockIdx.x * k;
  const i64* row = totals + blockIdx.x * row_stride;
  if (threadIdx.x == 0) count = 0;
  for (int start = 0; start < columns; start += ROUND) {
    __syncthreads();
    const i64 largest = heap[0];
    i64 keys[ROUND / THREADS];  // all loaded before the first is used
#pragma unroll
    for (int i = 0; i < ROUND / THREADS; i++) {
      const int j = start + i * THREADS + threadIdx.x;
      const bool is_offered = j < columns && !(skip_diagonal && j == blockIdx.x);
      keys[i] = is_offered ? row[j * column_stride] * radix + first + j : largest;
    }
#pragma unroll
    for (int i = 0; i < ROUND / THREADS; i++)
      if (keys[i] < largest) passed[atomicAdd(&count, 1)] = keys[i];
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int i = 0; i < count; i++)
        if (passed[i] < heap[0]) replace_largest(heap, k, passed[i]);
      count = 0;
    }
  }
}
