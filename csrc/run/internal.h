/* The Python package builds on more of this library than <pytensor/run.h> shows. Only the copy that
 * a wheel carries exports those functions, and they may change in any release. */
#ifndef PYTENSOR_RUN_INTERNAL_H
#define PYTENSOR_RUN_INTERNAL_H

#include "pytensor/run.h"

#ifdef PT_RUN_FOR_PYTHON
#define PT_RUN_INTERNAL PT_RUN_API
#else
#define PT_RUN_INTERNAL
#endif

#endif
