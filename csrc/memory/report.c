#include "pytensor/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "memory/heap.h"
#include "pytensor/paged.h"

#define MOST_ROWS 50
#define MOST_ROWS_IN_A_MESSAGE 6
/* Of a name, an origin or an allocator's name. The end of a path says the most, so that is kept. */
#define LONGEST_FIELD 160
#define ROW_BYTES (3 * LONGEST_FIELD + 160)
#define TEXT_BYTES(rows) (((rows) + 2) * ROW_BYTES)

struct pt_report {
  char text[TEXT_BYTES(MOST_ROWS)];
};

/* The buffers that were made in the same place, for the same purpose. */
typedef struct row {
  const pt_allocation_description *first;
  int64_t count;
  int64_t size_bytes;
  int64_t reference_count;
} row;

typedef struct writer {
  char *next;
  const char *end;
} writer;

PT_PRINTF_LIKE(2, 3) static void put(writer *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(out->next, (size_t)(out->end - out->next), format, arguments);
  va_end(arguments);
  out->next += strlen(out->next);
}

/* A user's text, whose control characters must not steer a terminal. */
static void put_field(writer *out, const char *before, const char *text, const char *after) {
  if (!text) return;
  const size_t length = strlen(text);
  put(out, "%s%s", before, length > LONGEST_FIELD ? "..." : "");
  if (length > LONGEST_FIELD) text += length - LONGEST_FIELD;
  while (((unsigned char)*text & 0xC0) == 0x80) text++; /* the rest of a character that was cut */
  for (; *text; text++) put(out, "%c", (unsigned char)*text < ' ' || *text == 0x7F ? '?' : *text);
  put(out, "%s", after);
}

/* In decimal units, with a point whatever the locale. */
static void put_size(writer *out, const char *before, int64_t size_bytes) {
  if (size_bytes < 1000) {
    put(out, "%s%" PRId64 " B", before, size_bytes);
    return;
  }
  const char *unit = "kMGT";
  int64_t half_tenths = size_bytes / 50;
  for (; half_tenths >= 19999 && unit[1]; unit++) half_tenths /= 1000;
  const int64_t tenths = (half_tenths + 1) / 2;
  put(out, "%s%" PRId64 ".%d %cB", before, tenths / 10, (int)(tenths % 10), *unit);
}

static void put_count(writer *out, const char *before, int64_t count, const char *noun) {
  put(out, "%s%" PRId64 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

static int compare_texts(const char *a, const char *b) {
  return strcmp(a ? a : "", b ? b : "");
}

static int by_place(const void *left, const void *right) {
  const pt_allocation_description *a = ((const row *)left)->first;
  const pt_allocation_description *b = ((const row *)right)->first;
  int order = compare_texts(a->origin, b->origin);
  if (order == 0) order = compare_texts(a->name, b->name);
  return order != 0 ? order : compare_texts(a->allocator_name, b->allocator_name);
}

static int largest_first(const void *left, const void *right) {
  const int64_t a = ((const row *)left)->size_bytes;
  const int64_t b = ((const row *)right)->size_bytes;
  return a == b ? by_place(left, right) : (a < b) - (a > b);
}

/* Wrapped memory may be of any size, so a sum stops at the largest number. */
static void add_row(row *sum, const row *part) {
  const int64_t room_bytes = INT64_MAX - sum->size_bytes;
  sum->size_bytes += part->size_bytes < room_bytes ? part->size_bytes : room_bytes;
  sum->count += part->count;
  sum->reference_count += part->reference_count;
}

static row sum_rows(const row *rows, size_t count) {
  row sum = {0};
  for (size_t i = 0; i < count; i++) add_row(&sum, &rows[i]);
  return sum;
}

/* `rows` has room for one per buffer. Returns how many there are. */
static size_t group(const pt_census *census, row *rows) {
  const size_t buffer_count = (size_t)pt_census_count(census);
  for (size_t i = 0; i < buffer_count; i++) {
    const pt_allocation_description *each = pt_census_at(census, (int64_t)i);
    const bool is_paged = strcmp(each->allocator_name, "paged") == 0;
    rows[i] = (row){each, 1, is_paged ? each->allocated_bytes : each->requested_bytes,
                    each->reference_count};
  }
  qsort(rows, buffer_count, sizeof *rows, by_place);
  size_t count = 0;
  for (size_t i = 0; i < buffer_count; i++) {
    if (count > 0 && by_place(&rows[count - 1], &rows[i]) == 0) {
      add_row(&rows[count - 1], &rows[i]);
    } else {
      rows[count++] = rows[i];
    }
  }
  qsort(rows, count, sizeof *rows, largest_first);
  return count;
}

static void put_rows(writer *out, const row *rows, size_t count, size_t most_rows) {
  const row total = sum_rows(rows, count);
  put_count(out, "", total.count, "buffer");
  put_size(out, " (", total.size_bytes);
  put(out, ") still alive:");
  for (size_t i = 0; i < count && i < most_rows; i++) {
    put_count(out, "\n  ", rows[i].count, "buffer");
    put_field(out, " named '", rows[i].first->name, "'");
    put_size(out, " (", rows[i].size_bytes);
    put_field(out, ", ", rows[i].first->allocator_name, ")");
    put_field(out, ", made at ", rows[i].first->origin, "");
    put_count(out, ", held by ", rows[i].reference_count, "native reference");
  }
  if (count <= most_rows) return;
  put_size(out, "\n... and ", sum_rows(rows + most_rows, count - most_rows).size_bytes);
  put_count(out, " in ", (int64_t)(count - most_rows), "smaller row");
  put(out, ".");
}

/* Writes nothing if no buffer is alive. */
static pt_status put_live_buffers(writer *out, int64_t since_mark, size_t most_rows) {
  pt_paged_count(NULL);
  pt_census *census = NULL;
  PT_TRY(pt_census_take(since_mark, &census));
  const size_t count = (size_t)pt_census_count(census);
  row *rows = count > 0 ? pt_heap_allocate(count * sizeof *rows) : NULL;
  const pt_status status = rows || count == 0 ? PT_OK : PT_ERROR_OUT_OF_MEMORY;
  if (rows) put_rows(out, rows, group(census, rows), most_rows);
  pt_heap_free(rows);
  pt_census_destroy(census);
  return status;
}

static void put_totals(writer *out) {
  pt_memory_stats totals = {.struct_size = sizeof totals};
  (void)pt_memory_get_stats(NULL, &totals);
  put_size(out, "\n\nIn use ", totals.bytes_in_use);
  put_size(out, " (peak ", totals.peak_bytes_in_use);
  if (totals.bytes_limit >= 0) put_size(out, ", limit ", totals.bytes_limit);
  put_size(out, "), borrowed ", totals.bytes_borrowed);
  put_size(out, ", cached ", totals.bytes_cached);
  put(out, ".");
}

pt_status pt_report_create(int64_t since_mark, pt_report **out_report) {
  PT_REQUIRE(out_report);
  *out_report = NULL;
  pt_report *report = pt_heap_allocate(sizeof *report);
  if (!report) return PT_ERROR_OUT_OF_MEMORY;
  writer out = {report->text, report->text + sizeof report->text};
  const pt_status status = put_live_buffers(&out, since_mark, MOST_ROWS);
  if (status != PT_OK) {
    pt_heap_free(report);
    return status;
  }
  if (out.next == report->text) put(&out, "No live buffers.");
  put_totals(&out);
  *out_report = report;
  return PT_OK;
}

const char *pt_report_text(const pt_report *report) {
  return report->text;
}

void pt_report_destroy(pt_report *report) {
  pt_heap_free(report);
}

pt_status pt_memory_check_leaks(int64_t since_mark) {
  char text[PT_MESSAGE_BYTES];
  writer out = {text, text + sizeof text};
  PT_TRY(put_live_buffers(&out, since_mark, MOST_ROWS_IN_A_MESSAGE));
  return out.next == text ? PT_OK : PT_FAIL(PT_ERROR_STATE, "%s", text);
}
