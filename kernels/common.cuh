// Types and helpers for every kernel. NVRTC has no standard headers.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;

// N values moved by one load or store, of up to 16 bytes.
template <typename T, int N> struct __align__(sizeof(T) * N) Vector {
  T at[N];
};

__device__ __forceinline__ i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

// As in NumPy, NaN wins.
template <typename T> __device__ __forceinline__ T lesser(T a, T b) { return a < b || a != a ? a : b; }
template <typename T> __device__ __forceinline__ T greater(T a, T b) { return a > b || a != a ? a : b; }
