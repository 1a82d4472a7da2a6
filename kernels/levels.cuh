// What the two kernels that count one level of a tile of pairs have in common.
//
// Each adds to tails[i, j] the sample points where the map of x's image i and y's image j exceeds
// the level: those within the shrunk window of a pixel that is `apart`.
//
// x_*, y_*: `near` is the ink dilated by the level.
// tails: (queries, groups * 32). With `upper`, warps wholly on or below the diagonal do nothing.
// alive: [0] says that the level before had any such point, and [1] is set if this one has.
//
// A warp takes a group of y and QUERIES images of x, which share each load; a block's warps take
// the same group. blockIdx.y picks a strip of 64 columns and a band of rows. Each thread streams
// down its rows, and keeps van Herk's block of the rows that its window has passed.

template <int QUERIES> struct Share {
  int query, group, strip;
  int top, bottom;  // the band, from its first sample point
  bool is_idle;

  __device__ __forceinline__ Share(int queries, int upper, int strips, int height, int band_rows, int step_y) {
    const int per_block = blockDim.y * QUERIES, query_blocks = (queries + per_block - 1) / per_block;
    const int band_start = blockIdx.y / strips * band_rows;
    query = blockIdx.x % query_blocks * per_block + threadIdx.y * QUERIES;
    group = blockIdx.x / query_blocks;
    strip = blockIdx.y % strips;
    top = (band_start + step_y - 1) / step_y * step_y;
    bottom = min(band_start + band_rows, height);
    is_idle = query >= queries || (upper && group * LANES + LANES - 1 <= query) || top >= bottom;
  }

  __device__ __forceinline__ void add(const u32 (&counts)[QUERIES], u64* tails, int* alive, int queries,
                                      int groups) const {
    bool any = false;
#pragma unroll
    for (int q = 0; q < QUERIES; q++) {
      if (query + q >= queries || !counts[q]) continue;
      atomicAdd(tails + ((i64)(query + q) * groups + group) * LANES + threadIdx.x, (u64)counts[q]);
      any = true;
    }
    if (any && !alive[1]) atomicOr(alive + 1, 1);
  }
};

// Bit i says that `origin + i` is a multiple of `step`, from `start` up to `stop`.
__device__ __forceinline__ u32 sample_points(int origin, int start, int stop, int step) {
  if (step == 1) return bit_range(start - origin, stop - 1 - origin);
  u32 bits = 0;
#pragma unroll 1
  for (int x = (max(origin, start) + step - 1) / step * step; x < min(origin + 32, stop); x += step)
    bits |= 1u << (x - origin);
  return bits;
}
