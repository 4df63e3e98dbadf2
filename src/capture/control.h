/* How a script steers a recording: perf's control protocol, and the line that says it is live. */
#pragma once

#include "config/options.h"

enum order {
    ORDER_NONE,
    ORDER_ENABLE,
    ORDER_DISABLE,
    ORDER_SNAPSHOT,
    ORDER_STOP,
    ORDER_PING,
};

/* A descriptor that is not in use is -1. */
struct control {
    int commands;
    int replies;
    int ready;
    char pending[128];
    size_t pending_size;
};

/* What is wrong with the form of --control's value, or NULL. The caller frees it. */
char *control_check(const char *text);

/* Call it before the command is forked, which then inherits none of them. Close it in any case. */
bool control_open(struct control *control, const struct record_options *options,
                  struct problems *problems);
void control_close(struct control *control);

/* The next command that has arrived. It does not wait, and itself answers one that is unknown. */
enum order control_next(struct control *control, struct problems *problems);
void control_reply(const struct control *control, bool done);

void control_say_ready(struct control *control);
