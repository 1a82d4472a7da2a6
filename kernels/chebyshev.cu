// 2-D Chebyshev maps of pairs of masks (count, height, width), `size` bytes each.
// The maps are (count, rows, columns), at every step_y-th row and step_x-th column.
#include "common.cuh"
#include "bits.cuh"

// The same word of both masks.
struct __align__(8) Both {
  u32 a, b;
};

// A bit for each of four bytes, as the bytes' lowest bits.
__device__ __forceinline__ u32 as_bytes(u32 bits) { return (bits & 15) * 0x00204081u & 0x01010101u; }

// The whole map in one launch, for windows whose margins leave room for a tile in shared memory.
//
// One block per tile. A tile gives `tile_rows` rows of `32 * words - 2 * margin` pixels, and also
// holds all that their windows reach. `margin` is a multiple of 16. Each plane is treated as one
// long row, since what wraps round stays in the margins. Shared memory has 7 planes of the whole
// tile, and 1 + `bits` of its own rows.
extern "C" __global__ void __launch_bounds__(512)
map_tiles(const u8* __restrict__ a, const u8* __restrict__ b, u8* __restrict__ maps, i64 size, int height,
          int width, int tall, int wide, int step_y, int step_x, int tile_rows, int words, int margin) {
  const int depth = (min(tall, wide) + 1) / 2, bits = 32 - __clz(depth), tile_columns = 32 * words - 2 * margin;
  const int across = (width + tile_columns - 1) / tile_columns, down = (height + tile_rows - 1) / tile_rows;
  const i64 image = blockIdx.x / across / down;
  const int top = blockIdx.x / across % down * tile_rows, left = blockIdx.x % across * tile_columns;
  const int cells = (tile_rows + tall - 1) * words, own_cells = tile_rows * words;

  extern __shared__ Both memory[];
  Both *ink = memory, *near = ink + cells, *taller = near + cells;
  u32 *differing = (u32*)(taller + cells), *columns = differing + cells;
  u32* digits = columns + own_cells;  // the map in Gray code, so that a level flips one plane

  u32 any = 0;
  for (int i = threadIdx.x; i < cells; i += blockDim.x) {
    const int y = top - tall / 2 + i / words, x = left - margin + i % words * 32;
    const i64 row = (image * height + y) * width;
    Both word = {};
    if (y >= 0 && y < height) word = {read_word(a, size, row, x, width), read_word(b, size, row, x, width)};
    ink[i] = near[i] = word;
    any |= differing[i] = word.a ^ word.b;
  }
  for (int i = threadIdx.x; i < bits * own_cells; i += blockDim.x) digits[i] = 0;

  for (int level = 0; __syncthreads_or(any); level++) {
    const bool is_last = level + 1 == depth;
    for (int i = threadIdx.x; i < own_cells; i += blockDim.x) {
      u32 covered = 0;
#pragma unroll 2
      for (int dy = level; dy < tall - level; dy++) covered |= differing[i + dy * words];
      columns[i] = covered;
    }
    for (int i = threadIdx.x; i < cells && !is_last; i += blockDim.x) {
      const Both above = near[i >= words ? i - words : i], below = near[i + words < cells ? i + words : i];
      taller[i] = {above.a | near[i].a | below.a, above.b | near[i].b | below.b};
    }
    __syncthreads();

    u32* flipped = digits + (__ffs(level + 1) - 1) * own_cells;
    for (int i = threadIdx.x; i < own_cells; i += blockDim.x) {
      u32 covered[1];
      spread([&](int w) { return columns[w]; }, i, own_cells, wide / 2 - level, (wide - 1) / 2 - level, covered);
      flipped[i] ^= covered[0];
    }
    any = 0;
    for (int i = threadIdx.x; i < cells && !is_last; i += blockDim.x) {
      const Both before = taller[max(i - 1, 0)], after = taller[min(i + 1, cells - 1)];
      const Both grown = {widened(before.a, taller[i].a, after.a), widened(before.b, taller[i].b, after.b)};
      near[i] = grown;
      any |= differing[i] = apart(ink[i].a, grown.a, ink[i].b, grown.b);
    }
  }

  // The tile's share of the sample points.
  const int rows = (height + step_y - 1) / step_y, row_length = (width + step_x - 1) / step_x;
  const int first_row = (top + step_y - 1) / step_y, first_column = (left + step_x - 1) / step_x;
  const int own_rows = (min(top + tile_rows, height) + step_y - 1) / step_y - first_row;
  const int own_columns = (min(left + tile_columns, width) + step_x - 1) / step_x - first_column;
  maps += (image * rows + first_row) * row_length + first_column;
  const u32* first_digits = digits + (first_row * step_y - top) * words;

  if (step_x == 1 && width % 16 == 0) {  // a thread per 16 pixels
    const int runs = own_columns / 16;
    for (int i = threadIdx.x; i < own_rows * runs; i += blockDim.x) {
      const int y = i / runs, x = i % runs * 16;
      const u32* word = first_digits + y * step_y * words + (margin + x) / 32;
      Vector<u32, 4> values = {};
      u32 binary = 0;
      for (int bit = bits - 1; bit >= 0; bit--) {
        binary ^= word[bit * own_cells] >> (margin + x) % 32;
#pragma unroll
        for (int j = 0; j < 4; j++) values.at[j] = 2 * values.at[j] + as_bytes(binary >> 4 * j);
      }
      *(Vector<u32, 4>*)(maps + y * row_length + x) = values;
    }
    return;
  }
  for (int y = threadIdx.x / 32; y < own_rows; y += blockDim.x / 32) {  // a warp per row
    for (int j = threadIdx.x % 32; j < own_columns; j += 32) {
      const int x = margin + (first_column + j) * step_x - left;
      const u32* word = first_digits + y * step_y * words + x / 32;
      u32 value = 0, binary = 0;
      for (int bit = bits - 1; bit >= 0; bit--) {
        binary ^= word[bit * own_cells];
        value = 2 * value + (binary >> x % 32 & 1);
      }
      maps[y * row_length + j] = value;
    }
  }
}

// Larger windows take the two kernels below. Each has a block for SEGMENT pixels of a row. It
// makes a pass down the columns from global memory, and then a pass along the row from shared.
constexpr int SEGMENT = 2048;
constexpr int LARGEST_WINDOW = 1023;

// A block's pixels are `left` up to `right`, and those within their reach are `first` up to `stop`.
struct Segment {
  i64 row;
  int left, right, first, stop;

  __device__ __forceinline__ Segment(int width, int reach) {
    const int segments = (width + SEGMENT - 1) / SEGMENT;
    row = blockIdx.x / segments;
    left = blockIdx.x % segments * SEGMENT, right = min(left + SEGMENT, width);
    first = max(left - reach, 0), stop = min(right + reach, width);
  }
};

// Where the masks differ, the distance to the other's foreground, up to `depth`; 0 elsewhere.
extern "C" __global__ void distances_apart(const u8* __restrict__ a, const u8* __restrict__ b,
                                           u16* __restrict__ distances, int height, int width, int depth) {
  __shared__ u16 in_column[2][SEGMENT + LARGEST_WINDOW];
  const Segment own(width, depth - 1);
  const int y = own.row % height, farthest = min(depth - 1, max(y, height - 1 - y));
  a += own.row * width, b += own.row * width;
  for (int x = own.first + threadIdx.x; x < own.stop; x += blockDim.x) {
    int to_a = depth, to_b = depth;
#pragma unroll 4
    for (int d = 0; d <= farthest && max(to_a, to_b) == depth; d++) {
      const int up = x - min(d, y) * width, down = x + min(d, height - 1 - y) * width;
      if (a[up] | a[down]) to_a = min(to_a, d);
      if (b[up] | b[down]) to_b = min(to_b, d);
    }
    in_column[0][x - own.first] = to_a, in_column[1][x - own.first] = to_b;
  }
  __syncthreads();
  for (int x = own.left + threadIdx.x; x < own.right; x += blockDim.x) {
    const u16* to_other = in_column[a[x] != 0];
    int best = !a[x] == !b[x] ? 0 : depth;
    for (int d = 0; d < best; d++) {
      const int nearer = min(to_other[max(x - d, 0) - own.first], to_other[min(x + d, width - 1) - own.first]);
      best = min(best, max(d, nearer));
    }
    distances[own.row * width + x] = best;
  }
}

// The largest of `value(i)` on a line, each capped by the way from i to the frontier of the window
// at `middle`.
template <typename Value> __device__ __forceinline__ int largest_within(Value value, int middle, int side, int length) {
  const int start = middle - side / 2;
  int best = 0;
#pragma unroll 8
  for (int i = max(start, 0); i < min(start + side, length); i++)
    best = max(best, min(int(value(i)), min(i - start + 1, start + side - i)));
  return best;
}

// The maps from `distances_apart`. The blocks are for the maps' rows.
template <typename T>
__global__ void fold_windows(const u16* __restrict__ distances, T* __restrict__ maps, int height, int width,
                             int tall, int wide, int step_y, int step_x) {
  __shared__ u16 in_column[SEGMENT + LARGEST_WINDOW];
  const Segment own(width, wide / 2);
  const int rows = (height + step_y - 1) / step_y, row_length = (width + step_x - 1) / step_x;
  const int y = own.row % rows * step_y;
  distances += own.row / rows * height * width;
  for (int x = own.first + threadIdx.x; x < own.stop; x += blockDim.x)
    in_column[x - own.first] = largest_within([&](int i) { return distances[i * width + x]; }, y, tall, height);
  __syncthreads();
  const auto in_row = [&](int i) { return in_column[i - own.first]; };
  for (int j = (own.left + step_x - 1) / step_x + threadIdx.x; j * step_x < own.right; j += blockDim.x)
    maps[own.row * row_length + j] = largest_within(in_row, j * step_x, wide, width);
}
