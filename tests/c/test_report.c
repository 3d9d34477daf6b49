#include "memory_support.h"

static pt_buffer *named(const char *name, const char *origin, int64_t size_bytes) {
  const pt_buffer_options options = {sizeof options, .name = name, .origin = origin};
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_buffer_allocate(size_bytes, &options, &buffer));
  return buffer;
}

static void check_report_has(int64_t since_mark, const char *words) {
  pt_report *report = NULL;
  CHECK_OK(pt_report_create(since_mark, &report));
  if (!strstr(pt_report_text(report), words)) fprintf(stderr, "%s\n", pt_report_text(report));
  CHECK(strstr(pt_report_text(report), words) != NULL);
  pt_report_destroy(report);
}

static void buffers_are_grouped_and_the_largest_row_is_first(void) {
  check_report_has(0, "No live buffers.\n\nIn use 0 B (peak 0 B), borrowed 0 B, cached 0 B.");
  pt_buffer *held[] = {named("frame", "a.c:1", 1000), named(NULL, NULL, 10),
                       named("mask", "a.c:1", 5000), named("frame", "a.c:1", 3000)};
  pt_buffer_retain(held[0]);
  pt_memory_set_limit(2000000);
  check_report_has(0, "4 buffers (9.0 kB) still alive:\n"
                      "  1 buffer named 'mask' (5.0 kB, pool), made at a.c:1, held by 1 native "
                      "reference\n"
                      "  2 buffers named 'frame' (4.0 kB, pool), made at a.c:1, held by 3 native "
                      "references\n"
                      "  1 buffer (10 B, pool), held by 1 native reference\n\n"
                      "In use 9.0 kB (peak 9.0 kB, limit 2.0 MB), borrowed 0 B, cached ");
  pt_memory_set_limit(-1);
  pt_buffer_release(held[0]);
  for (int i = 0; i < 4; i++) pt_buffer_release(held[i]);
}

static void the_leak_check_names_the_line_of_what_came_after_the_mark(void) {
  pt_buffer *earlier = named("weights", NULL, 100);
  const int64_t mark = pt_memory_mark();
  pt_buffer_release(named("scratch", PT_HERE, 100));
  CHECK_OK(pt_memory_check_leaks(mark));
  char line[40];
  (void)snprintf(line, sizeof line, "test_report.c:%d, held", __LINE__ + 1);
  pt_buffer *forgotten = named("frame", PT_HERE, 100);
  CHECK_FAILS(pt_memory_check_leaks(mark), PT_ERROR_STATE, line);
  CHECK(!strstr(pt_error_message(), "weights"));
  pt_buffer_release(forgotten);
  pt_buffer_release(earlier);
}

static void sizes_are_rounded_to_a_tenth_of_their_unit(void) {
  static const struct {
    int64_t size_bytes;
    const char *text;
  } cases[] = {{999, "(999 B,"},       {1049, "(1.0 kB,"},   {1051, "(1.1 kB,"},
               {999949, "(999.9 kB,"}, {999951, "(1.0 MB,"}, {1260000000, "(1.3 GB,"}};
  static char never_read[1];
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    pt_buffer *buffer = NULL;
    CHECK_OK(pt_buffer_wrap(never_read, cases[i].size_bytes, NULL, &buffer));
    CHECK_FAILS(pt_memory_check_leaks(0), PT_ERROR_STATE, cases[i].text);
    pt_buffer_release(buffer);
  }
}

static void a_paged_buffer_counts_for_its_pages_in_use(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 3 * MIB);
  CHECK_FAILS(pt_memory_check_leaks(0), PT_ERROR_STATE, "(0 B, paged)");
  pt_buffer_release(buffer);
}

static void a_long_list_of_long_names_is_cut_short_and_still_adds_up(void) {
  pt_buffer *held[80];
  char name[1000] = "";
  for (size_t i = 0; i < 400; i++) memcpy(name + 2 * i, "\xC3\xA9", 3);
  for (int i = 0; i < 80; i++) {
    (void)snprintf(name + 800, 200, "\x1B\x7F%03d", i);
    held[i] = named(name, name, 10);
  }
  check_report_has(0,
                   "\xC3\xA9??049, held by 1 native reference\n... and 300 B in 30 smaller rows.");
  check_report_has(0, "named '...\xC3\xA9");
  CHECK_FAILS(pt_memory_check_leaks(0), PT_ERROR_STATE, "... and 740 B in 74 smaller rows.");
  for (int i = 0; i < 80; i++) pt_buffer_release(held[i]);
}

int main(void) {
  RUN(buffers_are_grouped_and_the_largest_row_is_first);
  RUN(the_leak_check_names_the_line_of_what_came_after_the_mark);
  RUN(sizes_are_rounded_to_a_tenth_of_their_unit);
  RUN(a_paged_buffer_counts_for_its_pages_in_use);
  RUN(a_long_list_of_long_names_is_cut_short_and_still_adds_up);
  CHECK_FAILS(pt_report_create(0, NULL), PT_ERROR_ARGUMENT, "out_report");
  pt_report_destroy(NULL);
  return 0;
}
