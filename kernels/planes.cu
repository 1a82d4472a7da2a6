// Making bit planes. The layout is in bits.cuh.
#include "common.cuh"
#include "bits.cuh"

// masks (count, height, width) to planes of `total` words; lanes past `count` are empty.
// One thread per word.
extern "C" __global__ void pack(const u8* __restrict__ masks, u32* __restrict__ planes, i64 total,
                                i64 count, int height, int width) {
  const i64 i = thread_index();
  if (i >= total) return;
  const int words = (width + 31) / 32;
  const i64 word = i / LANES, row = word / words, group = row / height;
  const i64 image = group * LANES + i % LANES, start = (image * height + row % height) * width;
  planes[i] = image < count ? read_word(masks, count * height * width, start, word % words * 32, width) : 0;
}

// Planes of `total` words dilated by a 3x3 box. One thread per word.
extern "C" __global__ void grow(const u32* __restrict__ planes, u32* __restrict__ grown, i64 total,
                                int height, int words) {
  const i64 i = thread_index();
  if (i >= total) return;
  const i64 word = i / LANES;
  const int w = word % words, y = word / words % height;
  u32 left = 0, middle = 0, right = 0;
#pragma unroll
  for (int dy = -1; dy <= 1; dy++) {
    if (y + dy < 0 || y + dy >= height) continue;
    const u32* here = planes + i + dy * words * LANES;
    middle |= *here;
    if (w > 0) left |= here[-LANES];
    if (w + 1 < words) right |= here[LANES];
  }
  grown[i] = widened(left, middle, right);
}
