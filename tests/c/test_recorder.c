#include "memory_support.h"

static pt_recorder *recording(int64_t capacity_bytes) {
  pt_recorder *recorder = NULL;
  CHECK_OK(pt_recorder_create(capacity_bytes, &recorder));
  return recorder;
}

static void events_come_in_order_and_outlive_their_buffer(void) {
  const int64_t start_ns = pt_recorder_now_ns();
  pt_recorder *recorder = recording(4096);
  CHECK(pt_recorder_take(recorder) == NULL);
  const pt_buffer_options options = {sizeof options, .name = "frame", .origin = "camera.c:3"};
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_buffer_allocate(100, &options, &buffer));
  pt_memory_count_copy((pt_device){0}, 30, "strided");
  pt_buffer_release(buffer);

  const pt_event *event = pt_recorder_take(recorder);
  CHECK(event->kind == PT_EVENT_ALLOCATE && event->size_bytes == 100 && !event->is_borrowed);
  CHECK(event->allocation_id == pt_memory_mark() && event->bytes_in_use == 100);
  CHECK(!strcmp(event->name, "frame") && !strcmp(event->origin, "camera.c:3"));
  CHECK(!strcmp(event->allocator_name, "pool"));
  CHECK(start_ns <= event->time_ns && event->time_ns <= pt_recorder_now_ns());
  event = event->next;
  CHECK(event->kind == PT_EVENT_COPY && event->size_bytes == 30);
  CHECK(!strcmp(event->name, "strided") && event->device.kind == PT_DEVICE_CPU);
  event = event->next;
  CHECK(event->kind == PT_EVENT_FREE && event->bytes_in_use == 0 && !event->next);
  CHECK(pt_recorder_take(recorder) == NULL);
  CHECK_EQUAL(pt_recorder_dropped_count(recorder), 0);
  pt_recorder_destroy(recorder);
}

static int64_t count_unread(pt_recorder *recorder) {
  int64_t count = 0;
  for (const pt_event *event = pt_recorder_take(recorder); event; event = event->next) count++;
  return count;
}

static void a_full_recorder_counts_what_it_drops_and_spoils_no_other(void) {
  pt_recorder *small = recording(1024);
  pt_recorder *large = recording(MIB);
  for (int i = 0; i < 100; i++) pt_buffer_release(allocated(NULL, 1));
  CHECK(pt_recorder_dropped_count(small) > 0);
  CHECK_EQUAL(count_unread(small) + pt_recorder_dropped_count(small), 200);
  CHECK_EQUAL(count_unread(large), 200);
  pt_buffer_release(allocated(NULL, 1));
  CHECK_EQUAL(count_unread(small), 2);
  pt_recorder_destroy(small);
  pt_buffer_release(allocated(NULL, 1));
  CHECK_EQUAL(count_unread(large), 4);
  pt_recorder_destroy(large);
}

static void bad_arguments_are_refused(void) {
  pt_recorder *recorder = NULL;
  CHECK_FAILS(pt_recorder_create(4096, NULL), PT_ERROR_ARGUMENT, "out_recorder");
  CHECK_FAILS(pt_recorder_create(10, &recorder), PT_ERROR_ARGUMENT, "not 10");
  CHECK_FAILS(pt_recorder_create(INT64_MAX, &recorder), PT_ERROR_ARGUMENT, "a recorder holds");
  pt_recorder_destroy(recorder);
}

int main(void) {
  RUN(events_come_in_order_and_outlive_their_buffer);
  RUN(a_full_recorder_counts_what_it_drops_and_spoils_no_other);
  RUN(bad_arguments_are_refused);
}
