/*
 * Takes one source's bytes out of CoreSight formatter frames. OpenCSD's own deformatter does not
 * report the driver's barriers, and is slow for a buffer that many CPUs share.
 */
#pragma once

#include "src/decode/fragments.h"

/* A zeroed struct is ready for a fragment's first frame. */
struct frame_reader {
    uint8_t id;      /* of the source that the next byte belongs to */
    size_t position; /* in the frames; it can lie within a frame */
};

/* The bytes of one source, from one frame. */
struct frame_part {
    bool is_barrier; /* the driver marks lost trace with this frame, which has no bytes */
    uint8_t id;
    uint8_t size;
    uint8_t bytes[FRAGMENT_FRAME_SIZE];
};

/* Reads up to the next change of ID, or the end of the frame. False if no whole frame is left. */
bool frame_reader_next(struct frame_reader *reader, const uint8_t *frames, size_t size,
                       struct frame_part *part);
