/* The copy kernel. It follows convert.cl, and kernels.py writes its plan.
 *
 * A work-group takes one chunk of one row. On a CPU it is one work-item, whose loop the compiler
 * vectorises; on a GPU neighbouring items take neighbouring places. Each place has up to four
 * lanes, such as a pixel's channels. */

typedef struct {
  long dst_kind, dst_size, src_kind, src_size;
  long dequantizes, normalizes, quantizes;
  long is_wide; /* normalisation is in float64 */
  long is_aligned;
  long lanes;
  long tables_follow_row;
  long has_strides; /* the next four are set */
  long dst_lane, src_lane, dst_row, src_row;
} form;

/* A place in both sides, in bytes, and in the table, in entries. Also the step between two. */
typedef struct {
  long dst, src, dequantize, normalize, quantize;
} place;

typedef struct {
  long size;
  place stride;
} axis;

typedef struct {
  long factor, offset;
} entry;

/* `rank` axes follow it (the lanes, the row, then the rest), and after them the table. */
typedef struct {
  form form;
  long chunk;
  long rank;
  place start;
} plan;

INLINE place advance(place from, place stride, long count) {
  from.dst += count * stride.dst;
  from.src += count * stride.src;
  from.dequantize += count * stride.dequantize;
  from.normalize += count * stride.normalize;
  from.quantize += count * stride.quantize;
  return from;
}

INLINE ulong load(global const uchar *at, long size, bool is_aligned) {
  if (is_aligned && size == 2) return *(global const ushort *)at;
  if (is_aligned && size == 4) return *(global const uint *)at;
  if (is_aligned && size == 8) return *(global const ulong *)at;
  ulong bits = 0;
  for (long i = 0; i < size; i++) bits |= (ulong)at[i] << 8 * i;
  return bits;
}

INLINE void store(global uchar *at, long size, bool is_aligned, ulong bits) {
  if (is_aligned && size == 2) {
    *(global ushort *)at = bits;
  } else if (is_aligned && size == 4) {
    *(global uint *)at = bits;
  } else if (is_aligned && size == 8) {
    *(global ulong *)at = bits;
  } else {
    for (long i = 0; i < size; i++) at[i] = bits >> 8 * i;
  }
}

INLINE ulong convert(ulong bits, form how, global const entry *table, place at) {
  const type from = {how.src_kind, how.src_size};
  const type to = {how.dst_kind, how.dst_size};
  const bool is_plain = !how.dequantizes && !how.normalizes && !how.quantizes;
  if (from.size == 0 || (is_plain && from.kind == to.kind && from.size == to.size)) return bits;

  const long zero = how.dequantizes ? table[at.dequantize].offset : 0;
  integer whole = distance_from(bits, from, zero);
  float real;
  if (from.kind > FLOAT) {
    real = widen(bits, from.kind);
  } else if (from.kind == FLOAT) {
    real = as_float((uint)bits);
  } else if (is_plain && to.kind <= UNSIGNED) {
    return to.kind == BOOL ? bits != 0 : saturate(whole, to, 0);
  } else if (from.size <= 2) {
    real = small_to_float(bits, from) - (int)zero;
  } else {
    if (is_plain && to.kind > FLOAT) whole.magnitude = round_to_odd(whole.magnitude);
    real = to_float(whole);
  }
  if (how.dequantizes) real *= as_float((int)table[at.dequantize].factor);

#if HAS_DOUBLES
  const bool is_double = from.kind == FLOAT && from.size == 8;
  if (is_double || how.is_wide || (to.kind == FLOAT && to.size == 8)) {
    const bool is_exact = from.kind <= UNSIGNED && from.size >= 4 && !how.dequantizes;
    double wide = is_double ? as_double(bits) : is_exact ? to_double(whole) : real;
    if (how.normalizes)
      wide = wide * as_double(table[at.normalize].factor) + as_double(table[at.normalize].offset);
    if (!how.quantizes) return from_double(wide, to);
    real = (float)wide;
  }
#endif
  if (how.normalizes && !how.is_wide) {
    const entry affine = table[at.normalize];
    real = real * as_float((int)affine.factor) + as_float((int)affine.offset);
  }
  if (!how.quantizes) return from_float(real, to, 0);
  const entry step = table[at.quantize];
  return from_float(divide(real, as_float((int)step.factor)), to, step.offset);
}

kernel void copy(global uchar *restrict dst, global const uchar *restrict src,
                 global const plan *restrict job) {
#ifdef FORM
  const form how = {FORM};
#else
  const form how = job->form;
#endif
  global const axis *axes = (global const axis *)(job + 1);
  global const entry *table = (global const entry *)(axes + job->rank);
  place lane = axes[0].stride;
  place row = axes[1].stride;
  if (!how.tables_follow_row) row.dequantize = row.normalize = row.quantize = 0;
  if (how.has_strides) {
    lane.dst = how.dst_lane;
    lane.src = how.src_lane;
    row.dst = how.dst_row;
    row.src = how.src_row;
  }

  const long chunks = (axes[1].size - 1) / job->chunk + 1;
  const long first = get_group_id(0) % chunks * job->chunk;
  const long count = min(job->chunk, axes[1].size - first);
  place start = advance(job->start, row, first);
  for (long i = 2, rest = get_group_id(0) / chunks; i < job->rank; rest /= axes[i++].size)
    start = advance(start, axes[i].stride, rest % axes[i].size);

  for (long i = ON_CPU ? 0 : get_local_id(0); i < count; i += ON_CPU ? 1 : get_local_size(0)) {
    for (long k = 0; k < how.lanes; k++) {
      const place at = advance(advance(start, row, i), lane, k);
      const ulong bits = load(src + at.src, how.src_size, how.is_aligned);
      store(dst + at.dst, how.dst_size, how.is_aligned, convert(bits, how, table, at));
    }
  }
}
