/* Finds the frame in which an exception or longjmp() lands. */
#pragma once

#include "src/flow/frames.h"

/*
 * The index of the frame that the event's jump leads back to. The stack must have a frame of the
 * target's function. If nothing tells the frames of a recursion apart, the innermost is chosen.
 */
uint32_t unwind_find_frame(const struct frames *frames, const struct flow_event *event);
