// The maps' counts for listed pairs, as `Backend.listed_tails` says. A block takes a pair at a time.
//
// x, y: (images, words, height). Pixel p of a row is bit p / words of its word p % words.
// listed: (pairs / length, length), the images of y that each image of x meets.
// tails: (levels, pairs), or (1, pairs) if `summed`; added to.
// A block works in PLANES planes like an image's: in shared memory if `is_shared`, or else in its
// own part of `scratch`. Its threads are whole warps.
#include "common.cuh"

constexpr int PLANES = 4;

struct Plane {
  int words, height;

  // Word i of a plane, with the pixels that are `before` and `after` its own in the row.
  __device__ __forceinline__ u64 across(const u64* plane, int i, int before, int after) const {
    const int word = i / height, row = i % height;
    const int up = (before - word + words - 1) / words, down = (word + after) / words;
    const int left = word - before + up * words, right = word + after - down * words;
    return plane[i] | plane[left * height + row] << up | plane[right * height + row] >> down;
  }

  // The same in the column.
  __device__ __forceinline__ u64 down(const u64* plane, int i, int above, int below) const {
    const int row = i % height;
    return plane[i] | (row >= above ? plane[i - above] : 0) | (row + below < height ? plane[i + below] : 0);
  }

  // Dilate `plane` along one axis. It changes places with `spare` at each pass. A pass goes one
  // pixel further than is covered, and no more, so nothing is lost off the ends of a line.
  template <bool ACROSS>
  __device__ __forceinline__ void dilate(u64*& plane, u64*& spare, int before, int after) const {
    for (int low = 0, high = 0; low < before || high < after;) {
      const int back = min(low + 1, before - low), on = min(high + 1, after - high);
      for (int i = threadIdx.x; i < words * height; i += blockDim.x)
        spare[i] = ACROSS ? across(plane, i, back, on) : down(plane, i, back, on);
      __syncthreads();
      u64* const result = spare;
      spare = plane, plane = result;
      low += back, high += on;
    }
  }
};

extern "C" __global__ void __launch_bounds__(256)
count_listed(const u64* __restrict__ x, const u64* __restrict__ y, const i64* __restrict__ listed,
             const u64* __restrict__ sampled, u64* scratch, u64* tails, i64 pairs, int length, int words,
             int height, int width, int tall, int wide, int step, int summed, int is_shared) {
  extern __shared__ u64 memory[];
  const Plane shape{words, height};
  const int size = words * height, levels = (min(tall, wide) + 1) / 2;
  u64* near_a = is_shared ? memory : scratch + (i64)blockIdx.x * PLANES * size;
  u64 *near_b = near_a + size, *apart = near_b + size, *spare = apart + size;

  for (i64 pair = blockIdx.x; pair < pairs; pair += gridDim.x) {
    const u64 *a = x + pair / length * size, *b = y + listed[pair] * size;
    for (int i = threadIdx.x; i < size; i += blockDim.x) near_a[i] = a[i], near_b[i] = b[i];
    for (int k = 0; k < levels; k++) {
      if (k) {
        shape.dilate<true>(near_a, spare, 1, 1);
        shape.dilate<false>(near_a, spare, 1, 1);
        shape.dilate<true>(near_b, spare, 1, 1);
        shape.dilate<false>(near_b, spare, 1, 1);
      }
      u64 found = 0;
      for (int i = threadIdx.x; i < size; i += blockDim.x)
        found |= apart[i] = (a[i] & ~near_b[i]) | (b[i] & ~near_a[i]);
      if (!__syncthreads_or(found != 0)) break;
      shape.dilate<true>(apart, spare, min(wide / 2 - k, width - 1), min((wide - 1) / 2 - k, width - 1));
      shape.dilate<false>(apart, spare, min(tall / 2 - k, height - 1), min((tall - 1) / 2 - k, height - 1));

      u64 count = 0;
      for (int i = threadIdx.x; i < size; i += blockDim.x)
        if (i % height % step == 0) count += __popcll(apart[i] & sampled[i / height]);
      for (int flip = 16; flip; flip /= 2) count += __shfl_xor_sync(~0u, count, flip);
      if (threadIdx.x % 32 == 0 && count) atomicAdd(tails + (summed ? 0 : k * pairs) + pair, count);
    }
  }
}
