/* The kernels: small loops that know nothing of tensors.
 *
 * No address needs alignment, the two sides never overlap, and no kernel touches a byte before the
 * first element that it is given or after the last. Every set gives the bits of the scalar one. */
#ifndef PYTENSOR_COPY_KERNELS_H
#define PYTENSOR_COPY_KERNELS_H

#include "core/dtype.h"

/* float32 that was rounded to odd, so that rounding it again to a narrower float gives what one
 * rounding would. It takes the one index that is no dtype. */
#define PT_ODD_FLOAT32 PT_DTYPE_INVALID
/* It keeps 13 bits of a float64: two more than float16 has, and few enough that float32 holds them
 * exactly even where bfloat16 is subnormal. */
#define PT_ODD_DROPPED_BITS INT64_C(0xFFFFFFFFFF)

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
#define PT_HAS_X86_KERNELS
#elif defined(__GNUC__) && defined(__aarch64__) && defined(__AARCH64EL__)
#define PT_HAS_NEON_KERNELS
#endif

/* The two numbers of a step of arithmetic: a factor, and an offset or zero point. */
typedef struct pt_coefficients {
  const void *factors;
  const void *offsets;
  bool vary;      /* there is a pair for each element, instead of one for all */
  size_t spacing; /* for `normalize_channel`: the bytes from one pixel to the next, 2 to 4 */
} pt_coefficients;

/* Converts `count` adjacent elements. Casts ignore the coefficients. */
typedef void (*pt_convert_fn)(char *dst, const char *src, size_t count,
                              const pt_coefficients *coefficients);

/* Element (x, y) goes from `src + src_columns[x] + y * size` to `dst + dst_rows[y] + x * size`.
 * Both `width` and `height` span at least PT_LANE_BYTES. With `whole_lines` it finishes each cache
 * line of `dst` before it starts another; without, it reads from fewer columns at a time. */
typedef void (*pt_transpose_fn)(char *dst, const ptrdiff_t *dst_rows, const char *src,
                                const ptrdiff_t *src_columns, size_t width, size_t height,
                                bool whole_lines);

enum { PT_LINE_BYTES = 64, PT_LANE_BYTES = 16, PT_SHUFFLE_MAX_LOADS = 4, PT_SHUFFLE_MAX_LANES = 4 };

/* How to make one lane of output from a few lanes of input. */
typedef struct pt_shuffle_lane {
  size_t load_count;
  ptrdiff_t offsets[PT_SHUFFLE_MAX_LOADS];
  uint8_t picks[PT_SHUFFLE_MAX_LOADS][PT_LANE_BYTES]; /* a byte of that load, or 0x80 for none */
} pt_shuffle_lane;

/* A rearrangement of bytes that repeats: each period fills `lane_count` lanes of output, and moves
 * `src_step` bytes along the input. */
typedef struct pt_shuffle {
  size_t lane_count;
  ptrdiff_t src_step;
  ptrdiff_t channel_stride; /* in the input */
  ptrdiff_t pixel_stride;
  pt_shuffle_lane lanes[PT_SHUFFLE_MAX_LANES];
} pt_shuffle;

/* The arithmetic is indexed by the dtype of the side that is not float32. Zero points are float
 * for dtypes of up to 16 bits, and int64_t for wider ones. */
typedef struct pt_conversions {
  pt_convert_fn cast[PT_DTYPE_COUNT][PT_DTYPE_COUNT]; /* [from][to] */
  pt_convert_fn normalize[PT_DTYPE_COUNT];            /* float64 stays float64 */
  /* From one channel of uint8 pixels to the dtype of the index, with one pair of coefficients. */
  pt_convert_fn normalize_channel[PT_DTYPE_COUNT];
  pt_convert_fn dequantize[PT_DTYPE_COUNT];
  pt_convert_fn quantize[PT_DTYPE_COUNT];
} pt_conversions;

typedef struct pt_moves {
  pt_transpose_fn transpose[4]; /* for elements of 1, 2, 4 and 8 bytes */
  void (*shuffle)(char *dst, const char *src, size_t period_count, const pt_shuffle *shuffle);
  /* A memcpy that goes past the cache. Call `fence` before another thread reads the result. */
  void (*stream)(char *dst, const char *src, size_t size_bytes);
  void (*fence)(void);
} pt_moves;

/* One instruction set's kernels. Any may be NULL, and scalar code then does the work. */
typedef struct pt_kernels {
  const char *name;
  const pt_conversions *conversions;
  size_t min_count; /* the fewest elements that those accept */
  const pt_moves *moves;
} pt_kernels;

extern const pt_conversions pt_scalar_conversions;
extern const pt_moves pt_avx2_moves;
extern const pt_moves pt_neon_moves;
extern const pt_kernels pt_scalar_kernels;
extern const pt_kernels pt_avx2_kernels;
extern const pt_kernels pt_avx512_kernels;
extern const pt_kernels pt_neon_kernels;

/* The set that copies use. */
const pt_kernels *pt_kernels_active(void);
/* The sets that this CPU can run, the plainest first; NULL past the last. */
const pt_kernels *pt_kernels_available(int index);
/* For tests, while no copy runs. */
void pt_kernels_activate(const pt_kernels *kernels);

/* These move `count` runs of `run_bytes`, which are adjacent on one side. */
void pt_gather_runs(char *dst, const char *src, const ptrdiff_t *src_offsets, size_t count,
                    size_t run_bytes);
void pt_stride_runs(char *dst, ptrdiff_t dst_stride, const char *src, ptrdiff_t src_stride,
                    size_t count, size_t run_bytes);
/* Writes the run at `src` `count` times over. */
void pt_repeat_run(char *dst, const char *src, size_t count, size_t run_bytes);

#endif
