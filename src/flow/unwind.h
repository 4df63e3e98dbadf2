/* Pops the frames that a branch leaves. A function returns false if no frame fits the branch. */
#pragma once

#include "src/flow/frames.h"

/* Pops the call that returns to the event's target. */
bool unwind_to_return_address(struct frames *frames, const struct flow_event *event);

/* Pops to a frame of the target's function, as after an exception or longjmp(). */
bool unwind_to_function(struct frames *frames, const struct flow_event *event);

/* The same, if this jump can lead there. The stack must not be empty. */
bool unwind_by_jump(struct frames *frames, const struct flow_event *event);

/* For a jump into a cold part whose function is not known. */
void unwind_to_cold_part(struct frames *frames, const struct flow_event *event,
                         bool is_from_other_binary);
