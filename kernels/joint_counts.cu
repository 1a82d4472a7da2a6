// The joint histogram of two signals, and its 2-D integration.
//
// Signals and masks are (frames, points). A null mask keeps every point. A point that is masked out,
// or NaN in either signal, does not count. Blocks split each frame into `parts` equal spans.
#include "common.cuh"
#include "signals.cuh"

constexpr int THREADS = 256;
constexpr u32 ALL_LANES = 0xffffffffu;

// Calls visit(x, y) on each point that counts in this block's span.
// N > 1 reads that many points at once: `points` is a multiple of it, and the arrays are aligned.
template <int N, typename X, typename Y, typename Visit>
__device__ __forceinline__ void for_each_point(const X* x, const Y* y, const u8* mask, i64 points,
                                               int parts, Visit visit) {
  const i64 frame = blockIdx.x / parts, vectors = points / N, span = (vectors + parts - 1) / parts;
  const i64 first = frame * vectors + blockIdx.x % parts * span;
  const i64 stop = min(first + span, (frame + 1) * vectors);
  for (i64 i = first + threadIdx.x; i < stop; i += THREADS) {
    const Vector<X, N> xs = ((const Vector<X, N>*)x)[i];
    const Vector<Y, N> ys = ((const Vector<Y, N>*)y)[i];
    const Vector<u8, N> kept = mask ? ((const Vector<u8, N>*)mask)[i] : Vector<u8, N>{};
#pragma unroll
    for (int n = 0; n < N; n++)
      if ((!mask || kept.at[n]) && xs.at[n] == xs.at[n] && ys.at[n] == ys.at[n]) visit(xs.at[n], ys.at[n]);
  }
}

// Lowers extremes[frame] to the ordinals of: x's least finite value, the negated greatest, and the
// same for y. Each is an ordinal of the signal's compared type.
template <typename X, typename Y, int N>
__global__ void __launch_bounds__(THREADS)
finite_ranges(const X* __restrict__ x, const Y* __restrict__ y, const u8* __restrict__ mask,
              i64 points, int parts, i64* extremes) {
  constexpr i64 NONE = 0x7fffffffffffffffLL;
  i64 least[4] = {NONE, NONE, NONE, NONE};
  for_each_point<N>(x, y, mask, points, parts, [&](typename Compared<X>::Type a, typename Compared<Y>::Type b) {
    if (a - a == 0) least[0] = min(least[0], (i64)ordinal(a)), least[1] = min(least[1], -(i64)ordinal(a));
    if (b - b == 0) least[2] = min(least[2], (i64)ordinal(b)), least[3] = min(least[3], -(i64)ordinal(b));
  });
#pragma unroll
  for (int k = 0; k < 4; k++) {
    for (int by = 16; by; by /= 2) least[k] = min(least[k], __shfl_down_sync(ALL_LANES, least[k], by));
    if (threadIdx.x % 32 == 0) atomicMin(extremes + 4 * (i64)(blockIdx.x / parts) + k, least[k]);
  }
}

// One signal's thresholds in one frame, and how many of them a value reaches.
template <typename T> struct Grid {
  const T* thresholds;
  int count;
  T low, scale;

  __device__ Grid(const T* first, int size) : thresholds(first), count(size), low(first[0]) {
    scale = (size - 1) / (first[size - 1] - low);
  }

  __device__ __forceinline__ int bin(T value) const {
    // Guess as if the grid were even, and search only if the guess is wrong.
    const T place = (value - low) * scale + 1;
    int bin = place >= count ? count : place > 0 ? (int)place : 0, least = 0, most = count;
    for (;; bin = (least + most) / 2) {
      if (bin < count && at_least(value, thresholds[bin])) least = bin + 1;
      else if (bin > 0 && !at_least(value, thresholds[bin - 1])) most = bin - 1;
      else return bin;
    }
  }
};

// Adds each point to cells[frame, bin of x, bin of y]. The thresholds are (frames, rows - 1) and
// (frames, columns - 1). With LEVELS the signals are bytes, and the thresholds their 256 levels.
//
// Real scores pile up in a few cells, on which global atomics would queue. So a thread merges runs of
// one cell, and a block counts in a hash table in shared memory. A cell that finds its slot taken goes
// straight to global memory, which is quick as long as such cells are spread out.
template <typename X, typename Y, int N, bool LEVELS>
__global__ void __launch_bounds__(THREADS, 2)
joint_histogram(const X* __restrict__ x, const Y* __restrict__ y, const u8* __restrict__ mask,
                i64 points, int parts, const typename Compared<X>::Type* __restrict__ thresholds_x,
                const typename Compared<Y>::Type* __restrict__ thresholds_y, u64* cells,
                int rows, int columns) {
  constexpr int SLOT_BITS = 12, SLOTS = 1 << SLOT_BITS, FREE = -1;
  __shared__ int owners[SLOTS];
  __shared__ u32 counts[SLOTS];  // a block's span is far below 2^32 points
  for (int slot = threadIdx.x; slot < SLOTS; slot += THREADS) owners[slot] = FREE, counts[slot] = 0;
  __syncthreads();

  const i64 frame = blockIdx.x / parts;
  cells += frame * rows * columns;
  const Grid grid_x(thresholds_x + frame * (rows - 1), rows - 1);
  const Grid grid_y(thresholds_y + frame * (columns - 1), columns - 1);
  int cell = 0;
  u32 run = 0;
  auto end_run = [&] {
    if (!run) return;
    const int slot = cell * 2654435761u >> (32 - SLOT_BITS);
    int owner = *(volatile int*)(owners + slot);
    if (owner == FREE) owner = atomicCAS(owners + slot, FREE, cell);
    if (owner == FREE || owner == cell) atomicAdd(counts + slot, run);
    else atomicAdd(cells + cell, (u64)run);
    run = 0;
  };
  for_each_point<N>(x, y, mask, points, parts, [&](X a, Y b) {
    const int next = LEVELS ? ((int)a + 1) * 257 + (int)b + 1 : grid_x.bin(a) * columns + grid_y.bin(b);
    if (next != cell) end_run();
    cell = next, run++;
  });
  end_run();

  __syncthreads();
  for (int slot = threadIdx.x; slot < SLOTS; slot += THREADS)
    if (counts[slot]) atomicAdd(cells + owners[slot], (u64)counts[slot]);
}

// In place, each cell of (frames, rows, columns) becomes the sum of itself and those below it.
// One thread for each of `lines` columns, so a warp reads adjacent cells.
extern "C" __global__ void sum_down(u64* cells, i64 lines, int rows, int columns) {
  constexpr int BATCH = 8;  // loads in flight
  const i64 line = thread_index();
  if (line >= lines) return;
  cells += line / columns * rows * columns + line % columns;
  u64 total = 0;
  for (int last = rows - 1; last >= 0; last -= BATCH) {
    u64 values[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) values[i] = i <= last ? cells[(last - i) * columns] : 0;
#pragma unroll
    for (int i = 0; i < BATCH; i++)
      if (i <= last) cells[(last - i) * columns] = total += values[i];
  }
}

// In place, each cell of (lines, columns) becomes the sum of itself and those to its right.
// One warp for each line.
extern "C" __global__ void sum_across(u64* cells, i64 lines, int columns) {
  const i64 line = thread_index() / 32;
  const int lane = threadIdx.x % 32;
  if (line >= lines) return;
  u64 carried = 0;
  for (int last = columns - 1; last >= 0; last -= 32) {
    u64* cell = cells + line * columns + last - lane;
    u64 total = lane <= last ? *cell : 0;
    for (int by = 1; by < 32; by *= 2) {
      const u64 earlier = __shfl_up_sync(ALL_LANES, total, by);
      if (lane >= by) total += earlier;
    }
    total += carried;
    if (lane <= last) *cell = total;
    carried = __shfl_sync(ALL_LANES, total, 31);
  }
}
