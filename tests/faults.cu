// Planted faults for test_simulator.py. Each kernel runs as one block of 64 threads, with n = 64.
#define KERNEL(name) extern "C" __global__ void name(int* out, int n)
#define T threadIdx.x

KERNEL(write_past_end) { out[T + 1] = 1; }
KERNEL(read_before_start) { out[T] = out[(int)T - 1]; }
KERNEL(misaligned_word) { out[0] = *(int*)((char*)out + n / 32); }
KERNEL(misaligned_vector) { out[0] = ((int4*)(out + n / 32))->w; }
KERNEL(overflow) { out[T] = n * 100000000; }
KERNEL(long_shift) { out[T] = 1u << (n / 2); }
KERNEL(divergent) {
  if (T % 2) out[T] = __shfl_sync(~0u, n, 0);
  __syncthreads();
}
KERNEL(no_barrier) {
  __shared__ int s[64];
  s[T] = 0;
  __syncthreads();
  s[T] = 1;
  out[T] = s[63 - T];
}
KERNEL(uninitialised) {
  __shared__ int total;
  atomicAdd(&total, 1);
}
KERNEL(past_static_shared) {
  __shared__ int s[63];
  s[T] = 1;
  __syncthreads();
  out[T] = s[0];
}
KERNEL(past_dynamic_shared) {
  extern __shared__ int s[];
  s[T] = 1;
}
KERNEL(global_race) { out[0] = T; }

// No fault: warp operations, and a vector store.
KERNEL(sound) {
  __shared__ int s[64];
  s[T] = __shfl_up_sync(~0u, (int)T, 1, 8) + 100 * __shfl_xor_sync(~0u, (int)T, 3);
  __syncwarp();
  const int votes = __popc(__ballot_sync(~0u, T < 5));
  if (T % 2 == 0) ((int2*)out)[T / 2] = make_int2(s[T + 1], s[T] + 10000 * votes);
}
