// Making bit planes. The layout is in bits.cuh.
#include "common.cuh"

// One bit for each non-zero byte of four.
__device__ __forceinline__ u32 nonzero_bytes(u32 bytes) {
  const u32 flags = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
  return flags * 0x00204081u >> 28;
}

// masks (count, height, width) to planes of `total` words; lanes past `count` are empty.
// One thread per word, reading one 32-byte sector. `aligned`: every row starts on 16 bytes.
extern "C" __global__ void pack(const u8* __restrict__ masks, u32* __restrict__ planes, i64 total,
                                i64 count, int height, int width, int lanes, int aligned) {
  const i64 i = thread_index();
  if (i >= total) return;
  const int words = (width + 31) / 32;
  const i64 word = i / lanes, row = word / words, group = row / height;
  const i64 image = group * lanes + i % lanes;
  const int x = word % words * 32, pixels = min(32, width - x);
  u32 bits = 0;
  if (image < count) {
    const u8* source = masks + (image * height + row % height) * width + x;
    if (aligned) {
      for (int half = 0; half < pixels; half += 16) {
        const Vector<u32, 4> bytes = *(const Vector<u32, 4>*)(source + half);
#pragma unroll
        for (int k = 0; k < 4; k++) bits |= nonzero_bytes(bytes.at[k]) << (half + 4 * k);
      }
    } else {
      for (int b = 0; b < pixels; b++) bits |= u32(source[b] != 0) << b;
    }
  }
  planes[i] = bits;
}

// Planes of `total` words dilated by a 3x3 box. One thread per word.
extern "C" __global__ void grow(const u32* __restrict__ planes, u32* __restrict__ grown, i64 total,
                                int height, int words, int lanes) {
  const i64 i = thread_index();
  if (i >= total) return;
  const i64 word = i / lanes;
  const int w = word % words, y = word / words % height;
  u32 left = 0, middle = 0, right = 0;
#pragma unroll
  for (int dy = -1; dy <= 1; dy++) {
    if (y + dy < 0 || y + dy >= height) continue;
    const u32* here = planes + i + dy * words * lanes;
    middle |= *here;
    if (w > 0) left |= here[-lanes];
    if (w + 1 < words) right |= here[lanes];
  }
  grown[i] = middle | __funnelshift_l(left, middle, 1) | __funnelshift_r(middle, right, 1);
}
