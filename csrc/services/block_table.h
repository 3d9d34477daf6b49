/* Buffers by the address of their data, for a runtime that frees by address. It holds no references
 * and no lock. It belongs to the Python package and is not public API. */
#ifndef PYTENSOR_SERVICES_BLOCK_TABLE_H
#define PYTENSOR_SERVICES_BLOCK_TABLE_H

#include "pytensor/buffer.h"

/* Zeroed, it is empty. Its owner frees `slots`. */
typedef struct block_table {
  pt_buffer **slots;
  size_t capacity;
  size_t count;
} block_table;

/* False if there is no memory. */
bool block_table_insert(block_table *table, pt_buffer *block);
/* These two return NULL for an address that is not there. */
pt_buffer *block_table_find(const block_table *table, const void *data);
pt_buffer *block_table_remove(block_table *table, const void *data);

#endif
