// The points that stand for masks and labels.
#include "common.cuh"

enum Outline { REGION, BOUNDARY, CORNERS };
constexpr int PATTERN_BITS = 8;
constexpr int TURNS = 16;
constexpr u32 WARP = ~0u;

// Writes the keys of `Backend.outline_keys` in any order, and counts them in tallies[0], even past
// `room`. Adds to tallies[1 + 2 * owner] and the next. `images` is (n, depth, height, width), with
// depth 1 unless `thick`; `labels` is 0 for masks. A thread takes TURNS of the `places`: voxels, or
// for CORNERS a grid one larger on each axis. It keeps one owner's tallies in registers.
template <typename T, Outline KIND>
__global__ void outline(const T* __restrict__ images, const T* __restrict__ others, i64* __restrict__ keys,
                        u64* tallies, i64 room, i64 places, int depth, int height, int width, int thick,
                        int labels) {
  constexpr int MORE = KIND == CORNERS;
  const int y_shift = PATTERN_BITS + 32 - __clz(width), z_shift = y_shift + 32 - __clz(height);
  const int owner_shift = z_shift + (thick ? 32 - __clz(depth) : 0);
  const i64 plane = (i64)height * width;
  const auto label_of = [&](T value) -> u32 { return labels ? value : value != 0; };
  i64 held = -1;
  u32 voxels = 0, alike = 0;

  for (int turn = 0; turn < TURNS; turn++) {
    const i64 place = ((i64)blockIdx.x * TURNS + turn) * blockDim.x + threadIdx.x;
    if (place >= places || (!MORE && !images[place])) continue;
    const u32 columns = width + MORE, rows = height + MORE, planes = depth + MORE * thick;
    const i64 slab = place / (rows * columns), item = slab / planes;
    const u32 rest = place - slab * (rows * columns);
    const int z = slab - item * planes, y = rest / columns, x = rest % columns;
    const i64 at = (item * depth + z) * plane + (i64)y * width + x, first_owner = item * max(labels, 1) - 1;
    const auto label_at = [&](int dz, int dy, int dx) -> u32 {
      const bool inside = u32(z + dz) < depth && u32(y + dy) < height && u32(x + dx) < width;
      return inside ? label_of(images[at + dz * plane + dy * width + dx]) : 0;
    };
    const auto emit = [&](u32 label, int pattern) {
      const i64 slot = atomicAdd(tallies, 1ULL);
      const i64 position = ((i64)z << z_shift) + ((i64)y << y_shift) + (x << PATTERN_BITS);
      if (slot < room) keys[slot] = (first_owner + label << owner_shift) + position + pattern;
    };

    const u32 label = label_at(0, 0, 0);
    if (label) {
      if (held != first_owner + label && voxels) {
        atomicAdd(tallies + 1 + 2 * held, (u64)voxels);
        atomicAdd(tallies + 2 + 2 * held, (u64)alike);
        voxels = alike = 0;
      }
      held = first_owner + label, voxels++;
      alike += others && label_of(others[at]) == label;
    }
    if (KIND == REGION) emit(label, 0);
    if (KIND == BOUNDARY) {
      u32 differs = 0;
#pragma unroll
      for (int step = -1; step <= 1; step += 2)
        differs |= (label_at(0, 0, step) ^ label) | (label_at(0, step, 0) ^ label) |
                   (label_at(step * thick, 0, 0) ^ label);
      if (differs) emit(label, 0);
    }
    if (KIND == CORNERS) {
      u32 round[8], differs = 0;
#pragma unroll
      for (int v = 0; v < 8; v++) {
        round[v] = v < 4 || thick ? label_at(v / 4 - thick, v / 2 % 2 - 1, v % 2 - 1) : 0;
        if (v < 4 || thick) differs |= round[v] ^ label;
      }
      if (!differs) continue;
#pragma unroll
      for (int v = 0; v < 8; v++) {
        int pattern = 0;
#pragma unroll
        for (int w = 0; w < 8; w++) pattern |= (round[w] == round[v]) << w;
        if (round[v] && __ffs(pattern) == v + 1) emit(round[v], pattern);
      }
    }
  }

  // One pair of atomics for each owner in the warp.
  for (u32 waiting; (waiting = __ballot_sync(WARP, voxels));) {
    const int leader = __ffs(waiting) - 1;
    const bool joins = __shfl_sync(WARP, held, leader) == held;
    u32 both = joins ? voxels << 16 | alike : 0;
    for (int flip = 16; flip; flip /= 2) both += __shfl_xor_sync(WARP, both, flip);
    if (threadIdx.x % 32 == leader) {
      atomicAdd(tallies + 1 + 2 * held, u64(both >> 16));
      atomicAdd(tallies + 2 + 2 * held, u64(both & 0xffff));
    }
    if (joins) voxels = alike = 0;
  }
}
