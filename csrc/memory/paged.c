/* The paged allocator, and its count of the pages in use. A block's tag is its reservation. */
#include "memory/paged.h"

#include "base/platform.h"
#include "memory/ledger.h"
#include "memory/size_class.h"
#include "memory/system.h"

#define COUNT_INTERVAL_NS 1000000000

static pt_reservation *reservations; /* under their lock */

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  (void)zeroed;
  size_bytes = pt_round_up(size_bytes, pt_system_page_bytes());
  pt_reservations_lock();
  const pt_reservation *reservation = pt_reservation_create(size_bytes);
  pt_reservations_unlock();
  if (!reservation) return PT_ERROR_OUT_OF_MEMORY;
  *out_block = (pt_block){reservation->start, size_bytes, (intptr_t)reservation};
  return PT_OK;
}

static void attach(pt_buffer *buffer) {
  pt_reservation *reservation = (pt_reservation *)buffer->block.tag;
  pt_reservations_lock();
  reservation->buffer = pt_hide(buffer);
  reservation->next = reservations;
  reservation->link = &reservations;
  if (reservations) reservations->link = &reservation->next;
  reservations = reservation;
  pt_reservations_unlock();
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  (void)self;
  pt_reservation *reservation = (pt_reservation *)block->tag;
  pt_reservations_lock();
  if (reservation->link) *reservation->link = reservation->next;
  if (reservation->next) reservation->next->link = reservation->link;
  pt_reservation_destroy(reservation);
  pt_reservations_unlock();
}

pt_allocator *pt_allocator_paged(void) {
  static pt_allocator allocator = {.name = "paged",
                                   .device = {PT_DEVICE_CPU, 0},
                                   .counts_itself = true,
                                   .allocate = allocate,
                                   .deallocate = deallocate,
                                   .attach = attach};
  return &allocator;
}

bool pt_buffer_has_bytes(const pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes) {
  return offset_bytes >= 0 && size_bytes >= 0 && size_bytes <= buffer->size_bytes - offset_bytes;
}

pt_stretch pt_stretch_of(const pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes) {
  pt_reservation *reservation =
      buffer->allocator == pt_allocator_paged() ? (pt_reservation *)buffer->block.tag : NULL;
  char *start = (char *)buffer->block.data + offset_bytes;
  return (pt_stretch){reservation, start, start + size_bytes};
}

void pt_paged_count_stretch(pt_stretch stretch) {
  if (!stretch.reservation) return;
  pt_reservation_count(stretch);
  pt_ledger_recount(pt_reveal(stretch.reservation->buffer), stretch.reservation->used_bytes);
}

static void count_whole(const pt_buffer *buffer) {
  pt_paged_count_stretch(pt_stretch_of(buffer, 0, buffer->size_bytes));
}

void pt_paged_count(pt_buffer *buffer) {
  if (buffer && buffer->allocator != pt_allocator_paged()) return;
  pt_reservations_lock();
  if (buffer) count_whole(buffer);
  for (const pt_reservation *each = reservations; !buffer && each; each = each->next) {
    count_whole(pt_reveal(each->buffer));
  }
  pt_reservations_unlock();
}

void pt_paged_note_writes(pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes) {
  if (!buffer || !pt_buffer_has_bytes(buffer, offset_bytes, size_bytes)) return;
  const pt_stretch written = pt_stretch_of(buffer, offset_bytes, size_bytes);
  if (!written.reservation) return;
  const int64_t now_ns = pt_monotonic_ns();
  pt_reservations_lock();
  if (now_ns >= written.reservation->next_count_ns || pt_ledger_limits(buffer)) {
    written.reservation->next_count_ns = now_ns + COUNT_INTERVAL_NS;
    pt_paged_count_stretch(written);
  }
  pt_reservations_unlock();
}
