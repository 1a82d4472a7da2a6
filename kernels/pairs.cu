// The all-pairs job: one level of one tile.
#include "common.cuh"
#include "bits.cuh"

constexpr int LANES = 32;
constexpr int STRIP_WORDS = 2;

// The pixels of a word that are sample points.
__device__ __forceinline__ u32 sampled_pixels(int word, int width, int step) {
  const int start = 32 * word;
  if (step == 1) return bit_range(0, width - 1 - start);
  u32 bits = 0;
  for (int x = (start + step - 1) / step * step; x < min(start + 32, width); x += step)
    bits |= 1u << (x - start);
  return bits;
}

// Adds to tails[i, j] the sample points where the map of x's image i and y's image j exceeds this
// level: those within the shrunk window of a pixel that is `apart`.
//
// x_*, y_*: planes of 32 lanes; `near` is the ink dilated by the level.
// tails: (queries, groups * 32). With `upper`, warps wholly on or below the diagonal do nothing.
// alive: [0] says that the level before had any such point, and [1] is set if this one has.
//
// A warp takes a group of y and QUERIES images of x, which share each load; a block's warps take
// the same group. blockIdx.y picks a strip of 64 columns and a band of rows. Each thread streams
// down its rows, with van Herk's block of the last `tall` rows in registers.
//
// TALL and WIDE are the window's sides. With WIDE 0 the sides are the arguments, TALL is only an
// upper bound, and the block is in local memory. NARROW: the strip is the whole row.
template <int TALL, int WIDE, int QUERIES, bool NARROW>
__global__ void __launch_bounds__(256, 1)
count_level(const u32* __restrict__ x_ink, const u32* __restrict__ x_near,
            const u32* __restrict__ y_ink, const u32* __restrict__ y_near, u64* tails, int* alive,
            int queries, int groups, int upper, int height, int width, int band_rows, int step_y,
            int step_x, int above, int below, int before, int after) {
  typedef Vector<u32, QUERIES> Words;
  if (WIDE) above = TALL / 2, below = (TALL - 1) / 2, before = WIDE / 2, after = (WIDE - 1) / 2;
  const int tall = above + 1 + below;

  const int per_block = blockDim.y * QUERIES, query_blocks = (queries + per_block - 1) / per_block;
  const int group = blockIdx.x / query_blocks, lane = threadIdx.x;
  const int query = blockIdx.x % query_blocks * per_block + threadIdx.y * QUERIES;
  if (query >= queries || (upper && group * LANES + LANES - 1 <= query) || !alive[0]) return;

  const int words = NARROW ? STRIP_WORDS : (width + 31) / 32;
  const int strips = (words + STRIP_WORDS - 1) / STRIP_WORDS;
  const int first_word = NARROW ? 0 : blockIdx.y % strips * STRIP_WORDS;
  const int top = blockIdx.y / strips * band_rows, bottom = min(top + band_rows, height);
  int sample = (top + step_y - 1) / step_y * step_y, y = max(sample - above, 0);

  const i64 x_start = ((i64)(query / LANES) * height + y) * words * LANES + query % LANES;
  const i64 y_start = ((i64)group * height + y) * words * LANES + lane;
  x_ink += x_start, x_near += x_start, y_ink += y_start, y_near += y_start;
  auto load = [&](int w) {
    const Words ink = *(const Words*)(x_ink + w * LANES), near = *(const Words*)(x_near + w * LANES);
    const u32 other_ink = y_ink[w * LANES], other_near = y_near[w * LANES];
    Words result;
#pragma unroll
    for (int q = 0; q < QUERIES; q++) result.at[q] = apart(ink.at[q], near.at[q], other_ink, other_near);
    return result;
  };

  u32 sampled[STRIP_WORDS], counts[QUERIES] = {}, block[TALL + 1][STRIP_WORDS][QUERIES];
#pragma unroll
  for (int i = 0; i < STRIP_WORDS; i++) sampled[i] = sampled_pixels(first_word + i, width, step_x);
  constexpr int UNROLL = WIDE ? TALL + 1 : 1;
#pragma unroll UNROLL
  for (int t = 0; t <= tall; t++)
    for (int i = 0; i < STRIP_WORDS; i++)
      for (int q = 0; q < QUERIES; q++) block[t][i][q] = 0;

  while (sample < bottom) {
    u32 prefix[STRIP_WORDS][QUERIES] = {};
#pragma unroll UNROLL
    for (int t = 0; t < tall; t++, y++) {
      Words row[STRIP_WORDS] = {};
      if (y < height) spread(load, first_word, words, before, after, row);
      x_ink += words * LANES, x_near += words * LANES, y_ink += words * LANES, y_near += words * LANES;
      for (int i = 0; i < STRIP_WORDS; i++)
        for (int q = 0; q < QUERIES; q++) prefix[i][q] |= block[t][i][q] = row[i].at[q];
      if (y - below == sample && sample < bottom) {
        for (int i = 0; i < STRIP_WORDS; i++)
          for (int q = 0; q < QUERIES; q++)
            counts[q] += __popc((prefix[i][q] | block[t + 1][i][q]) & sampled[i]);
        sample += step_y;
      }
    }
#pragma unroll UNROLL
    for (int t = tall - 2; t > 0; t--)
      for (int i = 0; i < STRIP_WORDS; i++)
        for (int q = 0; q < QUERIES; q++) block[t][i][q] |= block[t + 1][i][q];
  }

  u32 any = 0;
#pragma unroll
  for (int q = 0; q < QUERIES; q++) {
    if (query + q >= queries || !counts[q]) continue;
    atomicAdd(tails + ((i64)(query + q) * groups + group) * LANES + lane, (u64)counts[q]);
    any = 1;
  }
  if (any && !alive[1]) atomicOr(alive + 1, 1);
}
