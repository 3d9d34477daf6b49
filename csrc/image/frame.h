/* Checking a frame's planes against its format. */
#ifndef PYTENSOR_IMAGE_FRAME_H
#define PYTENSOR_IMAGE_FRAME_H

#include "image/source.h"

/* The source borrows the memory of the frame's planes. The frame is complete, as pt_read_sized
 * leaves it. */
pt_status pt_source_from_frame(const pt_frame *frame, pt_source *out_source);

#endif
