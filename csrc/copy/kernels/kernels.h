/* The kernels: small loops that know nothing of tensors.
 *
 * No address needs alignment, the two sides never overlap, and no kernel touches a byte before the
 * first element that it is given or after the last. Every set gives the bits of the scalar one. */
#ifndef PYTENSOR_COPY_KERNELS_H
#define PYTENSOR_COPY_KERNELS_H

#include "base/platform.h"
#include "core/dtype.h"

/* float32 that was rounded to odd, so that rounding it again to a narrower float gives what one
 * rounding would. It takes the one index that is no dtype. */
#define PT_ODD_FLOAT32 PT_DTYPE_INVALID
/* Of a float64 it keeps 13 bits: two more than float16 has, and few enough that float32 holds them
 * exactly even where bfloat16 is subnormal. */
#define PT_ODD_DROPPED_BITS INT64_C(0xFFFFFFFFFF)

#if PT_HAS_GNU_C && (defined(__x86_64__) || defined(__i386__))
#define PT_HAS_X86_KERNELS
#elif PT_HAS_GNU_C && defined(__aarch64__) && defined(__AARCH64EL__)
#define PT_HAS_NEON_KERNELS
#endif

/* A hint that the byte will soon be used. */
#if PT_HAS_GNU_C
#define PT_PREFETCH(address) __builtin_prefetch(address)
#else
#define PT_PREFETCH(address) ((void)(address))
#endif

/* The two numbers of a step of arithmetic: a factor, and an offset or zero point. */
typedef struct pt_coefficients {
  const void *factors;
  const void *offsets;
  bool vary; /* there is a pair for each element, instead of one for all */
} pt_coefficients;

/* Converts `count` adjacent elements. Casts ignore the coefficients. */
typedef void (*pt_convert_fn)(char *dst, const char *src, size_t count,
                              const pt_coefficients *coefficients);

typedef enum pt_spacing {
  PT_SPACING_UNEVEN,
  PT_SPACING_EVEN,     /* so a kernel need not look each column up */
  PT_SPACING_COLLIDING /* the columns evict each other from the cache, so each line is read once */
} pt_spacing;

/* Element (x, y) goes from `src + src_columns[x] + y * size` to `dst + y * pitch + x * size`. */
typedef struct pt_transposition {
  ptrdiff_t pitch;
  const ptrdiff_t *src_columns;
  size_t width; /* each of the two is at least two elements, and PT_MIN_TRANSPOSED_BYTES */
  size_t height;
  pt_spacing spacing;
} pt_transposition;

typedef void (*pt_transpose_fn)(char *dst, const char *src, const pt_transposition *tile);

/* Transposes are listed for elements of 1, 2, 4 and 8 bytes. */
static inline size_t pt_transpose_index(size_t size) {
  return size == 8 ? 3 : size / 2;
}

enum { PT_LINE_BYTES = 64, PT_LANE_BYTES = 16, PT_SHUFFLE_MAX_LOADS = 4, PT_MAX_CHANNELS = 4 };
enum { PT_MIN_IMAGE_WIDTH = 72, PT_MAX_IMAGE_COEFFICIENT = 1 << 22 };
/* The fewest bytes that a transpose moves together. */
enum { PT_MIN_TRANSPOSED_BYTES = 4 };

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
  pt_shuffle_lane lanes[PT_MAX_CHANNELS];
} pt_shuffle;

/* The arithmetic is indexed by the dtype of the side that is not float32. Zero points are float
 * for dtypes of up to 16 bits, and int64_t for wider ones. */
typedef struct pt_conversions {
  pt_convert_fn cast[PT_DTYPE_COUNT][PT_DTYPE_COUNT]; /* [from][to] */
  pt_convert_fn normalize[PT_DTYPE_COUNT];            /* float64 stays float64 */
  pt_convert_fn dequantize[PT_DTYPE_COUNT];
  pt_convert_fn quantize[PT_DTYPE_COUNT];
} pt_conversions;

typedef struct pt_moves {
  pt_transpose_fn transpose[4];
  /* These work down strips that are a cache line wide, so each line of the result is written at
   * once. The tile is a whole number of strips, and its columns are half a line long or more. */
  pt_transpose_fn transpose_strips[4];
  void (*shuffle)(char *dst, const char *src, size_t period_count, const pt_shuffle *shuffle);
  /* As pt_gather_runs, for runs that are longer than two lanes. */
  void (*gather_runs)(char *dst, const char *src, const ptrdiff_t *src_offsets, size_t count,
                      size_t run_bytes);
  /* A memcpy that goes past the cache. Call `fence` before another thread reads the result. */
  void (*stream)(char *dst, const char *src, size_t size_bytes);
  void (*fence)(void);
} pt_moves;

/* An image that is uint8 pixels on one side and planes on the other. Strides are in bytes. */
typedef struct pt_image {
  size_t width; /* PT_MIN_IMAGE_WIDTH or more */
  size_t height;
  size_t channel_count; /* 3 or 4, which are adjacent in a pixel */
  size_t pixel_stride;  /* likewise */
  ptrdiff_t pixel_row_stride;
  ptrdiff_t plane_stride;
  ptrdiff_t plane_row_stride;
  float factors[PT_MAX_CHANNELS]; /* not negative; with its offset, below the limit */
  float offsets[PT_MAX_CHANNELS];
} pt_image;

typedef void (*pt_image_fn)(char *dst, const char *src, const pt_image *image);

/* These reorder, normalise and convert at once. They are indexed by the dtype of the planes. */
typedef struct pt_image_kernels {
  pt_image_fn split[PT_DTYPE_COUNT];
  pt_image_fn merge[PT_DTYPE_COUNT]; /* into pixels with no gaps */
} pt_image_kernels;

/* One instruction set's kernels. Any may be NULL, and scalar code then does the work. */
typedef struct pt_kernels {
  const char *name;
  const pt_conversions *conversions;
  size_t min_count; /* the fewest elements that those accept */
  const pt_moves *moves;
  const pt_image_kernels *images;
  pt_transpose_fn wide_strips[4]; /* these replace the moves' `transpose_strips` */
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
