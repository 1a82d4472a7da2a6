// The exact distance transform, one axis at a time.
#include "common.cuh"
#include "norms.cuh"

constexpr int BRANCHES = 8;

template <typename T> __device__ __forceinline__ T height(u8 foreground) { return foreground ? 0 : T(INFINITE); }
template <typename T> __device__ __forceinline__ T height(T so_far) { return so_far; }

// For every `stride`-th position of each line, the site on the line that costs least to reach.
// `values` is (outer, length, inner): a mask, or the costs over earlier axes.
// A position's best site never moves back as the position moves on, so it lies between those of
// the two positions round it that the launch with BRANCHES times the stride found. `widest` is the
// first launch's stride. Sites are kept in `anchors`, (outer, ceil((length - 1) / BRANCHES) + 1,
// inner), whose last entry is for the line's end. Stride 1 writes the costs to `out`, and the
// lowest of the best sites to `sites` unless that is null.
// PARTS threads per position, `inner` fastest, so that a warp reads adjacent values. Several share
// a search where the positions are too few to fill the card, and their searches long.
template <typename In, typename T, Norm NORM, int PARTS>
__global__ void best_sites(const In* __restrict__ values, u16* anchors, T* __restrict__ out, u16* sites,
                           i64 threads, int length, i64 inner, int stride, int widest, T unit, int is_final) {
  const i64 index = thread_index() / PARTS;
  if (index >= threads) return;
  const int positions = (length + stride - 2) / stride + 1, slots = (length + BRANCHES - 2) / BRANCHES + 1;
  i64 outer, x;
  int turn;
  if (threads <= 0xffffffffLL) {  // 64-bit division is several times slower
    const u32 row = u32(index) / u32(inner);
    x = u32(index) - row * u32(inner), outer = row / positions, turn = row % positions;
  } else {
    x = index % inner, outer = index / inner / positions, turn = index / inner % positions;
  }
  const int at = min(turn * stride, length - 1);
  const In* line = values + outer * length * inner + x;
  u16* known = anchors + outer * slots * inner + x;

  int low = 0, high = length - 1;
  if (stride < widest) {
    const int before = turn / BRANCHES * stride;
    const bool is_anchor = turn % BRANCHES == 0 || at == length - 1;
    if (is_anchor && stride > 1) return;
    const int first = known[(at == length - 1 ? slots - 1 : before) * inner];
    const int second = is_anchor ? first : known[min(before + stride, slots - 1) * inner];
    low = min(first, second), high = max(first, second);  // rounding can swap two tied sites
  }
  const T own = height<T>(line[at * inner]);
  if (low <= at && at <= high && high - low > 2 * BRANCHES) {
    const int reach = min((NORM == EUCLIDEAN ? sqrt(own) : own) / unit, T(1e6)) * T(1.00001);
    low = max(low, at - reach), high = min(high, at + reach);
  }

  const int part = threadIdx.x % PARTS;
  T best = T(INFINITE), offset = low + part - at;
  int where = low;
  const In* site = line + (low + part) * inner;
#pragma unroll(PARTS > 1 ? 8 : 4)
  for (int i = low + part; i <= high; i += PARTS, site += PARTS * inner, offset += PARTS) {
    const T total = join<NORM>(height<T>(*site), cost<NORM>(offset, unit));
    if (total < best) best = total, where = i;
  }
  for (int flip = PARTS / 2; flip; flip /= 2) {
    const u32 sharers = ((1u << PARTS) - 1) << (threadIdx.x % 32 - part);
    const T other = __shfl_xor_sync(sharers, best, flip);
    const int elsewhere = __shfl_xor_sync(sharers, where, flip);
    if (other < best || (other == best && elsewhere < where)) best = other, where = elsewhere;
  }
  if (part) return;
  if (stride > 1) {
    known[(at == length - 1 ? slots - 1 : at / BRANCHES) * inner] = where;
    return;
  }
  out[index] = NORM == EUCLIDEAN && is_final ? sqrt(min(best, own)) : min(best, own);
  if (sites) sites[index] = own < best ? at : where;
}

// The indices of each voxel's nearest site, or -1 where its distance is infinite.
// `sites` holds what the pass over each axis chose, and `out` the indices; both are (axes, size).
// A pass chose among the results of the one before, so the trail is followed from the last axis
// back. Images are (`height`, `width`) with `depth` 1. One thread per voxel.
extern "C" __global__ void trace_sites(const u16* __restrict__ sites, const f64* __restrict__ distances,
                                       i32* __restrict__ out, i64 size, int axes, int depth, int height,
                                       int width) {
  const i64 index = thread_index();
  if (index >= size) return;
  const bool has_site = distances[index] < INFINITE;
  i64 place = index, stride = 1;
  for (int axis = axes - 1; axis >= 0; axis--) {
    const int length = axis == axes - 1 ? width : axis == axes - 2 ? height : depth;
    const int site = sites[axis * size + place];
    out[axis * size + index] = has_site ? site : -1;
    place += (site - place / stride % length) * stride;
    stride *= length;
  }
}

// Marks the voxels of (outer, length, inner) labels that have another label next to them on their
// line. One thread per voxel.
template <typename Label>
__global__ void run_ends(const Label* __restrict__ labels, u8* __restrict__ out, i64 size, int length, i64 inner) {
  const i64 index = thread_index();
  if (index >= size) return;
  const int at = index / inner % length;
  const Label own = labels[index];
  out[index] = (at > 0 && labels[index - inner] != own) || (at < length - 1 && labels[index + inner] != own);
}

// Lowers `costs` to that of the way along one axis to another label, which is one step more than
// the `steps` to a run's end. The first axis has no costs yet, and the final one leaves distances.
// Voxels that are not `labelled` get 0, unless `is_signed`, when the others' turn negative.
// One thread per voxel.
template <typename T, Norm NORM>
__global__ void cap_by_runs(const f32* __restrict__ steps, const u8* __restrict__ labelled, T* costs, i64 size,
                            T unit, int is_first, int is_final, int is_signed) {
  const i64 index = thread_index();
  if (index >= size) return;
  T value = cost<NORM>(T(steps[index]) + 1, unit);
  if (!is_first) value = min(value, costs[index]);
  if (is_final && NORM == EUCLIDEAN) value = sqrt(value);
  if (!is_signed) value = labelled[index] ? value : 0;
  else if (is_final && labelled[index]) value = -value;
  costs[index] = value;
}

// out[i, j] is the sum, or the largest, of table[rows[k], j] for k from spans[0, i] to spans[1, i].
// One thread per element, so that a warp reads along a row.
extern "C" __global__ void fold_rows(const f64* __restrict__ table, const i64* __restrict__ rows,
                                     const i64* __restrict__ spans, f64* __restrict__ out, i64 count, i64 width,
                                     int largest) {
  const i64 index = thread_index(), span = index / width, column = index - span * width;
  if (span >= count) return;
  f64 total = 0;
#pragma unroll 4
  for (i64 k = spans[span]; k < spans[count + span]; k++) {
    const f64 value = table[rows[k] * width + column];
    total = largest ? max(total, value) : total + value;
  }
  out[index] = total;
}
