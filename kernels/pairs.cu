// The all-pairs job for any window, on planes. strips.cu is quicker for the windows that it takes.
#include "common.cuh"
#include "bits.cuh"
#include "levels.cuh"

constexpr int STRIP_WORDS = 2;

// One level of one tile, as levels.cuh says. The block is in local memory, and has ROOM rows.
template <int ROOM>
__global__ void __launch_bounds__(256, 1)
count_planes(const u32* __restrict__ x_ink, const u32* __restrict__ x_near, const u32* __restrict__ y_ink,
             const u32* __restrict__ y_near, u64* tails, int* alive, int queries, int groups, int upper,
             int strips, int height, int width, int band_rows, int step_y, int step_x, int above, int below,
             int before, int after) {
  const Share<1> share(queries, upper, strips, height, band_rows, step_y);
  if (share.is_idle || !alive[0]) return;
  const int tall = above + 1 + below, words = (width + 31) / 32, first_word = share.strip * STRIP_WORDS;
  int sample = share.top, y = max(sample - above, 0);

  i64 x_row = ((i64)(share.query / LANES) * height + y) * words * LANES + share.query % LANES;
  i64 y_row = ((i64)share.group * height + y) * words * LANES + threadIdx.x;
  const auto load = [&](int w) {
    const i64 i = x_row + w * LANES, j = y_row + w * LANES;
    return apart(x_ink[i], x_near[i], y_ink[j], y_near[j]);
  };

  u32 sampled[STRIP_WORDS], count[1] = {}, block[ROOM + 1][STRIP_WORDS];
  for (int i = 0; i < STRIP_WORDS; i++) sampled[i] = sample_points(32 * (first_word + i), 0, width, step_x);
#pragma unroll 1
  for (int t = 0; t <= tall; t++)
    for (int i = 0; i < STRIP_WORDS; i++) block[t][i] = 0;

  while (sample < share.bottom) {
    u32 prefix[STRIP_WORDS] = {};
#pragma unroll 1
    for (int t = 0; t < tall; t++, y++, x_row += words * LANES, y_row += words * LANES) {
      u32 row[STRIP_WORDS] = {};
      if (y < height) spread(load, first_word, words, before, after, row);
      for (int i = 0; i < STRIP_WORDS; i++) prefix[i] |= block[t][i] = row[i];
      if (y - below == sample && sample < share.bottom) {
        for (int i = 0; i < STRIP_WORDS; i++) count[0] += __popc((prefix[i] | block[t + 1][i]) & sampled[i]);
        sample += step_y;
      }
    }
#pragma unroll 1
    for (int t = tall - 2; t > 0; t--)
      for (int i = 0; i < STRIP_WORDS; i++) block[t][i] |= block[t + 1][i];
  }
  share.add(count, tails, alive, queries, groups);
}
