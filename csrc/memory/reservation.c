#include "memory/reservation.h"

#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "base/platform.h"
#include "memory/heap.h"
#include "memory/locks.h"
#include "memory/system.h"

enum { FIRST_EXTENT_CAPACITY = 4 };

static pt_mutex mutex = PT_MUTEX_INIT;
static int64_t extent_total;

static void lock(void) {
  pt_mutex_lock(&mutex);
}

void pt_reservations_unlock(void) {
  pt_mutex_unlock(&mutex);
}

/* A fork takes locks in the reverse order of their handlers, so the ledger's are set up first. */
static void set_up(void) {
  pt_lock(PT_LOCK_LEDGER);
  pt_unlock(PT_LOCK_LEDGER);
  pt_on_fork(lock, pt_reservations_unlock, pt_reservations_unlock);
}

void pt_reservations_lock(void) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, set_up);
  lock();
}

pt_reservation *pt_reservation_create(int64_t size_bytes) {
  char *start = size_bytes <= PTRDIFF_MAX ? pt_pages_reserve(size_bytes) : NULL;
  if (!start) {
    pt_set_error("out of memory: the system refused addresses for %" PRId64 " bytes", size_bytes);
    return NULL;
  }
  const size_t bitmap_bytes = ((size_t)(size_bytes / pt_system_page_bytes()) / 8) + 1;
  pt_reservation *reservation = pt_heap_allocate_zeroed(sizeof *reservation + bitmap_bytes);
  pt_extent *extents =
      reservation ? pt_heap_allocate(FIRST_EXTENT_CAPACITY * sizeof *extents) : NULL;
  if (!extents) {
    pt_heap_free(reservation);
    pt_pages_release(start, size_bytes);
    return NULL;
  }
  extents[0] = (pt_extent){start, NULL};
  extents[1] = (pt_extent){start + size_bytes, NULL};
  *reservation = (pt_reservation){.start = start,
                                  .end = start + size_bytes,
                                  .extents = extents,
                                  .extent_count = 1,
                                  .extent_capacity = FIRST_EXTENT_CAPACITY,
                                  .counted = (uint8_t *)(reservation + 1)};
  extent_total++;
  return reservation;
}

void pt_reservation_destroy(pt_reservation *reservation) {
  pt_reservation_set((pt_stretch){reservation, reservation->start, reservation->end}, NULL);
  extent_total--;
  pt_pages_release(reservation->start, reservation->end - reservation->start);
  pt_heap_free(reservation->extents);
  pt_heap_free(reservation);
}

/* Extents. */

int64_t pt_reservations_extent_count(void) {
  return extent_total;
}

const pt_extent *pt_reservation_find(const pt_reservation *reservation, const char *address) {
  size_t low = 0;
  for (size_t high = reservation->extent_count; low < high;) {
    const size_t middle = low + ((high - low + 1) / 2);
    if (reservation->extents[middle].start <= address) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return &reservation->extents[low];
}

bool pt_reservation_prepare(pt_reservation *reservation) {
  if (reservation->extent_count + 3 <= reservation->extent_capacity) return true;
  pt_extent *larger = pt_heap_allocate(2 * reservation->extent_capacity * sizeof *larger);
  if (!larger) return false;
  memcpy(larger, reservation->extents, (reservation->extent_count + 1) * sizeof *larger);
  pt_heap_free(reservation->extents);
  reservation->extents = larger;
  reservation->extent_capacity *= 2;
  return true;
}

static void hold(pt_reservation *reservation, pt_frozen_file *file) {
  if (file && file->extent_count++ == 0) reservation->used_bytes += file->size_bytes;
}

static void let_go(pt_reservation *reservation, pt_frozen_file *file) {
  if (!file || --file->extent_count > 0) return;
  reservation->used_bytes -= file->size_bytes;
  pt_heap_free(file);
}

/* Puts `added_count` places, which are left to be filled, where `removed_count` were. */
static void splice(pt_reservation *reservation, size_t place, size_t removed_count,
                   size_t added_count) {
  pt_extent *extents = reservation->extents + place;
  const size_t later_count = reservation->extent_count + 1 - place - removed_count;
  memmove(extents + added_count, extents + removed_count, later_count * sizeof *extents);
  reservation->extent_count = reservation->extent_count + added_count - removed_count;
  extent_total += (int64_t)added_count - (int64_t)removed_count;
}

/* The place of the extent that starts at `address`, for which one may have to be cut in two. */
static size_t cut_at(pt_reservation *reservation, char *address) {
  const size_t place = (size_t)(pt_reservation_find(reservation, address) - reservation->extents);
  if (reservation->extents[place].start == address) return place;
  splice(reservation, place + 1, 0, 1);
  reservation->extents[place + 1] = (pt_extent){address, reservation->extents[place].file};
  hold(reservation, reservation->extents[place].file);
  return place + 1;
}

void pt_reservation_set(pt_stretch pages, pt_frozen_file *file) {
  pt_reservation *reservation = pages.reservation;
  hold(reservation, file);
  const size_t first = cut_at(reservation, pages.start);
  const size_t end = cut_at(reservation, pages.end);
  for (size_t place = first; place < end; place++)
    let_go(reservation, reservation->extents[place].file);
  splice(reservation, first, end - first, 1);
  reservation->extents[first] = (pt_extent){pages.start, file};
}

/* Scans. */

void pt_scan_begin(pt_scan *scan, pt_stretch stretch, bool is_estimate) {
  scan->run = (pt_stretch){stretch.reservation, stretch.start, stretch.start};
  scan->end = stretch.end;
  scan->is_estimate = is_estimate;
  scan->page_bytes = pt_system_page_bytes();
  scan->inspected = pt_page_floor(stretch.start, scan->page_bytes);
  scan->inspected_count = 0;
}

/* Under a checker, memory that is not paged may be uninitialised, so it is never looked at. */
static void inspect_from(pt_scan *scan, char *page) {
  const int64_t left = (pt_page_ceiling(scan->end, scan->page_bytes) - page) / scan->page_bytes;
  scan->inspected = page;
  scan->inspected_count = left < PT_MOST_INSPECTED_PAGES ? left : PT_MOST_INSPECTED_PAGES;
  if (scan->run.reservation) {
    pt_pages_inspect(page, scan->inspected_count, scan->states);
  } else {
    memset(scan->states, pt_checker_is_active() ? PT_PAGE_WRITTEN : PT_PAGE_RESIDENT,
           (size_t)scan->inspected_count);
  }
}

static bool is_all_zeros(const char *start, const char *end) {
  return start[0] == 0 && memcmp(start, start + 1, (size_t)(end - start - 1)) == 0;
}

static pt_run_kind kind_of(pt_scan *scan, pt_page_state state, bool is_frozen, const char *start,
                           const char *end) {
  if (state == PT_PAGE_UNWRITTEN || (state == PT_PAGE_UNKNOWN && scan->is_estimate))
    return is_frozen ? PT_RUN_FROZEN : PT_RUN_ZEROS;
  if (state == PT_PAGE_WRITTEN || is_frozen) return PT_RUN_WRITTEN;
  if (state == PT_PAGE_UNKNOWN) scan->was_read = true;
  return is_all_zeros(start, end) ? PT_RUN_ZEROS : PT_RUN_WRITTEN;
}

bool pt_scan_next(pt_scan *scan) {
  pt_stretch *run = &scan->run;
  run->start = run->end;
  if (run->start == scan->end) return false;
  const pt_extent *extent =
      run->reservation ? pt_reservation_find(run->reservation, run->start) : NULL;
  char *limit = extent && extent[1].start < scan->end ? extent[1].start : scan->end;
  char *page = pt_page_floor(run->start, scan->page_bytes);
  scan->was_read = false;
  for (int64_t place = (page - scan->inspected) / scan->page_bytes; run->end < limit; place++) {
    if (place == scan->inspected_count) {
      inspect_from(scan, page);
      place = 0;
    }
    page += scan->page_bytes;
    char *end = page < limit ? page : limit;
    const pt_run_kind kind =
        kind_of(scan, scan->states[place], extent && extent->file, run->end, end);
    if (run->end != run->start && kind != scan->kind) break;
    scan->kind = kind;
    run->end = end;
  }
  return true;
}

void pt_reservation_count(pt_stretch stretch) {
  pt_reservation *reservation = stretch.reservation;
  const int64_t page_bytes = pt_system_page_bytes();
  /* The spare bytes are left out, since a checker forbids reading them. */
  const pt_buffer *buffer = pt_reveal(reservation->buffer);
  char *end = pt_page_ceiling(stretch.end, page_bytes);
  if (end > reservation->start + buffer->size_bytes) end = reservation->start + buffer->size_bytes;
  pt_scan scan;
  pt_scan_begin(&scan, (pt_stretch){reservation, pt_page_floor(stretch.start, page_bytes), end},
                true);
  while (pt_scan_next(&scan)) {
    const bool is_written = scan.kind == PT_RUN_WRITTEN;
    const int64_t end_page = (scan.run.end - reservation->start + page_bytes - 1) / page_bytes;
    for (int64_t page = (scan.run.start - reservation->start) / page_bytes; page < end_page;
         page++) {
      const uint8_t bit = (uint8_t)(1 << (page & 7));
      if (((reservation->counted[page >> 3] & bit) != 0) == is_written) continue;
      reservation->counted[page >> 3] ^= bit;
      reservation->used_bytes += is_written ? page_bytes : -page_bytes;
    }
  }
}
