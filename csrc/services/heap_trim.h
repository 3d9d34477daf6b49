/* Part of resetting a model. It belongs to the Python package and is not public API. */
#ifndef PYTENSOR_SERVICES_HEAP_TRIM_H
#define PYTENSOR_SERVICES_HEAP_TRIM_H

/* Has malloc give its free pages back to the system. glibc otherwise keeps most of what a runtime
 * frees in blocks of under 32 MB, such as weights and activations. */
void heap_trim(void);

#endif
