// 2-D Chebyshev maps of single pairs, a level at a time. Planes have 1 lane and `total` words.
// alive[0] says that the level before had a pixel apart; once one has none, the rest do nothing.
#include "common.cuh"
#include "bits.cuh"

// The pixels that are apart, dilated along rows. Sets alive[1] if there are any.
// ink, near: the planes of all the a's, then of all the b's. One thread per word.
extern "C" __global__ void spread_apart(const u32* __restrict__ ink, const u32* __restrict__ near,
                                        u32* __restrict__ rows, int* alive, i64 total, int words,
                                        int before, int after) {
  const i64 i = thread_index();
  if (i >= total || !alive[0]) return;
  const int word = i % words;
  auto load = [&](int w) {
    const i64 a = i - word + w, b = a + total;
    return Vector<u32, 1>{{apart(ink[a], near[a], ink[b], near[b])}};
  };
  Vector<u32, 1> result[1];
  spread(load, word, words, before, after, result);
  rows[i] = result[0].at[0];
  if (result[0].at[0] && !alive[1]) atomicOr(alive + 1, 1);
}

// Dilates `rows` down the columns. There the map exceeds `level`, so its value goes from level to
// level + 1. digits: (bits, total), the map in binary. One thread per word.
extern "C" __global__ void raise_level(const u32* __restrict__ rows, u32* __restrict__ digits,
                                       const int* alive, i64 total, int height, int words, int above,
                                       int below, int level) {
  const i64 i = thread_index();
  if (i >= total || !alive[1]) return;
  const int y = i / words % height;
  u32 covered = 0;
  for (int dy = -min(above, y); dy <= min(below, height - 1 - y); dy++) covered |= rows[i + dy * words];
  if (!covered) return;
  for (int bit = 0; (level ^ (level + 1)) >> bit; bit++) digits[bit * total + i] ^= covered;
}

// digits to maps (count, rows, columns) of `size` values at the sample points. One thread per value.
template <typename T>
__global__ void read_digits(const u32* __restrict__ digits, T* __restrict__ maps, i64 size, i64 total,
                            int bits, int height, int words, int rows, int columns, int step_y, int step_x) {
  const i64 i = thread_index();
  if (i >= size) return;
  const i64 row = i / columns, image = row / rows;
  const int x = i % columns * step_x, y = row % rows * step_y;
  const u32* word = digits + (image * height + y) * words + x / 32;
  u32 value = 0;
  for (int bit = 0; bit < bits; bit++) value |= (word[bit * total] >> x % 32 & 1) << bit;
  maps[i] = value;
}
