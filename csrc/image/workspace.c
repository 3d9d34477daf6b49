#include "image/workspace.h"

#include "memory/heap.h"

enum { MAX_KEPT_BYTES = 1 << 20 };

pt_workspace *pt_workspace_create(uint64_t size_bytes) {
  const uint64_t total = sizeof(pt_workspace) + size_bytes + (uint64_t)2 * PT_ROW_SLACK_BYTES;
  pt_workspace *workspace =
      pt_heap_allocate_zeroed(total < PTRDIFF_MAX ? (size_t)total : PTRDIFF_MAX);
  if (!workspace) return NULL;
  char *block = (char *)(workspace + 1);
  *workspace = (pt_workspace){block + -(uintptr_t)block % PT_ROW_SLACK_BYTES, size_bytes};
  return workspace;
}

pt_workspace *pt_workspace_take(pt_workspace_shelf *shelf, uint64_t size_bytes) {
  pt_workspace *workspace = NULL;
  for (int i = 0; i < PT_KEPT_WORKSPACES && !workspace; i++)
    workspace = atomic_exchange(&shelf->slots[i], NULL);
  if (workspace && workspace->capacity_bytes >= size_bytes) return workspace;
  pt_heap_free(workspace);
  return pt_workspace_create(size_bytes);
}

void pt_workspace_give_back(pt_workspace_shelf *shelf, pt_workspace *workspace) {
  for (int i = 0; i < PT_KEPT_WORKSPACES && workspace->capacity_bytes <= MAX_KEPT_BYTES; i++) {
    pt_workspace *empty = NULL;
    if (atomic_compare_exchange_strong(&shelf->slots[i], &empty, workspace)) return;
  }
  pt_heap_free(workspace);
}

void pt_workspace_clear_shelf(pt_workspace_shelf *shelf) {
  for (int i = 0; i < PT_KEPT_WORKSPACES; i++)
    pt_heap_free(atomic_exchange(&shelf->slots[i], NULL));
}
