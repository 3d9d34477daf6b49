/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define _FILE_OFFSET_BITS 64
#include "memory/memfd.h"

#include "base/fail.h"
#include "base/platform.h"

#if PT_CAN_SHARE_MEMORY

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memory/heap.h"
#include "memory/machine.h"

/* The kernel's values: C libraries before 2018 have no names for them. */
enum {
  CLOSE_ON_EXEC_AND_ALLOW_SEALS = 1 | 2,
  ADD_SEALS = 1033,
  GET_SEALS = 1034,
  SIZE_SEALS = 1 | 2 | 4,
  EXEC_SEAL = 32,
  POPULATE_WRITE = 23
};

#define SYSTEM_CALL(call) (pt_heap_fault_is_due() ? -1 : (call))

static pt_status refused(int64_t size_bytes) {
  if (errno == EMFILE || errno == ENFILE) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                   "out of file descriptors: each shared buffer keeps one open. Release some, take "
                   "views of one larger buffer, or raise the limit (ulimit -n).");
  }
  return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                 "out of shared memory: the system refused %" PRId64 " bytes (errno %d)",
                 size_bytes, errno);
}

static rlim_t most_file_bytes(void) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  (void)getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

static int create_file(void) {
  return (int)SYSTEM_CALL(syscall(SYS_memfd_create, "pytensor", CLOSE_ON_EXEC_AND_ALLOW_SEALS));
}

/* The kernel refuses neither of these: it would send SIGXFSZ, or kill processes to make room. */
static pt_status check_room(int64_t size_bytes) {
  if ((rlim_t)size_bytes > most_file_bytes()) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                   "out of shared memory: %" PRId64 " bytes would pass the limit of %" PRIu64
                   " on a file's size (ulimit -f)",
                   size_bytes, (uint64_t)most_file_bytes());
  }
  const int64_t available = pt_machine_available_bytes();
  if (size_bytes > available) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                   "out of shared memory: %" PRId64
                   " bytes are needed, and the machine has %" PRId64 " available",
                   size_bytes, available);
  }
  return PT_OK;
}

/* In steps, because some kernels undo the whole call when a signal arrives. */
static bool set_pages_aside(int descriptor, int64_t size_bytes) {
  const int64_t step_bytes = 2 << 20;
  for (int64_t done = 0; done < size_bytes;) {
    const int64_t length = size_bytes - done < step_bytes ? size_bytes - done : step_bytes;
    if (SYSTEM_CALL(fallocate(descriptor, 0, done, length)) == 0) {
      done += length;
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

pt_status pt_memfd_inspect(int descriptor, pt_memfd *out_file) {
  struct stat status;
  /* Under vm.memfd_noexec the kernel adds a seal of its own. Any other would forbid writing. */
  if ((fcntl(descriptor, GET_SEALS) & ~EXEC_SEAL) != SIZE_SEALS ||
      fstat(descriptor, &status) != 0 || status.st_size < PT_SPARE_BYTES) {
    return PT_FAIL(PT_ERROR_ARGUMENT, "descriptor %d is not that of a shared buffer", descriptor);
  }
  *out_file = (pt_memfd){descriptor, status.st_size, status.st_dev, status.st_ino, NULL};
  return PT_OK;
}

static bool map(pt_memfd *file) {
  errno = ENOMEM;
  if (file->size_bytes > PTRDIFF_MAX || pt_heap_fault_is_due()) return false;
  file->data =
      mmap(NULL, (size_t)file->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0);
  return file->data != MAP_FAILED;
}

static pt_status refuse_and_close(int descriptor, int64_t size_bytes) {
  const pt_status status = refused(size_bytes);
  (void)close(descriptor);
  return status;
}

pt_status pt_memfd_create(int64_t size_bytes, pt_memfd *out_file) {
  PT_TRY(check_room(size_bytes));
  const int descriptor = create_file();
  if (descriptor < 0) return refused(size_bytes);
  if (set_pages_aside(descriptor, size_bytes) &&
      SYSTEM_CALL(fcntl(descriptor, ADD_SEALS, SIZE_SEALS)) == 0 &&
      pt_memfd_inspect(descriptor, out_file) == PT_OK && map(out_file)) {
    /* Cheaper than a fault for each page. Kernels before 5.14 refuse, which costs only time. */
    (void)madvise(out_file->data, (size_t)size_bytes, POPULATE_WRITE);
    return PT_OK;
  }
  return refuse_and_close(descriptor, size_bytes);
}

int pt_memfd_create_filled(const char *data, int64_t size_bytes) {
  const int descriptor = (rlim_t)size_bytes > most_file_bytes() ? -1 : create_file();
  for (int64_t done = 0; descriptor >= 0 && done < size_bytes;) {
    const ssize_t written =
        SYSTEM_CALL(write(descriptor, data + done, (size_t)(size_bytes - done)));
    if (written <= 0) {
      (void)close(descriptor);
      return -1;
    }
    done += written;
  }
  return descriptor;
}

pt_status pt_memfd_open(pt_memfd *file) {
  file->descriptor = SYSTEM_CALL(fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0));
  if (file->descriptor < 0) return refused(file->size_bytes);
  return map(file) ? PT_OK : refuse_and_close(file->descriptor, file->size_bytes);
}

void pt_memfd_close(const pt_memfd *file) {
  (void)munmap(file->data, (size_t)file->size_bytes);
  (void)close(file->descriptor);
}

#else

static pt_status unsupported(void) {
  return PT_FAIL(PT_ERROR_STATE, "the 'shared' allocator needs Linux");
}

pt_status pt_memfd_create(int64_t size_bytes, pt_memfd *out_file) {
  (void)size_bytes;
  (void)out_file;
  return unsupported();
}

pt_status pt_memfd_inspect(int descriptor, pt_memfd *out_file) {
  (void)descriptor;
  (void)out_file;
  return unsupported();
}

pt_status pt_memfd_open(pt_memfd *file) {
  (void)file;
  return unsupported();
}

void pt_memfd_close(const pt_memfd *file) {
  (void)file;
}

#endif
