/* A table of the process's shared roots, by inode, keeps one memory from being mapped twice:
 * overlap is decided by addresses, so two mappings would not be seen to meet. */
#include "pytensor/shared.h"

#include "base/fail.h"
#include "memory/buffer.h"
#include "memory/heap.h"
#include "memory/locks.h"
#include "memory/memfd.h"

#define BUCKET_COUNT 4096

/* A block's tag. The table holds no reference on the buffer, and hides it from leak checkers. */
typedef struct segment {
  pt_memfd file;
  pt_hidden buffer; /* zero until the segment is in the table */
  struct segment *next;
} segment;

static segment *buckets[BUCKET_COUNT];

static segment *segment_of(const pt_block *block) {
  return (segment *)block->tag;
}

static segment **bucket_of(const pt_memfd *file) {
  return &buckets[file->inode % BUCKET_COUNT];
}

/* A new reference on the root that has this file. If there is none, `candidate` becomes that root,
 * unless it is NULL. */
static pt_buffer *find_or_enter(const pt_memfd *file, pt_buffer *candidate) {
  pt_buffer *found = NULL;
  pt_lock(PT_LOCK_SHARED);
  for (const segment *known = *bucket_of(file); known && !found; known = known->next) {
    if (known->file.inode == file->inode && known->file.device == file->device &&
        pt_buffer_try_retain(pt_reveal(known->buffer))) {
      found = pt_reveal(known->buffer);
    }
  }
  if (!found && candidate) {
    segment *added = segment_of(&candidate->block);
    added->buffer = pt_hide(candidate);
    added->next = *bucket_of(file);
    *bucket_of(file) = added;
  }
  pt_unlock(PT_LOCK_SHARED);
  return found;
}

/* Takes over the file, which it closes on failure. */
static pt_status make_block(const pt_memfd *file, pt_block *out_block) {
  segment *made = pt_heap_allocate(sizeof *made);
  if (!made) {
    pt_memfd_close(file);
    return PT_ERROR_OUT_OF_MEMORY;
  }
  *made = (segment){.file = *file};
  *out_block = (pt_block){file->data, file->size_bytes, (intptr_t)made};
  return PT_OK;
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  (void)zeroed;
  pt_memfd file;
  PT_TRY(pt_memfd_create(size_bytes, &file));
  return make_block(&file, out_block);
}

static void attach(pt_buffer *buffer) {
  (void)find_or_enter(&segment_of(&buffer->block)->file, buffer);
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  (void)self;
  segment *gone = segment_of(block);
  if (gone->buffer) {
    pt_lock(PT_LOCK_SHARED);
    segment **link = bucket_of(&gone->file);
    while (*link != gone) link = &(*link)->next;
    *link = gone->next;
    pt_unlock(PT_LOCK_SHARED);
  }
  pt_memfd_close(&gone->file);
  pt_heap_free(gone);
}

pt_allocator *pt_allocator_shared(void) {
  static pt_allocator allocator = {.name = "shared",
                                   .device = {PT_DEVICE_CPU, 0},
                                   .allocate = allocate,
                                   .deallocate = deallocate,
                                   .attach = attach};
  return &allocator;
}

int pt_shared_descriptor(const pt_buffer *buffer) {
  if (!buffer || buffer->allocator != pt_allocator_shared()) return -1;
  return segment_of(&buffer->block)->file.descriptor;
}

pt_status pt_shared_map(int descriptor, const pt_shared_options *options, pt_buffer **out_buffer) {
  PT_REQUIRE(out_buffer);
  *out_buffer = NULL;
  pt_shared_options given;
  PT_TRY(pt_read_sized(options, "pt_shared_options", sizeof given, &given));
  pt_memfd file;
  PT_TRY(pt_memfd_inspect(descriptor, &file));
  *out_buffer = find_or_enter(&file, NULL);
  if (*out_buffer) return PT_OK;

  pt_block block;
  PT_TRY(pt_memfd_open(&file));
  PT_TRY(make_block(&file, &block));
  pt_buffer *mapped = NULL;
  const pt_status status =
      pt_buffer_borrow_block(pt_allocator_shared(), &block, given.name, given.origin, &mapped);
  if (status != PT_OK) {
    deallocate(NULL, &block);
    return status;
  }
  /* Another thread may have mapped it meanwhile. */
  pt_buffer *earlier = find_or_enter(&file, mapped);
  if (earlier) pt_buffer_release(mapped);
  *out_buffer = earlier ? earlier : mapped;
  return PT_OK;
}
