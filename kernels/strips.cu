// The all-pairs job for windows of up to 32, with code for each window.
//
// Images are cut into strips of 64 columns, as Row (groups, strips, length, LANES). Strips overlap
// by the window's width less one, so each is counted without its neighbours. They end in rows
// without ink, so the row loop has no branch. Even and odd pixels are in separate words, which
// halves the shifts that dilate a row.
#include "common.cuh"
#include "bits.cuh"
#include "levels.cuh"

struct __align__(8) Row {
  u32 even, odd;
};

__device__ __forceinline__ Row operator|(Row a, Row b) { return {a.even | b.even, a.odd | b.odd}; }

__device__ __forceinline__ u32 even_bits(u32 bits) {
  bits &= 0x55555555u;
  bits = (bits | bits >> 1) & 0x33333333u;
  bits = (bits | bits >> 2) & 0x0f0f0f0fu;
  bits = (bits | bits >> 4) & 0x00ff00ffu;
  return (bits | bits >> 8) & 0xffffu;
}

// The row whose pixels are those of two words, in order.
__device__ __forceinline__ Row as_row(u32 low, u32 high) {
  return {even_bits(low) | even_bits(high) << 16, even_bits(low >> 1) | even_bits(high >> 1) << 16};
}

// Bit b is pixel 2 b + OFFSET.
template <int OFFSET> __device__ __forceinline__ u32 pixels_at(Row row) {
  const u32 word = OFFSET & 1 ? row.odd : row.even;
  if constexpr (OFFSET < 0) return word << (1 - OFFSET) / 2;
  else return word >> OFFSET / 2;
}

// Bit b is the OR of bits b to b + REACH, or b + REACH to b if REACH is negative.
template <int REACH> __device__ __forceinline__ u32 smeared(u32 bits) {
  constexpr int SIDE = 1 + (REACH < 0 ? -REACH : REACH);
#pragma unroll
  for (int covered = 1; covered < SIDE; covered *= 3) {  // an OR of three is one instruction
    const int near = min(covered, SIDE - covered), far = min(2 * covered, SIDE - covered);
    bits |= REACH < 0 ? bits << near | bits << far : bits >> near | bits >> far;
  }
  return bits;
}

// Pixel x is the OR of pixels x - WIDE / 2 to x + (WIDE - 1) / 2. The windows of pixels 2 b and
// 2 b + 1 share all but their ends, and most of what they share is whole pairs of pixels.
template <int WIDE> __device__ __forceinline__ Row dilated(Row row) {
  constexpr int BEFORE = WIDE / 2, AFTER = (WIDE - 1) / 2;
  u32 shared = 0;
  if constexpr (AFTER > 0) {
    const u32 pairs = row.even | row.odd;
    shared = smeared<-(BEFORE - 1) / 2>(pairs) | smeared<(AFTER - 1) / 2>(pairs);
  }
  if constexpr (WIDE > 1 && BEFORE % 2 == 0) shared |= pixels_at<1 - BEFORE>(row);
  if constexpr (WIDE > 1 && AFTER % 2 == 0) shared |= pixels_at<AFTER>(row);
  return {shared | pixels_at<-BEFORE>(row), shared | pixels_at<AFTER + 1>(row)};
}

// Planes to `total` rows of strips that overlap by `overlap` columns. One thread per Row.
extern "C" __global__ void cut_strips(const u32* __restrict__ planes, Row* __restrict__ out, i64 total, int strips,
                                      int length, int height, int words, int overlap) {
  const i64 i = thread_index();
  if (i >= total) return;
  const i64 row = i / LANES, strip = row / length, group = strip / strips;
  const int x = (strip - group * strips) * (64 - overlap), y = row - strip * length;
  const u32* source = planes + (group * height + y) * words * LANES + i % LANES;
  const auto word = [&](int w) { return y < height && x / 32 + w < words ? source[(x / 32 + w) * LANES] : 0; };
  out[i] = as_row(__funnelshift_r(word(0), word(1), x), __funnelshift_r(word(1), word(2), x));
}

// `total` rows of strips dilated by a 3x3 box. One thread per Row. Each level spoils one more
// column at a strip's sides, where the window has just shrunk by one.
extern "C" __global__ void grow_strips(const Row* __restrict__ rows, Row* __restrict__ grown, i64 total, int length) {
  const i64 i = thread_index();
  if (i >= total) return;
  const int y = i / LANES % length;
  grown[i] = dilated<3>(rows[y > 0 ? i - LANES : i] | rows[i] | rows[y + 1 < length ? i + LANES : i]);
}

// One level of one tile, as levels.cuh says, for a TALL by WIDE window. The block is in registers.
template <int TALL, int WIDE, int QUERIES>
__global__ void __launch_bounds__(256, 1)
count_strips(const Row* __restrict__ x_ink, const Row* __restrict__ x_near, const Row* __restrict__ y_ink,
             const Row* __restrict__ y_near, u64* tails, int* alive, int queries, int groups, int upper,
             int strips, int height, int width, int band_rows, int step_y, int step_x, int length, int overlap) {
  typedef Vector<Row, QUERIES> Rows;
  constexpr int ABOVE = TALL / 2, BELOW = (TALL - 1) / 2;
  const Share<QUERIES> share(queries, upper, strips, height, band_rows, step_y);
  if (share.is_idle || !alive[0]) return;

  const int origin = share.strip * (64 - overlap);
  const int left = share.strip ? origin + (overlap + 1) / 2 : 0;
  const int right = share.strip + 1 < strips ? origin + 64 - overlap / 2 : width;
  const Row sampled =
      as_row(sample_points(origin, left, right, step_x), sample_points(origin + 32, left, right, step_x));
  int y = max(share.top - ABOVE, 0);
  const auto first_row = [&](i64 group) { return ((group * strips + share.strip) * length + y) * LANES; };
  const i64 x_start = first_row(share.query / LANES) + share.query % LANES;
  const i64 y_start = first_row(share.group) + threadIdx.x;
  x_ink += x_start, x_near += x_start, y_ink += y_start, y_near += y_start;

  u32 counts[QUERIES] = {};
  Row block[TALL + 1][QUERIES] = {};
#pragma unroll 1
  for (; y - BELOW < share.bottom; y += TALL) {
    const u32 counted = sample_points(y - BELOW, share.top, share.bottom, step_y);
    Row prefix[QUERIES] = {};
#pragma unroll
    for (int t = 0; t < TALL; t++, x_ink += LANES, x_near += LANES, y_ink += LANES, y_near += LANES) {
      const Rows ink = *(const Rows*)x_ink, near = *(const Rows*)x_near;
      const Row other_ink = *y_ink, other_near = *y_near;
      const u32 weight = counted >> t & 1;
#pragma unroll
      for (int q = 0; q < QUERIES; q++) {
        block[t][q] = dilated<WIDE>({apart(ink.at[q].even, near.at[q].even, other_ink.even, other_near.even),
                                     apart(ink.at[q].odd, near.at[q].odd, other_ink.odd, other_near.odd)});
        prefix[q] = prefix[q] | block[t][q];
        const Row covered = prefix[q] | block[t + 1][q];
        counts[q] += weight * (__popc(covered.even & sampled.even) + __popc(covered.odd & sampled.odd));
      }
    }
#pragma unroll
    for (int t = TALL - 2; t > 0; t--)
#pragma unroll
      for (int q = 0; q < QUERIES; q++) block[t][q] = block[t][q] | block[t + 1][q];
  }
  share.add(counts, tails, alive, queries, groups);
}
