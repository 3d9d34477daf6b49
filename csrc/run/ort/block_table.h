/* Buffers by the address of their data, for a runtime that frees by address. It holds no references
 * and no lock. */
#ifndef PYTENSOR_RUN_ORT_BLOCK_TABLE_H
#define PYTENSOR_RUN_ORT_BLOCK_TABLE_H

#include "pytensor/buffer.h"

/* Zeroed, it is empty. Its owner frees `slots`. */
typedef struct pt_block_table {
  pt_buffer **slots;
  size_t capacity;
  size_t count;
} pt_block_table;

/* False if there is no memory. */
bool pt_block_table_insert(pt_block_table *table, pt_buffer *block);
/* These two return NULL for an address that is not there. */
pt_buffer *pt_block_table_find(const pt_block_table *table, const void *data);
pt_buffer *pt_block_table_remove(pt_block_table *table, const void *data);

#endif
