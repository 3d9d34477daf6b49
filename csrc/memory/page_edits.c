/* Clearing, copying, sharing and moving the pages of buffers.
 *
 * Once the edits have been checked, nothing can fail: whatever the system refuses to do with
 * mappings is done with plain reads and writes. A page that an edit covers only in part is always
 * done that way, since another thread may be using the rest of it. */
#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "memory/heap.h"
#include "memory/ledger.h"
#include "memory/paged.h"
#include "memory/system.h"

/* A shorter run is copied. It is likely the end of the text, which both sides are about to write.
 */
enum { LEAST_FROZEN_PAGES = 2 };

static pt_stretch destination_of(const pt_page_edit *edit) {
  return pt_stretch_of(edit->to, edit->to_offset_bytes, edit->size_bytes);
}

static pt_stretch source_of(const pt_page_edit *edit) {
  return pt_stretch_of(edit->from, edit->from_offset_bytes, edit->size_bytes);
}

static int64_t size_of(pt_stretch stretch) {
  return stretch.end - stretch.start;
}

/* The pages that lie wholly inside it. If there are none, it is empty and at the stretch's end. */
static pt_stretch whole_pages_of(pt_stretch stretch) {
  const int64_t page_bytes = pt_system_page_bytes();
  const pt_stretch pages = {stretch.reservation, pt_page_ceiling(stretch.start, page_bytes),
                            pt_page_floor(stretch.end, page_bytes)};
  if (pages.reservation && pages.start < pages.end) return pages;
  return (pt_stretch){stretch.reservation, stretch.end, stretch.end};
}

/* By reads and writes. */

/* Gives back what looking at a run of zeros may have taken. */
static void forget_reading(const pt_scan *scan) {
  const pt_stretch pages = whole_pages_of(scan->run);
  if (scan->was_read && size_of(pages)) (void)pt_pages_discard(pages.start, size_of(pages));
}

/* Writes what `from` has in use at `to`, which is zeros; or zeros over it, if `to` is NULL. */
static void write_used(char *to, pt_stretch from) {
  pt_scan scan;
  for (pt_scan_begin(&scan, from, false); pt_scan_next(&scan);) {
    const size_t size_bytes = (size_t)size_of(scan.run);
    if (scan.kind == PT_RUN_ZEROS) {
      forget_reading(&scan);
    } else if (to) {
      memcpy(to + (scan.run.start - from.start), scan.run.start, size_bytes);
    } else {
      memset(scan.run.start, 0, size_bytes);
    }
  }
}

/* The same for the bytes of `from` that are outside its whole pages. */
static void write_edges(char *to, pt_stretch from) {
  const pt_stretch pages = whole_pages_of(from);
  write_used(to, (pt_stretch){from.reservation, from.start, pages.start});
  write_used(to ? to + (pages.end - from.start) : NULL,
             (pt_stretch){from.reservation, pages.end, from.end});
}

/* By mappings. */

static bool give_back(pt_stretch pages) {
  const pt_extent *extent = pt_reservation_find(pages.reservation, pages.start);
  if (!extent->file && extent[1].start >= pages.end)
    return pt_pages_discard(pages.start, size_of(pages));
  if (!pt_reservation_prepare(pages.reservation) || !pt_pages_renew(pages.start, size_of(pages)))
    return false;
  pt_reservation_set(pages, NULL);
  return true;
}

static void clear(pt_stretch stretch) {
  const pt_stretch pages = whole_pages_of(stretch);
  write_edges(NULL, stretch);
  if (size_of(pages) && !give_back(pages)) write_used(NULL, pages);
}

/* The rest of the process needs mappings too. Sharing stops first, so that what is shared already
 * can still be moved. */
static bool has_mappings_for(pt_page_edit_kind kind) {
  const int64_t eighths = kind == PT_PAGES_SHARE ? 6 : 7;
  return pt_reservations_extent_count() < pt_pages_most_mappings() / 8 * eighths;
}

static bool can_remap(const pt_page_edit *edit) {
  return edit->kind != PT_PAGES_COPY && edit->to == edit->from &&
         destination_of(edit).reservation &&
         (edit->to_offset_bytes - edit->from_offset_bytes) % pt_system_page_bytes() == 0 &&
         has_mappings_for(edit->kind);
}

/* `pages` lie in one extent. */
static bool remap(pt_page_edit_kind kind, char *to, pt_stretch pages) {
  if (!has_mappings_for(kind) || !pt_reservation_prepare(pages.reservation) ||
      !pt_pages_remap(to, pages.start, size_of(pages)))
    return false;
  pt_reservation_set((pt_stretch){pages.reservation, to, to + size_of(pages)},
                     pt_reservation_find(pages.reservation, pages.start)->file);
  return true;
}

static bool freeze(pt_stretch pages) {
  if (size_of(pages) < LEAST_FROZEN_PAGES * pt_system_page_bytes() ||
      !has_mappings_for(PT_PAGES_SHARE) || !pt_reservation_prepare(pages.reservation))
    return false;
  pt_frozen_file *file = pt_heap_allocate(sizeof *file);
  if (!file || !pt_pages_freeze(pages.start, size_of(pages))) {
    pt_heap_free(file);
    return false;
  }
  *file = (pt_frozen_file){.size_bytes = size_of(pages)};
  pt_reservation_set(pages, file);
  return true;
}

static void share_pages(char *to, pt_stretch pages) {
  pt_scan scan;
  for (pt_scan_begin(&scan, pages, false); pt_scan_next(&scan);) {
    char *start = to + (scan.run.start - pages.start);
    if (scan.kind == PT_RUN_ZEROS) {
      forget_reading(&scan);
    } else if (!(scan.kind == PT_RUN_FROZEN || freeze(scan.run)) ||
               !remap(PT_PAGES_SHARE, start, scan.run)) {
      memcpy(start, scan.run.start, (size_t)size_of(scan.run));
    }
  }
}

static void move_pages(char *to, pt_stretch pages) {
  for (pt_stretch piece = pages; piece.start < pages.end; piece.start = piece.end) {
    char *extent_end = pt_reservation_find(pages.reservation, piece.start)[1].start;
    piece.end = extent_end < pages.end ? extent_end : pages.end;
    char *start = to + (piece.start - pages.start);
    if (!remap(PT_PAGES_MOVE, start, piece)) write_used(start, piece);
  }
}

static void apply(const pt_page_edit *edit) {
  const pt_stretch to = destination_of(edit);
  clear(to);
  if (edit->kind != PT_PAGES_CLEAR) {
    const pt_stretch from = source_of(edit);
    const pt_stretch pages = whole_pages_of(from);
    if (can_remap(edit)) {
      write_edges(to.start, from);
      (edit->kind == PT_PAGES_SHARE ? share_pages
                                    : move_pages)(to.start + (pages.start - from.start), pages);
    } else {
      write_used(to.start, from);
    }
    if (edit->kind == PT_PAGES_MOVE) clear(from);
    pt_paged_count_stretch(from);
  }
  pt_paged_count_stretch(to);
}

/* Checks. */

static pt_status check_bytes(const pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes) {
  if (!buffer) return PT_FAIL(PT_ERROR_ARGUMENT, "a buffer of an edit of pages is NULL");
  if (buffer->device.kind != PT_DEVICE_CPU)
    return PT_FAIL(PT_ERROR_TARGET, "only host memory has pages to edit");
  if (pt_buffer_has_bytes(buffer, offset_bytes, size_bytes)) return PT_OK;
  return PT_FAIL(PT_ERROR_CAPACITY,
                 "%" PRId64 " bytes at %" PRId64 " are outside a buffer of %" PRId64, size_bytes,
                 offset_bytes, buffer->size_bytes);
}

static pt_status check_edit(const pt_page_edit *edit) {
  if ((unsigned)edit->kind > PT_PAGES_MOVE)
    return PT_FAIL(PT_ERROR_ARGUMENT, "%d is no kind of edit of pages", (int)edit->kind);
  PT_TRY(check_bytes(edit->to, edit->to_offset_bytes, edit->size_bytes));
  if (edit->kind == PT_PAGES_CLEAR) return PT_OK;
  PT_TRY(check_bytes(edit->from, edit->from_offset_bytes, edit->size_bytes));
  if (edit->size_bytes == 0) return PT_OK;
  const pt_stretch to = destination_of(edit);
  const pt_stretch from = source_of(edit);
  if ((uintptr_t)to.start < (uintptr_t)from.end && (uintptr_t)from.start < (uintptr_t)to.end)
    return PT_FAIL(PT_ERROR_ARGUMENT, "the two sides of an edit of pages overlap");
  return PT_OK;
}

static int64_t used_bytes_of(pt_stretch stretch, bool with_frozen) {
  int64_t total_bytes = 0;
  pt_scan scan;
  for (pt_scan_begin(&scan, stretch, true); pt_scan_next(&scan);) {
    if (scan.kind == PT_RUN_WRITTEN || (with_frozen && scan.kind == PT_RUN_FROZEN))
      total_bytes += size_of(scan.run);
  }
  return total_bytes;
}

/* About how much the edits add to the buffers that are under a limit. */
static int64_t growth_bytes_of(size_t count, const pt_page_edit *edits) {
  int64_t total_bytes = 0;
  for (const pt_page_edit *edit = edits; edit < edits + count; edit++) {
    if (edit->size_bytes == 0 || !destination_of(edit).reservation || !pt_ledger_limits(edit->to))
      continue;
    total_bytes -= used_bytes_of(destination_of(edit), false);
    if (edit->kind == PT_PAGES_COPY || (edit->kind == PT_PAGES_SHARE && !can_remap(edit)))
      total_bytes += used_bytes_of(source_of(edit), true);
  }
  return total_bytes;
}

static pt_status edit_locked(size_t count, const pt_page_edit *edits) {
  /* What is about to be cleared has to be seen first, or the peak would miss it. */
  for (size_t i = 0; i < count; i++) {
    if (edits[i].size_bytes && edits[i].kind != PT_PAGES_MOVE)
      pt_paged_count_stretch(destination_of(&edits[i]));
  }
  const int64_t growth_bytes = growth_bytes_of(count, edits);
  for (size_t i = 0; growth_bytes > 0 && i < count; i++) {
    PT_TRY(pt_ledger_check_growth(edits[i].to, growth_bytes));
  }
  for (size_t i = 0; i < count; i++) {
    if (edits[i].size_bytes) apply(&edits[i]);
  }
  return PT_OK;
}

pt_status pt_paged_edit(size_t count, const pt_page_edit *edits) {
  if (count == 0) return PT_OK;
  PT_REQUIRE(edits);
  for (size_t i = 0; i < count; i++) PT_TRY(check_edit(&edits[i]));
  pt_reservations_lock();
  const pt_status status = edit_locked(count, edits);
  pt_reservations_unlock();
  return status;
}
