/* The version, the limits and the macros that the other headers share. */
#ifndef PYTENSOR_BASE_H
#define PYTENSOR_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_VERSION_MAJOR 0
#define PT_VERSION_MINOR 3
#define PT_VERSION_PATCH 0

#define PT_MAX_RANK 16
/* New memory starts at a multiple of this. */
#define PT_ALIGNMENT_BYTES 64
/* Readable bytes after the end of new memory: some runtimes' kernels read that far. */
#define PT_SPARE_BYTES 64

#if defined(PT_STATIC)
#define PT_API
#elif defined(_WIN32) && defined(PT_BUILDING)
#define PT_API __declspec(dllexport)
#elif defined(_WIN32)
#define PT_API __declspec(dllimport)
#else
#define PT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define PT_BEGIN_DECLS extern "C" {
#define PT_END_DECLS }
#else
#define PT_BEGIN_DECLS
#define PT_END_DECLS
#endif

PT_BEGIN_DECLS

/* The version of the library that is loaded, such as "0.3.0". The string is static. */
PT_API const char *pt_version(void);

PT_END_DECLS

#endif
