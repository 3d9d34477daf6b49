/* Requests are cut from the end of a mapped block. So its record stays where it is, and the part
 * that nothing has needed lately is at its start. */
#include "memory/free_blocks.h"

#include "memory/huge_pages.h"
#include "memory/size_class.h"
#include "memory/system.h"

/* Large sizes are rounded up by less than this share. */
#define LARGE_STEPS_PER_DOUBLING 16
/* How many blocks of one class a request looks at. */
#define MOST_TRIES 8

enum { BUCKET_BITS = 8 };

/* A block from the heap is in the first two kinds of list only. */
enum { BY_CLASS, BY_AGE, BY_START, BY_END, LIST_KINDS };

typedef struct list_links {
  pt_free_block *newer;
  pt_free_block *older;
} list_links;

/* Lives in the first bytes of the block that it describes. */
struct pt_free_block {
  pt_block block;
  int64_t idle_bytes; /* from its start: not taken since the last sweep */
  list_links links[LIST_KINDS];
};

_Static_assert(offsetof(pt_free_block, links) + BY_START * sizeof(list_links) <= PT_ALIGNMENT_BYTES,
               "what a heap block uses of its record must fit the smallest class");

typedef struct block_list {
  pt_free_block *newest;
  pt_free_block *oldest;
} block_list;

static struct {
  block_list classes[PT_CLASS_COUNT];
  block_list all;
  block_list starts[1 << BUCKET_BITS];
  block_list ends[1 << BUCKET_BITS];
  int64_t size_bytes;
} kept;

int64_t pt_free_blocks_bytes(void) {
  return kept.size_bytes;
}

int64_t pt_free_blocks_round_up(int64_t size_bytes) {
  if (size_bytes < PT_MAPPED_BYTES) return pt_class_size_bytes(pt_size_class(size_bytes));
  int64_t step_bytes = pt_system_page_bytes();
  while (step_bytes * 2 * LARGE_STEPS_PER_DOUBLING <= size_bytes) step_bytes *= 2;
  return pt_round_up(size_bytes, step_bytes);
}

static bool is_mapped(const pt_free_block *entry) {
  return pt_system_is_mapped(&entry->block);
}

static char *end_of(const pt_block *block) {
  return (char *)block->data + block->size_bytes;
}

static size_t bucket_of(const void *address) {
  const uint64_t mixed = (uint64_t)(uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15);
  return (size_t)(mixed >> (64 - BUCKET_BITS));
}

static void push(block_list *list, int kind, pt_free_block *entry) {
  entry->links[kind].newer = NULL;
  entry->links[kind].older = list->newest;
  *(list->newest ? &list->newest->links[kind].newer : &list->oldest) = entry;
  list->newest = entry;
}

static void unlink_from(block_list *list, int kind, pt_free_block *entry) {
  pt_free_block *newer = entry->links[kind].newer;
  pt_free_block *older = entry->links[kind].older;
  *(newer ? &newer->links[kind].older : &list->newest) = older;
  *(older ? &older->links[kind].newer : &list->oldest) = newer;
}

/* The lists that depend on a block's size. */
static inline void for_size_lists(void (*change)(block_list *, int, pt_free_block *),
                                  pt_free_block *entry) {
  change(&kept.classes[pt_size_class(entry->block.size_bytes)], BY_CLASS, entry);
  if (!is_mapped(entry)) return;
  change(&kept.starts[bucket_of(entry)], BY_START, entry);
  change(&kept.ends[bucket_of(end_of(&entry->block))], BY_END, entry);
}

static void add(const pt_block *block, int64_t idle_bytes) {
  pt_free_block *entry = block->data;
  entry->block = *block;
  entry->idle_bytes = idle_bytes;
  for_size_lists(push, entry);
  push(&kept.all, BY_AGE, entry);
  kept.size_bytes += block->size_bytes;
}

static pt_block take_whole(pt_free_block *entry) {
  for_size_lists(unlink_from, entry);
  unlink_from(&kept.all, BY_AGE, entry);
  kept.size_bytes -= entry->block.size_bytes;
  return entry->block;
}

/* The whole block, if it cannot be cut or has no more than this. */
static pt_block take_end(pt_free_block *entry, int64_t size_bytes) {
  if (!is_mapped(entry) || entry->block.size_bytes <= size_bytes) return take_whole(entry);
  for_size_lists(unlink_from, entry);
  entry->block.size_bytes -= size_bytes;
  if (entry->idle_bytes > entry->block.size_bytes) entry->idle_bytes = entry->block.size_bytes;
  for_size_lists(push, entry);
  kept.size_bytes -= size_bytes;
  return (pt_block){.data = end_of(&entry->block), .size_bytes = size_bytes};
}

static pt_free_block *starting_at(const void *address) {
  pt_free_block *entry = kept.starts[bucket_of(address)].newest;
  while (entry && entry->block.data != address) entry = entry->links[BY_START].older;
  return entry;
}

static pt_free_block *ending_at(const void *address) {
  pt_free_block *entry = kept.ends[bucket_of(address)].newest;
  while (entry && end_of(&entry->block) != address) entry = entry->links[BY_END].older;
  return entry;
}

void pt_free_blocks_put(const pt_block *block) {
  pt_block joined = *block;
  int64_t idle_bytes = 0;
  if (pt_system_is_mapped(block)) {
    pt_free_block *after = starting_at(end_of(block));
    pt_free_block *before = ending_at(block->data);
    if (after) joined.size_bytes += take_whole(after).size_bytes;
    if (before) {
      joined.data = before;
      joined.size_bytes += take_whole(before).size_bytes;
      idle_bytes = before->idle_bytes;
    }
  }
  add(&joined, idle_bytes);
}

/* A large block that cannot be cut still beats new pages, up to twice the size. */
static bool suits(const pt_free_block *entry, int64_t size_bytes) {
  const int64_t spare_bytes = entry->block.size_bytes - size_bytes;
  return spare_bytes >= 0 && (is_mapped(entry) || spare_bytes <= size_bytes);
}

/* From the smallest class that has one, the most recently freed: the CPU may still have it. */
static pt_free_block *find(int64_t size_bytes) {
  const int first = pt_size_class(size_bytes);
  const int last = size_bytes < PT_MAPPED_BYTES ? first : pt_size_class(kept.size_bytes + 1);
  for (int size_class = first; size_class <= last; size_class++) {
    pt_free_block *entry = kept.classes[size_class].newest;
    for (int tries = 0; entry && tries < MOST_TRIES; tries++) {
      if (suits(entry, size_bytes)) return entry;
      entry = entry->links[BY_CLASS].older;
    }
  }
  return NULL;
}

bool pt_free_blocks_take(int64_t size_bytes, pt_block *out_block) {
  pt_free_block *entry = find(size_bytes);
  if (!entry) return false;
  *out_block = size_bytes < PT_MAPPED_BYTES ? take_whole(entry) : take_end(entry, size_bytes);
  return true;
}

static void add_to_evicted(pt_block block, pt_free_block **evicted) {
  pt_free_block *entry = block.data;
  entry->block = block;
  entry->links[BY_AGE].older = *evicted;
  *evicted = entry;
}

pt_free_block *pt_free_blocks_evict(int64_t keep_bytes) {
  pt_free_block *evicted = NULL;
  if (keep_bytes < 0) keep_bytes = 0;
  while (kept.size_bytes > keep_bytes) {
    const int64_t excess_bytes = pt_round_up(kept.size_bytes - keep_bytes, pt_system_page_bytes());
    add_to_evicted(take_end(kept.all.oldest, excess_bytes), &evicted);
  }
  return evicted;
}

pt_free_block *pt_free_blocks_evict_idle(void) {
  pt_free_block *evicted = NULL;
  pt_free_block *older = NULL;
  for (pt_free_block *entry = kept.all.newest; entry; entry = older) {
    older = entry->links[BY_AGE].older;
    const int64_t used_bytes = entry->block.size_bytes - entry->idle_bytes;
    if (entry->idle_bytes == 0) {
      entry->idle_bytes = used_bytes;
      continue;
    }
    if (used_bytes > 0) {
      const pt_block used = take_end(entry, used_bytes);
      add(&used, used_bytes);
    }
    add_to_evicted(take_whole(entry), &evicted);
  }
  return evicted;
}

/* What is left at either end stays in the pool. */
static pt_block take_huge_pages(pt_free_block *entry, int64_t wanted_bytes) {
  const int64_t after_bytes = (int64_t)((uintptr_t)end_of(&entry->block) % PT_HUGE_PAGE_BYTES);
  const int64_t whole_bytes = (entry->block.size_bytes - after_bytes) & -PT_HUGE_PAGE_BYTES;
  if (!is_mapped(entry) || whole_bytes <= 0) return (pt_block){0};
  if (after_bytes > 0) {
    const pt_block after = take_end(entry, after_bytes);
    add(&after, 0);
  }
  return take_end(entry, whole_bytes < wanted_bytes ? whole_bytes : wanted_bytes);
}

/* From the smallest blocks, which are of the least use as they are. */
pt_free_block *pt_free_blocks_evict_huge_pages(int64_t wanted_bytes) {
  pt_free_block *evicted = NULL;
  wanted_bytes = pt_round_up(wanted_bytes, PT_HUGE_PAGE_BYTES);
  const int last = pt_size_class(kept.size_bytes + 1);
  for (int size_class = pt_size_class(PT_HUGE_PAGE_BYTES); size_class <= last; size_class++) {
    pt_free_block *newer = NULL;
    for (pt_free_block *entry = kept.classes[size_class].oldest; entry && wanted_bytes > 0;
         entry = newer) {
      newer = entry->links[BY_CLASS].newer;
      const pt_block pages = take_huge_pages(entry, wanted_bytes);
      if (pages.data) add_to_evicted(pages, &evicted);
      wanted_bytes -= pages.size_bytes;
    }
  }
  return evicted;
}

static void unmap(char *start, const char *end) {
  pt_system_deallocate(&(pt_block){.data = start, .size_bytes = end - start});
}

bool pt_free_blocks_move(pt_free_block *evicted, const pt_block *block) {
  char *to = block->data;
  while (evicted) {
    const pt_block pages = evicted->block;
    evicted = evicted->links[BY_AGE].older;
    for (char *from = pages.data; from < end_of(&pages); from += PT_HUGE_PAGE_BYTES) {
      const pt_move_outcome outcome = pt_huge_page_move(from, to);
      if (outcome == PT_MOVE_LOST) {
        unmap(block->data, to);
        unmap(to + PT_HUGE_PAGE_BYTES, end_of(block));
        unmap(from, end_of(&pages));
        pt_free_blocks_release(evicted);
        return false;
      }
      if (outcome == PT_NOT_MOVED) unmap(from, from + PT_HUGE_PAGE_BYTES);
      to += PT_HUGE_PAGE_BYTES;
    }
  }
  return true;
}

void pt_free_blocks_release(pt_free_block *evicted) {
  while (evicted) {
    const pt_block block = evicted->block;
    evicted = evicted->links[BY_AGE].older;
    pt_system_deallocate(&block);
  }
}
