// Counts of colour codes, and distances between feature vectors.
#include "common.cuh"

constexpr int CODES = 72;
constexpr int MOST_BLOCKS = 65;
constexpr int LANES = 32;
constexpr int QUERIES = 8;

// A hue is its sector's middle plus 60 * lead / chroma; a cut is in half degrees from there.
__device__ __forceinline__ int code_of(int red, int green, int blue) {
  const int top = max(red, max(green, blue)), chroma = top - min(red, min(green, blue)), lit = max(top, 1);
  const auto cuts = [&](int lead, int first, int second, int third) {
    const int unit = max(chroma, 1);
    return (120 * lead >= first * unit) + (120 * lead >= second * unit) + (120 * lead >= third * unit);
  };
  const int hue = red == top     ? (7 + cuts(green - blue, -89, 41, 81)) % 8
                  : green == top ? 2 + cuts(blue - red, -89, 71, 127)
                                 : 4 + cuts(red - green, -99, 61, 111);
  return 9 * hue + 3 * ((5 * chroma >= lit) + (10 * chroma >= 7 * lit)) + (top >= 51) + (top >= 179);
}

// The counts of `Backend.colour_counts`, (images, cells). One block per image. A thread goes down a
// column and adds a run of one code at once, since most neighbours are alike.
extern "C" __global__ void colour_counts(const u8* __restrict__ images, const i64* __restrict__ rows,
                                         const i64* __restrict__ columns, const u8* __restrict__ blocks,
                                         u32* __restrict__ out, int height, int width, int side, int cells) {
  __shared__ u32 counts[MOST_BLOCKS * CODES];
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) counts[cell] = 0;
  __syncthreads();
  for (int x = threadIdx.x; x < side; x += blockDim.x) {
    const u8* column = images + ((i64)blockIdx.x * height * width + columns[x]) * 3;
    int held = 0;
    u32 run = 0;
#pragma unroll 4
    for (int y = 0; y < side; y++, run++) {
      const u8* pixel = column + rows[y] * width * 3;
      const int cell = blocks[y * side + x] * CODES + code_of(pixel[0], pixel[1], pixel[2]);
      if (cell != held) atomicAdd(counts + held, run), held = cell, run = 0;
    }
    atomicAdd(counts + held, run);
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) out[(i64)blockIdx.x * cells + cell] = counts[cell];
}

// out (count, columns) from queries (count, length) and groups (columns / LANES, length, LANES).
// One thread per column and QUERIES rows.
template <typename T>
__global__ void squared_distances(const T* __restrict__ queries, const T* __restrict__ groups,
                                  T* __restrict__ out, i64 count, i64 columns, int length) {
  const i64 column = thread_index() % columns, first = thread_index() / columns * QUERIES;
  if (first >= count) return;
  const T* features = groups + column / LANES * length * LANES + column % LANES;
  T totals[QUERIES] = {};
  for (int i = 0; i < length; i++) {
    const T value = features[i * LANES];
#pragma unroll
    for (int q = 0; q < QUERIES; q++) {
      const T gap = value - queries[min(first + q, count - 1) * length + i];
      totals[q] = fma(gap, gap, totals[q]);
    }
  }
#pragma unroll
  for (int q = 0; q < QUERIES; q++)
    if (first + q < count) out[(first + q) * columns + column] = totals[q];
}
