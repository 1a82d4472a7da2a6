// The mutual-information surface, and counts at one set of thresholds.
#include "common.cuh"
#include "signals.cuh"

// n ln n. The same steps as in cpu/information.py, so that both devices give the same bits.
__device__ __forceinline__ f64 n_log_n(i64 count) {
  const f64 n = max(count, 1LL);
  const i64 bits = __double_as_longlong(n), power = (bits - 0x3fe6a09e667f3bcdLL) >> 52;
  const f64 mantissa = __longlong_as_double(bits - (power << 52));
  const f64 s = (mantissa - 1) / (mantissa + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
  const f64 early = fma(fma(2.0 / 7, z, 2.0 / 5), z2, fma(2.0 / 3, z, 2.0));
  const f64 late = fma(fma(2.0 / 19, z, 2.0 / 17), z4, fma(fma(2.0 / 15, z, 2.0 / 13), z2, fma(2.0 / 11, z, 2.0 / 9)));
  return n * fma(s, fma(late, z4, early), power * 0.6931471805599453);
}

// tails (frames, rows + 1, columns + 1), as `joint_tails` gives them, to surfaces (frames, rows,
// columns) of `size` values in nats. One thread per value.
extern "C" __global__ void information_surfaces(const i64* __restrict__ tails, f64* __restrict__ surfaces,
                                                i64 size, int rows, int columns) {
  const i64 index = thread_index();
  if (index >= size) return;
  const i64 line = index / columns;
  const int i = line % rows + 1, j = index % columns + 1;
  tails += line / rows * (rows + 1) * (columns + 1);
  const i64 n = tails[0], in_x = tails[i * (columns + 1)], in_y = tails[j], both = tails[i * (columns + 1) + j];
  const f64 joint = (n_log_n(both) + n_log_n(n - in_x - in_y + both)) + (n_log_n(in_x - both) + n_log_n(in_y - both));
  const f64 of_x = n_log_n(in_x) + n_log_n(n - in_x) - n_log_n(n), of_y = n_log_n(in_y) + n_log_n(n - in_y);
  const f64 information = (joint - of_x - of_y) * (1.0 / n);
  surfaces[index] = information > 0 && in_x > 0 && in_x < n && in_y > 0 && in_y < n ? information : 0;
}

// Adds each of the points (signals, size) to counts[pattern], whose bits, from the highest, say which
// signals reach their thresholds. There are at most 8 signals. Threads stride over the points.
template <typename T>
__global__ void count_patterns(const T* __restrict__ points, const T* __restrict__ thresholds, u64* counts,
                               int signals, i64 size) {
  __shared__ u32 local[256];
  local[threadIdx.x] = 0;  // blocks are of 256 threads
  __syncthreads();
  u32 pattern = 0, run = 0;
  for (i64 i = thread_index(); i < size; i += (i64)gridDim.x * blockDim.x) {
    u32 next = 0;
    for (int s = 0; s < signals; s++) next = next << 1 | at_least(points[s * size + i], thresholds[s]);
    if (next != pattern) atomicAdd(local + pattern, run), run = 0;
    pattern = next, run++;
  }
  atomicAdd(local + pattern, run);
  __syncthreads();
  if (local[threadIdx.x]) atomicAdd(counts + threadIdx.x, (u64)local[threadIdx.x]);
}
