// Affine resampling, and the sums that align two images, in exact integers.
#include "common.cuh"

// out[i] is images[chosen[i]] sampled at maps[i], as `Backend.warp` says. One thread per pixel.
extern "C" __global__ void warp(const u8* __restrict__ images, const i64* __restrict__ chosen,
                                const i64* __restrict__ maps, u8* __restrict__ out, i64 size, int height, int width) {
  const i64 index = thread_index(), item = index / (height * width);
  if (index >= size) return;
  const int pixel = index - item * height * width, row = pixel / width, column = pixel % width;
  const i64* map = maps + 6 * item;
  const i64 y = map[0] * row + map[1] * column + map[2], x = map[3] * row + map[4] * column + map[5];
  const u8* image = images + chosen[item] * height * width;
  const auto at = [&](int dy, int dx) -> int {
    const i64 v = (y >> 16) + dy, u = (x >> 16) + dx;
    return u64(v) < height && u64(u) < width ? image[v * width + u] : 0;
  };
  const int down = y >> 8 & 255, across = x >> 8 & 255;
  const int top = at(0, 0) * (256 - across) + at(0, 1) * across, bottom = at(1, 0) * (256 - across) + at(1, 1) * across;
  out[index] = (top * (256 - down) + bottom * down + 32768) >> 16;
}

// The sums of `Backend.alignment_sums`, (pairs, 5, 6). One block of five warps per pair, each warp
// for one product.
extern "C" __global__ void alignment_sums(const u8* __restrict__ a, const u8* __restrict__ b, i64* __restrict__ out,
                                          int height, int width) {
  const int product = threadIdx.y;
  a += (i64)blockIdx.x * height * width, b += (i64)blockIdx.x * height * width;
  i64 sums[6] = {};
  for (int i = threadIdx.x; i < (height - 2) * (width - 2); i += 32) {
    const int row = i / (width - 2) + 1, column = i % (width - 2) + 1, at = row * width + column;
    const auto slope = [&](int step) { return a[at + step] + b[at + step] - a[at - step] - b[at - step]; };
    const int first = slope(product == 2 || product == 4 ? 1 : width);
    const i64 value = first * (product > 2 ? a[at] - b[at] : slope(product ? 1 : width));
    const int y = row - height / 2, x = column - width / 2;
    sums[0] += value * (y * y), sums[1] += value * (y * x), sums[2] += value * y;
    sums[3] += value * (x * x), sums[4] += value * x, sums[5] += value;
  }
#pragma unroll
  for (int moment = 0; moment < 6; moment++) {
    for (int flip = 16; flip; flip /= 2) sums[moment] += __shfl_xor_sync(~0u, sums[moment], flip);
    if (threadIdx.x == 0) out[((i64)blockIdx.x * 5 + product) * 6 + moment] = sums[moment];
  }
}
