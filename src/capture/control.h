/* perf's --control protocol, and the --ready-fd notification that recording has started. */
#pragma once

#include "config/options.h"

enum control_command {
    CONTROL_NONE,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
};

/* A descriptor that is not in use is -1. */
struct control {
    int commands;
    int replies;
    int ready;
    char pending[128];
    size_t pending_size;
};

/*
 * Call this before the command is forked, so that the command inherits none of the descriptors.
 * Call control_close() even after a failure.
 */
bool control_open(struct control *control, const struct record_options *options,
                  struct problems *problems);
void control_close(struct control *control);

/* Returns the next command without waiting. An unknown command gets an error reply here. */
enum control_command control_next(struct control *control, struct problems *problems);
void control_reply(const struct control *control, bool done);

void control_notify_ready(struct control *control);
