/* Moving short runs of bytes, each with one or two moves of a size that the compiler knows. */
#include <string.h>

#include "copy/kernels/kernels.h"

/* `part` is more than half of `size`, so two moves that overlap cover it. */
static inline void move_ends(char *dst, const char *src, size_t size, size_t part) {
  memcpy(dst, src, part);
  memcpy(dst + size - part, src + size - part, part);
}

#define EACH(...)                                                                                  \
  _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) __VA_ARGS__;                          \
  return

/* `to` and `from` are the addresses of run `i`. */
#define MOVE_RUNS(to, from)                                                                        \
  switch (run_bytes) {                                                                             \
  case 1:                                                                                          \
    EACH(memcpy(to, from, 1));                                                                     \
  case 2:                                                                                          \
    EACH(memcpy(to, from, 2));                                                                     \
  case 3:                                                                                          \
    EACH(memcpy(to, from, 3));                                                                     \
  case 4:                                                                                          \
    EACH(memcpy(to, from, 4));                                                                     \
  case 8:                                                                                          \
    EACH(memcpy(to, from, 8));                                                                     \
  case 16:                                                                                         \
    EACH(memcpy(to, from, 16));                                                                    \
  default:                                                                                         \
    break;                                                                                         \
  }                                                                                                \
  if (run_bytes < 8) {                                                                             \
    EACH(move_ends(to, from, run_bytes, 4));                                                       \
  }                                                                                                \
  if (run_bytes < 16) {                                                                            \
    EACH(move_ends(to, from, run_bytes, 8));                                                       \
  }                                                                                                \
  if (run_bytes <= 32) {                                                                           \
    EACH(move_ends(to, from, run_bytes, 16));                                                      \
  }                                                                                                \
  if (run_bytes <= 64) {                                                                           \
    EACH(move_ends(to, from, run_bytes, 32));                                                      \
  }                                                                                                \
  EACH(memcpy(to, from, run_bytes))

void pt_gather_runs(char *restrict dst, const char *src, const ptrdiff_t *src_offsets, size_t count,
                    size_t run_bytes) {
  MOVE_RUNS(dst + i * run_bytes, src + src_offsets[i]);
}

void pt_stride_runs(char *restrict dst, ptrdiff_t dst_stride, const char *src, ptrdiff_t src_stride,
                    size_t count, size_t run_bytes) {
  MOVE_RUNS(dst + (ptrdiff_t)i * dst_stride, src + (ptrdiff_t)i * src_stride);
}

void pt_repeat_run(char *dst, const char *src, size_t count, size_t run_bytes) {
  const size_t size_bytes = count * run_bytes;
  if (memcmp(src, src + 1, run_bytes - 1) == 0) {
    memset(dst, *src, size_bytes);
    return;
  }
  /* What is written doubles, until it is as much as is worth reading back from the first cache. */
  const size_t seed_count = count < 16 ? count : 16;
  pt_stride_runs(dst, (ptrdiff_t)run_bytes, src, 0, seed_count, run_bytes);
  size_t pattern = seed_count * run_bytes;
  for (size_t done = pattern; done < size_bytes;) {
    const size_t next = pattern < size_bytes - done ? pattern : size_bytes - done;
    memcpy(dst + done, dst, next);
    done += next;
    if (pattern < 4096) pattern = done;
  }
}
