/* Which way is up: from a frame's orientation and its strides, to how its rows lie in memory. */
#ifndef PYTENSOR_IMAGE_ORIENTATION_H
#define PYTENSOR_IMAGE_ORIENTATION_H

#include "image/source.h"

enum { PT_MAX_ORIENTATION = 8 };

/* Describes the source anew, with rows that run forwards through memory, and notes how the upright
 * picture differs from that. So a turned view and a frame that says it is turned are read alike.
 * `orientation` is from 0 to PT_MAX_ORIENTATION. No pixel moves. */
void pt_source_orient(pt_source *source, int orientation);

#endif
