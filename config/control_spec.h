/* The value of --control, in perf's syntax: fifo:CTL[,ACK] or fd:N[,M]. */
#pragma once

#include <stdbool.h>

struct control_spec {
    bool are_paths;
    char *first;        /* CTL; the caller frees it, also after a failure */
    const char *second; /* ACK, or NULL */
};

bool control_spec_parse(const char *text, struct control_spec *spec);

/* A message that says what is wrong with the value, or NULL. The caller frees the message. */
char *control_spec_check(const char *text);
