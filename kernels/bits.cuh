// The GPU's bit layout, and dilation along its rows.
//
// Planes are u32 (groups, height, words, LANES). Bit b of word w is pixel 32 w + b, and image i is
// lane i % 32 of group i / 32, so that a warp reads one word of 32 images in one transaction. Ink
// past the width is 0.

constexpr int LANES = 32;

// The pixels of A that are not near B, and those of B that are not near A.
__device__ __forceinline__ u32 apart(u32 ink_a, u32 near_a, u32 ink_b, u32 near_b) {
  return (ink_a & ~near_b) | (ink_b & ~near_a);
}

// Bits `low` to `high` of a word. Either may lie outside it.
__device__ __forceinline__ u32 bit_range(int low, int high) {
  return low > 31 || high < 0 ? 0 : ~0u << max(low, 0) & ~0u >> (31 - min(high, 31));
}

// One bit for each non-zero byte of sixteen.
__device__ __forceinline__ u32 nonzero_bytes(Vector<u32, 4> bytes) {
  u32 bits = 0;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const u32 flags = (((bytes.at[i] & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes.at[i]) & 0x80808080u;
    bits |= flags * 0x00204081u >> 28 << 4 * i;
  }
  return bits;
}

// Pixels x to x + 31 of a row of a mask, which starts at byte `row` of the `size` in `masks`.
// Pixels outside the row are 0. Wherever the row starts, it is read 16 aligned bytes at a time.
__device__ __forceinline__ u32 read_word(const u8* __restrict__ masks, i64 size, i64 row, int x, int width) {
  const u32 wanted = bit_range(-x, width - 1 - x);
  const int skew = ((u64)masks + row + x) % 16;
  u32 bits = 0;
#pragma unroll
  for (int part = 0; part < 3; part++) {
    const int first = 16 * part - skew;
    if (!(wanted & bit_range(first, first + 15))) continue;
    const i64 start = row + x + first;
    u32 found = 0;
    if (start >= 0 && start + 16 <= size) {
      found = nonzero_bytes(*(const Vector<u32, 4>*)(masks + start));
    } else {
#pragma unroll 1
      for (i64 i = max(start, 0LL); i < min(start + 16, size); i++) found |= u32(masks[i] != 0) << (i - start);
    }
    bits |= first < 0 ? found >> -first : found << first;
  }
  return bits & wanted;
}

// Words `first` to `first + WORDS - 1` of a row, dilated so that pixel x is the OR of pixels
// x - before to x + after. `load(w)` gives word w of the row, for w from 0 to words - 1.
template <int WORDS, typename Load>
__device__ __forceinline__ void spread(Load load, int first, int words, int before, int after, u32 (&out)[WORDS]) {
  const int side = before + 1 + after;
  if (side > 32) {  // the window bridges every gap in a word, so only its end bits matter
#pragma unroll
    for (int i = 0; i < WORDS; i++) out[i] = 0;
    const int last = min(first + WORDS - 1 + (after + 31) / 32, words - 1);
    for (int w = max(first - (before + 31) / 32, 0); w <= last; w++) {
      const u32 bits = load(w);
      if (!bits) continue;
      const int low = __ffs(bits) - 1 - after, high = 31 - __clz(bits) + before;
#pragma unroll
      for (int i = 0; i < WORDS; i++) {
        const int origin = 32 * (w - first - i);
        out[i] |= bit_range(origin + low, origin + high);
      }
    }
    return;
  }

  u32 source[WORDS + 2];
#pragma unroll
  for (int i = 0; i < WORDS + 2; i++) {
    const int w = first + i - 1;
    source[i] = w >= 0 && w < words ? load(w) : 0;
  }
  u32 row[WORDS + 2] = {};  // from pixel 32 * first - before, so that all shifts go one way
#pragma unroll
  for (int i = 0; i <= WORDS; i++) row[i] = __funnelshift_l(source[i], source[i + 1], before);
#pragma unroll
  for (int covered = 1; covered < 32; covered *= 3) {  // an OR of three is one instruction
    if (covered >= side) break;
    const int near = min(covered, side - covered), far = min(2 * covered, side - covered);
#pragma unroll
    for (int i = 0; i <= WORDS; i++)
      row[i] |= __funnelshift_r(row[i], row[i + 1], near) | __funnelshift_r(row[i], row[i + 1], far);
  }
#pragma unroll
  for (int i = 0; i < WORDS; i++) out[i] = row[i];
}

// A word dilated by one pixel each way, given the words on its left and right.
__device__ __forceinline__ u32 widened(u32 left, u32 middle, u32 right) {
  return middle | __funnelshift_l(left, middle, 1) | __funnelshift_r(middle, right, 1);
}
