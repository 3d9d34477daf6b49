/* pytensor: the memory layer between a program's data and any inference runtime.
 *
 * These rules hold in every header.
 *
 * - A handle that comes back through an `out_` parameter is a new reference. The caller owns it and
 *   gives it up with the matching `_release`. Every `_retain` and `_release` is atomic and accepts
 *   NULL, and a handle may be released on any thread. A type with `_destroy` has one owner.
 * - Arguments are borrowed for the call, unless a function says that it takes them over. Strings
 *   and arrays are copied.
 * - A pointer that a function returns is borrowed from the handle and lives as long as it does.
 * - A function that returns `pt_status` changes nothing when it fails, except that it sets handles
 *   in `out_` parameters to NULL. `pt_error_message` then has the cause. It refuses a NULL that
 *   has no meaning; any other function takes NULL only where it says so.
 * - A struct that starts with `struct_size` may grow. Zero it and set that field to its `sizeof`.
 *   Zero is every field's default, and NULL in place of options means all the defaults.
 * - An enum may gain values. Treat any status but PT_OK as a failure.
 * - Every function may be called from any thread, and in the child of a `fork`. None aborts or
 *   prints.
 */
#ifndef PYTENSOR_PYTENSOR_H
#define PYTENSOR_PYTENSOR_H

#include "pytensor/account.h"
#include "pytensor/allocator.h"
#include "pytensor/arena.h"
#include "pytensor/base.h"
#include "pytensor/buffer.h"
#include "pytensor/copy.h"
#include "pytensor/dlpack.h"
#include "pytensor/dtype.h"
#include "pytensor/image.h"
#include "pytensor/memory.h"
#include "pytensor/paged.h"
#include "pytensor/recorder.h"
#include "pytensor/report.h"
#include "pytensor/shape.h"
#include "pytensor/shared.h"
#include "pytensor/status.h"
#include "pytensor/tensor.h"
#include "pytensor/view.h"

#endif
