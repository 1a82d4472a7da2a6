// Runs a launch one block at a time, with one fiber for each CUDA thread.
//
// Kernels are compiled with -fsanitize=thread but linked against this file instead of libtsan, so
// every load and store arrives in check_access().
#include <link.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstdio>
#include <cstring>
#include <vector>

struct dim3 { unsigned x, y, z; };
using u64 = unsigned long long;

extern "C" {
alignas(16) thread_local char sim_dynamic[232 << 10];  // every `extern __shared__` array is this
}

namespace {

struct Span {
  char* start;
  size_t size;
  bool holds(char* address, size_t bytes) const { return address >= start && address + bytes <= start + size; }
};

// ---- The launch ----

void (*kernel)(void**);
void** arguments;
dim3 grid, block, block_index;
int thread_count;
std::vector<Span> device_arrays;
Span shared_memory, dynamic_memory, library;
char error[400];

// ---- Fibers ----

enum State { READY, AT_BARRIER, AT_WARP_OPERATION, DONE };

struct Fiber {
  jmp_buf paused;
  ucontext_t start;
  bool started;
  State state;
  dim3 index;
  int site;  // the barrier's line, or the warp operation's letter
  unsigned mask;
  u64 value, *all;
};

Fiber fibers[1024];
alignas(64) char stacks[1024][64 << 10];
jmp_buf scheduler;
int running = -1;

void pause(State state) {
  fibers[running].state = state;
  if (!_setjmp(fibers[running].paused)) _longjmp(scheduler, 1);
}

void resume(Fiber& fiber) {
  if (_setjmp(scheduler)) return;
  if (fiber.started) _longjmp(fiber.paused, 1);
  fiber.started = true;
  setcontext(&fiber.start);
}

void create_fibers() {
  for (int t = 0; t < thread_count; t++) {
    Fiber& fiber = fibers[t];
    fiber.started = false;
    fiber.index = {t % block.x, t / block.x % block.y, t / block.x / block.y};
    getcontext(&fiber.start);
    // Staggered tops keep the stacks out of each other's cache sets.
    fiber.start.uc_stack = {stacks[t], 0, sizeof stacks[t] - t % 64 * 64};
    makecontext(&fiber.start, [] { for (;;) kernel(arguments), pause(DONE); }, 0);
  }
}

void fail(const char* fault, void* return_address) {
  snprintf(error, sizeof error, "%zx %s (block %u,%u,%u thread %d)",
           (char*)return_address - library.start - 1, fault, block_index.x, block_index.y,
           block_index.z, running);
  pause(DONE);
}

// ---- Memory checks ----

u64 epoch, block_epoch;    // `epoch` grows at every barrier and block
unsigned warp_epochs[32];  // and these at every __syncwarp

struct Touch {
  u64 epoch;
  unsigned warp_epoch;
  int thread;
  bool atomic;
};
struct History { Touch write, read, other_read; };
std::vector<History> histories;  // of each byte of shared memory

bool races_with(const Touch& earlier, bool atomic) {
  const int warp = running / 32;
  const bool ordered_in_warp = earlier.thread / 32 == warp && earlier.warp_epoch != warp_epochs[warp];
  return earlier.epoch == epoch && earlier.thread != running && !(earlier.atomic && atomic) && !ordered_in_warp;
}

void check_shared(char* address, size_t size, bool reads, bool writes, void* caller) {
  if (Span{dynamic_memory.start, sizeof sim_dynamic}.holds(address, 1) && !dynamic_memory.holds(address, size))
    fail("out-of-bounds dynamic shared memory", caller);
  const Touch touch{epoch, warp_epochs[running / 32], running, reads && writes};
  for (size_t i = 0; i < size; i++) {
    History& byte = histories[address - shared_memory.start + i];
    if (reads && byte.write.epoch < block_epoch)
      fail("uninitialised shared memory (or a missing __syncthreads)", caller);
    const bool overtakes_read = writes && (races_with(byte.read, false) || races_with(byte.other_read, false));
    if (races_with(byte.write, touch.atomic) || overtakes_read) fail("race on shared memory", caller);
    if (writes) {
      byte.write = touch;
    } else {
      if (byte.read.thread != running) byte.other_read = byte.read;
      byte.read = touch;
    }
  }
}

void check_access(void* pointer, size_t size, bool reads, bool writes, void* caller) {
  char* address = (char*)pointer;
  if (running < 0 || Span{stacks[running], sizeof stacks[0]}.holds(address, size)) return;
  for (const Span& array : device_arrays)
    if (array.holds(address, size)) return;
  if (library.holds(address, size)) return;  // constants
  if (!shared_memory.holds(address, size)) fail(writes ? "out-of-bounds write" : "out-of-bounds read", caller);
  check_shared(address, size, reads, writes, caller);
}

int find_own_segments(dl_phdr_info* module, size_t, void*) {
  Span code{(char*)module->dlpi_addr, 0}, thread_locals{(char*)module->dlpi_tls_data, 0};
  for (auto* header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum; header++) {
    if (header->p_type == PT_TLS) thread_locals.size = header->p_memsz;
    if (header->p_type == PT_LOAD) code.size = header->p_vaddr + header->p_memsz;
  }
  if (!thread_locals.holds(dynamic_memory.start, 1)) return 0;
  shared_memory = thread_locals, library = code;
  return 1;
}

// ---- Scheduling ----

int barrier_votes;

// Completes the warp operation that thread t waits at, if all its lanes have arrived or exited.
bool release_warp(int t, int poison) {
  const int first = t & ~31, site = fibers[t].site;
  const unsigned mask = fibers[t].mask;
  unsigned present = 0;
  u64 all[32];
  memset(all, poison, sizeof all);
  for (int lane = 0; lane < 32 && first + lane < thread_count; lane++) {
    const Fiber& other = fibers[first + lane];
    if (!(mask >> lane & 1) || other.state == DONE) continue;
    if (other.state != AT_WARP_OPERATION || other.site != site || other.mask != mask) return false;
    present |= 1u << lane;
    all[lane] = other.value;
  }
  warp_epochs[t / 32] += site == 'w';
  for (int lane = 0; lane < 32; lane++) {
    if (!(present >> lane & 1)) continue;
    Fiber& other = fibers[first + lane];
    memcpy(other.all, all, sizeof all);
    other.mask = present, other.state = READY;
  }
  return true;
}

// Called when nothing can run. Returns false if the block has ended, or is stuck.
bool release_barrier() {
  int line = 0;
  barrier_votes = 0;
  for (Fiber* fiber = fibers; fiber < fibers + thread_count; fiber++) {
    if (fiber->state == DONE) continue;
    if (fiber->state == AT_WARP_OPERATION || (line && line != fiber->site)) {
      strcpy(error, "0 divergent barrier or warp operation");
      return false;
    }
    line = fiber->site, barrier_votes += fiber->value, fiber->state = READY;
  }
  epoch++;
  return line;
}

void run_block(bool reverse, int poison) {
  block_epoch = ++epoch;
  char* after_dynamic = dynamic_memory.start + sizeof sim_dynamic;
  memset(shared_memory.start, poison, dynamic_memory.start + dynamic_memory.size - shared_memory.start);
  memset(after_dynamic, poison, shared_memory.start + shared_memory.size - after_dynamic);
  for (int t = 0; t < thread_count; t++) fibers[t].state = READY;
  for (bool moving = true; moving;) {
    moving = false;
    for (int i = 0; i < thread_count; i++) {
      running = reverse ? thread_count - 1 - i : i;
      if (fibers[running].state == READY) resume(fibers[running]);
      if (*error) return;
    }
    for (int t = 0; t < thread_count; t++)
      if (fibers[t].state == AT_WARP_OPERATION) moving |= release_warp(t, poison);
    moving = moving || release_barrier();
  }
}

}  // namespace

#define CALLER __builtin_return_address(0)

extern "C" {

// ---- What cuda.h calls ----

dim3 sim_dimension(int which) {
  return which == 0 ? fibers[running].index : which == 1 ? block_index : which == 2 ? block : grid;
}

int sim_lane() { return running % 32; }

int sim_barrier(int line, int predicate) {
  fibers[running].site = line, fibers[running].value = predicate;
  pause(AT_BARRIER);
  return barrier_votes;
}

unsigned sim_warp(char operation, unsigned mask, u64 value, u64* all) {
  if (!(mask >> running % 32 & 1)) fail("the calling lane is not in the mask", CALLER);
  Fiber& fiber = fibers[running];
  fiber.site = operation, fiber.mask = mask, fiber.value = value, fiber.all = all;
  pause(AT_WARP_OPERATION);
  return fiber.mask;
}

void sim_atomic(void* address, int size) { check_access(address, size, true, true, CALLER); }

// ---- What the sanitizers call ----

void __tsan_init() {}
void __tsan_read_range(void* address, size_t size) { check_access(address, size, true, false, CALLER); }
void __tsan_write_range(void* address, size_t size) { check_access(address, size, false, true, CALLER); }
#define ACCESS_HOOKS(size)                                                                     \
  void __tsan_read##size(void* address) { check_access(address, size, true, false, CALLER); }  \
  void __tsan_write##size(void* address) { check_access(address, size, false, true, CALLER); }
// A volatile read may overlap atomics, as another atomic may.
void __tsan_volatile_read4(void* address) { check_access(address, 4, true, true, CALLER); }
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)

#define FAULT_HOOK(name, fault) \
  void __ubsan_handle_##name() { fail(fault, CALLER); }
FAULT_HOOK(type_mismatch_v1, "misaligned access")
FAULT_HOOK(out_of_bounds, "array index out of bounds")
FAULT_HOOK(shift_out_of_bounds, "shift out of range")
FAULT_HOOK(add_overflow, "signed overflow")
FAULT_HOOK(sub_overflow, "signed overflow")
FAULT_HOOK(mul_overflow, "signed overflow")
FAULT_HOOK(negate_overflow, "signed overflow")
FAULT_HOOK(divrem_overflow, "division by zero, or its overflow")

// ---- What kernels.py calls. Returns "" or "<address in the library> <fault>". ----

const char* sim_launch(void (*entry)(void**), void** values, dim3* shape, size_t dynamic_bytes,
                       Span* arrays, int array_count, int reverse, int poison) {
  kernel = entry, arguments = values, grid = shape[0], block = shape[1];
  thread_count = block.x * block.y * block.z;
  device_arrays.assign(arrays, arrays + array_count);
  dynamic_memory = {sim_dynamic, dynamic_bytes};
  *error = 0;
  dl_iterate_phdr(find_own_segments, nullptr);
  histories.resize(shared_memory.size);
  create_fibers();
  const u64 blocks = u64(grid.x) * grid.y * grid.z;
  for (u64 i = 0; i < blocks && !*error; i++) {
    const u64 b = reverse ? blocks - 1 - i : i;
    block_index = {unsigned(b % grid.x), unsigned(b / grid.x % grid.y), unsigned(b / grid.x / grid.y)};
    run_block(reverse, poison);
  }
  running = -1;
  return error;
}
}
