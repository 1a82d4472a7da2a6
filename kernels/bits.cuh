// The GPU's bit layout, and dilation along its rows.
//
// Planes are u32 (groups, height, words, lanes). Bit b of word w is pixel 32 w + b, and image i is
// lane i % lanes of group i / lanes. Collections have 32 lanes, so that a warp reads one word of 32
// images in one transaction; single maps have 1. Ink past the width is 0.

// The pixels of A that are not near B, and those of B that are not near A.
__device__ __forceinline__ u32 apart(u32 ink_a, u32 near_a, u32 ink_b, u32 near_b) {
  return (ink_a & ~near_b) | (ink_b & ~near_a);
}

// Bits `low` to `high` of a word. Either may lie outside it.
__device__ __forceinline__ u32 bit_range(int low, int high) {
  return low > 31 || high < 0 ? 0 : ~0u << max(low, 0) & ~0u >> (31 - min(high, 31));
}

// Words `first` to `first + WORDS - 1` of N rows at once, dilated so that pixel x is the OR of
// pixels x - before to x + after. `load(w)` gives word w of the rows, for w from 0 to words - 1.
template <int WORDS, int N, typename Load>
__device__ __forceinline__ void spread(Load load, int first, int words, int before, int after,
                                       Vector<u32, N> (&out)[WORDS]) {
  const int side = before + 1 + after;
  if (side > 32) {  // the window bridges every gap in a word, so only its end bits matter
#pragma unroll
    for (int i = 0; i < WORDS; i++) out[i] = {};
    const int last = min(first + WORDS - 1 + (after + 31) / 32, words - 1);
    for (int w = max(first - (before + 31) / 32, 0); w <= last; w++) {
      const Vector<u32, N> source = load(w);
#pragma unroll
      for (int n = 0; n < N; n++) {
        const u32 bits = source.at[n];
        if (!bits) continue;
        const int low = __ffs(bits) - 1 - after, high = 31 - __clz(bits) + before;
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
          const int origin = 32 * (w - first - i);
          out[i].at[n] |= bit_range(origin + low, origin + high);
        }
      }
    }
    return;
  }

  Vector<u32, N> source[WORDS + 2];
#pragma unroll
  for (int i = 0; i < WORDS + 2; i++) {
    const int w = first + i - 1;
    source[i] = w >= 0 && w < words ? load(w) : Vector<u32, N>{};
  }
#pragma unroll
  for (int n = 0; n < N; n++) {
    u32 row[WORDS + 2] = {};  // from pixel 32 * first - before, so that all shifts go one way
#pragma unroll
    for (int i = 0; i <= WORDS; i++) row[i] = __funnelshift_l(source[i].at[n], source[i + 1].at[n], before);
#pragma unroll
    for (int covered = 1; covered < 32; covered *= 3) {  // an OR of three is one instruction
      if (covered >= side) break;
      const int near = min(covered, side - covered), far = min(2 * covered, side - covered);
#pragma unroll
      for (int i = 0; i <= WORDS; i++)
        row[i] |= __funnelshift_r(row[i], row[i + 1], near) | __funnelshift_r(row[i], row[i + 1], far);
    }
#pragma unroll
    for (int i = 0; i < WORDS; i++) out[i].at[n] = row[i];
  }
}
