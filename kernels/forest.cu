// Trees of bounding boxes over point sets, laid out as `Forest` in interface.py says.
#include "common.cuh"
#include "norms.cuh"
#include "ordinals.cuh"

constexpr int FAN = 16;
constexpr int RUN = 512;

// The last of `sets` runs that starts at or before `column`, which is the one that holds it.
__device__ __forceinline__ int owner_of(const i64* __restrict__ starts, int sets, i64 column) {
  int owner = 0;
  for (int after = sets; after - owner > 1;) {
    const int middle = owner + (after - owner) / 2;
    if (starts[middle] <= column) owner = middle;
    else after = middle;
  }
  return owner;
}

// Lowers extremes (sets, axes, 2) to the ordinals of each set's least coordinates, and of its
// greatest negated. `points` is (axes, columns). A warp takes RUN columns, whichever their sets.
template <typename T>
__global__ void set_extremes(const T* __restrict__ points, const i64* __restrict__ starts, i64* extremes,
                             i64 columns, int sets, int axes) {
  const int lane = threadIdx.x % 32;
  const i64 start = thread_index() / 32 * RUN, end = min(start + RUN, columns);
  for (i64 first = start, stop; first < end; first = stop) {
    const i64 owner = owner_of(starts, sets, first);
    stop = min(starts[owner + 1], end);
    for (int axis = 0; axis < axes; axis++) {
      f64 low = INFINITE, high = -INFINITE;
#pragma unroll 4
      for (i64 i = first + lane; i < stop; i += 32) {
        const f64 value = points[axis * columns + i];
        low = min(low, value), high = max(high, value);
      }
      for (int flip = 16; flip; flip /= 2)
        low = min(low, __shfl_xor_sync(~0u, low, flip)), high = max(high, __shfl_xor_sync(~0u, high, flip));
      if (lane < 2) atomicMin(extremes + 2 * (owner * axes + axis) + lane, ordinal(lane ? -high : low));
    }
  }
}

// The keys of `Backend.curve_keys`, given `set_extremes`. One thread per point.
template <typename T>
__global__ void curve_keys(const T* __restrict__ points, const i64* __restrict__ starts,
                           const i64* __restrict__ extremes, const f64* __restrict__ units,
                           const i64* __restrict__ spread, const i64* __restrict__ steps, i64* __restrict__ keys,
                           i64 columns, int sets, int axes, int cuts, int set_shift, int cell_shift) {
  const i64 i = thread_index();
  if (i >= columns) return;
  const i64 owner = owner_of(starts, sets, i);
  extremes += 2 * owner * axes;
  const auto corner = [&](int axis) { return from_ordinal(extremes[2 * axis]); };
  f64 side = 1e-300;
#pragma unroll 1
  for (int axis = 0; axis < axes; axis++)
    side = max(side, (-from_ordinal(extremes[2 * axis + 1]) - corner(axis)) * units[axis]);
  i64 digits = 0, cell = 0;
#pragma unroll 1
  for (int axis = 0; axis < axes; axis++) {
    const f64 scale = min(units[axis] / side * (cuts - 0.5), 1e300);
    digits += spread[int((points[axis * columns + i] - corner(axis)) * scale)] << axis;
  }
  const int digit = (1 << axes) - 1;
  for (int shift = (__ffs(cuts) - 2) * axes, state = 0; shift >= 0; shift -= axes) {
    state = steps[(state & ~digit) | (digits >> shift & digit)];
    cell = cell << axes | (state & digit);
  }
  keys[i] = (owner << set_shift) + (cell << cell_shift) + i - starts[owner];
}

// One level's `count` boxes, whose sets start at `parents`, from the items that start at
// `children` in `lows` and `highs`, (axes, child_row). One thread per box and axis.
extern "C" __global__ void enclose(const f64* lows, const f64* highs, f64* boxes, const i64* __restrict__ children,
                                   const i64* __restrict__ parents, int sets, i64 count, int axes, i64 child_row,
                                   i64 box_row) {
  const i64 index = thread_index(), axis = index / count, box = parents[0] + index % count;
  if (axis >= axes) return;
  const int owner = owner_of(parents, sets, box);
  const i64 first = children[owner] + (box - parents[owner]) * FAN, stop = min(first + FAN, children[owner + 1]);
  f64 low = INFINITE, high = -INFINITE;
  for (i64 i = axis * child_row + first; i < axis * child_row + stop; i++)
    low = min(low, lows[i]), high = max(high, highs[i]);
  boxes[axis * box_row + box] = low, boxes[(axes + axis) * box_row + box] = high;
}

// The rows of `Backend.nearest`, (jobs, width). AXES is 0 where only `axes` says how many there
// are. With a rank above 1, `ranks` is (rank, threads) and holds each thread's least distances.
// One thread per element, from `first` on; a warp's points are close, so they take like paths.
// In each group of boxes the nearest is opened first, then the rest in order if they may improve.
template <Norm NORM, int AXES>
__global__ void nearest(const f64* __restrict__ points, const f64* __restrict__ boxes,
                        const i64* __restrict__ starts, const f64* __restrict__ units,
                        const i64* __restrict__ pairs, const f64* __restrict__ tags, f64* __restrict__ ranks,
                        f64* __restrict__ out, i64 first, i64 threads, i64 jobs, i64 width, i64 point_row,
                        i64 box_row, i64 start_row, int any_axes, int rank) {
  const i64 thread = thread_index(), job = (first + thread) / width;
  if (thread >= threads) return;
  const int axes = AXES ? AXES : any_axes;
  const i64 query = starts[pairs[job]] + first + thread - job * width;
  if (query >= starts[pairs[job] + 1]) {
    out[first + thread] = 0;
    return;
  }
  f64 held[AXES ? AXES : 1];
#pragma unroll
  for (int axis = 0; axis < AXES; axis++) held[axis] = points[axis * point_row + query];
  const auto own = [&](int axis) { return AXES ? held[axis] : points[axis * point_row + query]; };
  const auto to_box = [&](i64 box) {
    f64 total = 0;
#pragma unroll
    for (int axis = 0; axis < axes; axis++) {
      const f64 gap = max(boxes[axis * box_row + box] - own(axis), own(axis) - boxes[(axes + axis) * box_row + box]);
      total = join<NORM>(total, cost<NORM>(max(gap, 0.0), units[axis]));
    }
    return total;
  };
  for (int place = 0; ranks && place < rank; place++) ranks[place * threads + thread] = INFINITE;

  const i64* target = starts + pairs[jobs + job];
  int top = 1;
  while (target[top * start_row + 1] - target[top * start_row] > FAN) top++;
  f64 best = INFINITE, tag = 0;
  u64 opened_first = 0;  // four bits a level
  i64 group = 0;         // the first box of the group in hand, counted within its set and level
  int level = top, next = -1;
  while (true) {
    const i64 base = target[level * start_row] + group;
    const int count = min(target[level * start_row + 1] - base, (i64)FAN);
    int child = 0;
    if (next < 0) {
      f64 least = INFINITE;
      for (int i = 0; i < count; i++) {
        const f64 bound = to_box(base + i);
        if (bound < least) least = bound, child = i;
      }
      opened_first = opened_first << 4 | child;
      if (tags ? least > best : least >= best) child = count;
    } else {
      for (child = next; child < count; child++) {
        const f64 bound = to_box(base + child);
        if (child != (opened_first & 15) && (tags ? bound <= best : bound < best)) break;
      }
    }
    if (child == count) {
      if (level++ == top) break;
      opened_first >>= 4;
      child = group / FAN % FAN, group = group / (FAN * FAN) * FAN;
    } else if (level > 1) {
      level--, group = (group + child) * FAN, next = -1;
      continue;
    } else {
      const i64 leaf = target[0] + (group + child) * FAN, stop = min(leaf + FAN, target[1]);
      for (i64 site = leaf; site < stop; site++) {
        f64 distance = 0;
#pragma unroll
        for (int axis = 0; axis < axes; axis++)
          distance = join<NORM>(distance, cost<NORM>(own(axis) - points[axis * point_row + site], units[axis]));
        if (tags && distance <= best) tag = distance < best ? tags[site] : min(tag, tags[site]);
        if (!ranks) best = min(best, distance);
        else if (distance < best)
          for (int place = 0; place < rank; place++) {
            const f64 kept = ranks[place * threads + thread];
            ranks[place * threads + thread] = best = min(kept, distance);
            distance = max(kept, distance);
          }
      }
    }
    next = child == (opened_first & 15) ? 0 : child + 1;
  }
  out[first + thread] = tags ? tag : NORM == EUCLIDEAN ? sqrt(best) : best;
}
