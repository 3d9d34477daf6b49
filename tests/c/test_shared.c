#include "memory_support.h"

#ifdef __linux__

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pt_buffer *mapped(int descriptor) {
  const pt_shared_options options = {sizeof options, .name = "received"};
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_shared_map(descriptor, &options, &buffer));
  return buffer;
}

/* As every memfd is made under vm.memfd_noexec. Kernels before 6.3 have no such seal. */
static void a_file_that_is_also_sealed_against_execution_is_accepted(void) {
  enum { NO_EXEC_SEAL = 8, ADD_SEALS = 1033, SIZE_SEALS = 7 };
  const int descriptor = (int)syscall(SYS_memfd_create, "test", NO_EXEC_SEAL);
  if (descriptor < 0) return;
  CHECK(ftruncate(descriptor, 4096) == 0 && fcntl(descriptor, ADD_SEALS, SIZE_SEALS) == 0);
  pt_buffer_release(mapped(descriptor));
  CHECK_EQUAL(close(descriptor), 0);
}

static void memory_that_is_already_here_is_the_same_root(void) {
  pt_buffer *buffer = allocated(pt_allocator_shared(), 100);
  const int received = dup(pt_shared_descriptor(buffer));
  CHECK(mapped(received) == buffer);
  CHECK_EQUAL(described(buffer).reference_count, 2);
  close(received);
  pt_buffer_release(buffer);
  pt_buffer_release(buffer);
}

static void a_descriptor_keeps_the_memory_and_maps_as_borrowed(void) {
  pt_buffer *buffer = allocated(pt_allocator_shared(), 5000);
  memset(pt_buffer_data(buffer), 7, 5000);
  const int own = pt_shared_descriptor(buffer);
  const int received = dup(own);
  CHECK(fcntl(own, F_GETFD) & FD_CLOEXEC);
  pt_buffer_release(buffer);
  CHECK_EQUAL(fcntl(own, F_GETFD), -1);

  CHECK(ftruncate(received, 0) != 0);
  buffer = mapped(received);
  close(received);
  CHECK(mapped(pt_shared_descriptor(buffer)) == buffer);
  pt_buffer_release(buffer);
  CHECK_EQUAL(pt_buffer_size_bytes(buffer), 5000);
  CHECK(is_filled_with(pt_buffer_data(buffer), 5000, 7));
  CHECK(totals().bytes_borrowed == 5000 && totals().bytes_in_use == 0);
  CHECK(!strcmp(described(buffer).allocator_name, "shared"));
  CHECK(!strcmp(described(buffer).name, "received"));
  pt_buffer_release(buffer);
}

static void another_process_writes_to_the_same_memory(void) {
  pt_buffer *buffer = allocated(pt_allocator_shared(), 100);
  (void)fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    const int received = dup(pt_shared_descriptor(buffer));
    pt_buffer_release(buffer);
    buffer = mapped(received);
    memset(pt_buffer_data(buffer), 9, 100);
    pt_buffer_release(buffer);
    _exit(0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  CHECK(is_filled_with(pt_buffer_data(buffer), 100, 9));
  pt_buffer_release(buffer);
}

static struct rlimit lowered(int resource, rlim_t value) {
  struct rlimit before;
  CHECK_EQUAL(getrlimit(resource, &before), 0);
  CHECK_EQUAL(setrlimit(resource, &(struct rlimit){value, before.rlim_max}), 0);
  return before;
}

static void running_out_of_descriptors_is_an_error(void) {
  const struct rlimit before = lowered(RLIMIT_NOFILE, 32);
  pt_buffer *buffers[33] = {0};
  int count = 0;
  while (count < 32 && try_allocate(pt_allocator_shared(), 1, false, &buffers[count]) == PT_OK) {
    count++;
  }
  CHECK(count > 0 && strstr(pt_error_message(), "out of file descriptors"));
  while (count > 0) pt_buffer_release(buffers[--count]);
  pt_buffer_release(allocated(pt_allocator_shared(), 1));
  CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &before), 0);
}

static void a_limit_on_file_size_is_an_error_and_not_a_signal(void) {
  const struct rlimit before = lowered(RLIMIT_FSIZE, 1 << 20);
  pt_buffer *buffer = NULL;
  const pt_status status = try_allocate(pt_allocator_shared(), MIB, false, &buffer);
  CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &before), 0);
  CHECK_FAILS(status, PT_ERROR_OUT_OF_MEMORY, "ulimit -f");
}

static void other_descriptors_and_buffers_are_refused(void) {
  pt_buffer *buffer = NULL;
  FILE *file = tmpfile();
  CHECK_FAILS(pt_shared_map(fileno(file), NULL, &buffer), PT_ERROR_ARGUMENT, "not that of");
  CHECK_FAILS(pt_shared_map(-1, NULL, &buffer), PT_ERROR_ARGUMENT, "descriptor -1");
  CHECK_FAILS(pt_shared_map(0, NULL, NULL), PT_ERROR_ARGUMENT, "out_buffer");
  CHECK_FAILS(pt_shared_map(0, &(pt_shared_options){0}, &buffer), PT_ERROR_ARGUMENT, "struct_size");
  (void)fclose(file);
  CHECK_EQUAL(pt_shared_descriptor(NULL), -1);
  buffer = allocated(NULL, 1);
  CHECK_EQUAL(pt_shared_descriptor(buffer), -1);
  pt_buffer_release(buffer);
}

int main(void) {
  RUN(a_file_that_is_also_sealed_against_execution_is_accepted);
  RUN(memory_that_is_already_here_is_the_same_root);
  RUN(a_descriptor_keeps_the_memory_and_maps_as_borrowed);
  RUN(another_process_writes_to_the_same_memory);
  RUN(running_out_of_descriptors_is_an_error);
  RUN(a_limit_on_file_size_is_an_error_and_not_a_signal);
  RUN(other_descriptors_and_buffers_are_refused);
  CHECK_EQUAL(live_count(), 0);
}

#else

static void the_refusal_says_what_is_needed(void) {
  pt_buffer *buffer = NULL;
  CHECK_FAILS(try_allocate(pt_allocator_shared(), 1, false, &buffer), PT_ERROR_STATE, "Linux");
  CHECK_FAILS(pt_shared_map(0, NULL, &buffer), PT_ERROR_STATE, "Linux");
}

int main(void) {
  RUN(the_refusal_says_what_is_needed);
}

#endif
