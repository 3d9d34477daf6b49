/* What is known of one paged buffer: its mappings, and which of its pages have been counted.
 *
 * One lock covers every reservation, and all these functions need it. It may be held for as long as
 * a copy takes, and the ledger's is taken inside it. */
#ifndef PYTENSOR_MEMORY_RESERVATION_H
#define PYTENSOR_MEMORY_RESERVATION_H

#include "memory/pages.h"
#include "memory/record.h"

/* The file beneath frozen pages. All of it stays in memory while any of it is mapped. */
typedef struct pt_frozen_file {
  int64_t size_bytes;
  int64_t extent_count;
} pt_frozen_file;

/* Pages that lie in one mapping, up to the next extent's start. */
typedef struct pt_extent {
  char *start;
  pt_frozen_file *file; /* NULL if they are plain */
} pt_extent;

typedef struct pt_reservation {
  char *start;
  char *end;
  pt_extent *extents; /* in order, and followed by one that starts at `end` */
  size_t extent_count;
  size_t extent_capacity;
  uint8_t *counted;   /* a bit for each page: whether it had been written when last looked at */
  int64_t used_bytes; /* those pages, and the files */
  int64_t next_count_ns;
  pt_hidden buffer; /* zero until the reservation is on the list of all */
  struct pt_reservation *next;
  struct pt_reservation **link; /* what points at it */
} pt_reservation;

/* Bytes of a buffer. `reservation` is NULL if it is not paged. */
typedef struct pt_stretch {
  pt_reservation *reservation;
  char *start;
  char *end;
} pt_stretch;

void pt_reservations_lock(void);
void pt_reservations_unlock(void);

/* NULL, with the error set, if the system refuses. The size is of whole pages. */
pt_reservation *pt_reservation_create(int64_t size_bytes);
void pt_reservation_destroy(pt_reservation *reservation);

/* The extents of all reservations, which is the most mappings that they can have. */
int64_t pt_reservations_extent_count(void);

/* The one that holds `address`. It is valid until the next pt_reservation_prepare or
 * pt_reservation_set. */
const pt_extent *pt_reservation_find(const pt_reservation *reservation, const char *address);
/* Makes sure that one pt_reservation_set can follow. */
bool pt_reservation_prepare(pt_reservation *reservation);
/* Records that these pages have become one mapping. The reservation takes over a file that is new.
 */
void pt_reservation_set(pt_stretch pages, pt_frozen_file *file);

typedef enum pt_run_kind {
  PT_RUN_ZEROS,
  PT_RUN_WRITTEN,
  PT_RUN_FROZEN /* and not written since */
} pt_run_kind;

/* Goes through a stretch in runs of one kind, each in one extent. The caller may change the pages
 * of the run that it was last given. */
typedef struct pt_scan {
  pt_stretch run;
  pt_run_kind kind;
  bool was_read; /* the system could not say, so some of the run's pages were read to see */

  char *end;
  bool is_estimate; /* pages that the system knows nothing of are taken for zeros */
  int64_t page_bytes;
  char *inspected;
  int64_t inspected_count;
  uint8_t states[PT_MOST_INSPECTED_PAGES];
} pt_scan;

void pt_scan_begin(pt_scan *scan, pt_stretch stretch, bool is_estimate);
bool pt_scan_next(pt_scan *scan);

/* Brings `used_bytes` up to date for the pages that the stretch touches. */
void pt_reservation_count(pt_stretch stretch);

static inline char *pt_page_floor(const char *address, int64_t page_bytes) {
  return (char *)((uintptr_t)address & ~(uintptr_t)(page_bytes - 1));
}

static inline char *pt_page_ceiling(const char *address, int64_t page_bytes) {
  return pt_page_floor(address + page_bytes - 1, page_bytes);
}

#endif
