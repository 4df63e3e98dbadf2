/* The part of the command line that `check` and `record` share. */
#pragma once

#include "config/request.h"
#include "src/cli/cli.h"

/* clang-format off */
#define REQUEST_OPTIONS \
    {"--profile", 'p', "PROFILE", "the profile to use; options override it. A number is a --pid"}, \
    {"--event", 'e', "EVENT", "an event in perf's syntax, such as intel_pt/cyc/u; repeatable"}, \
    {"--output", 'o', "FILE", "the file to record to (default: " DEFAULT_FILE "; - for a pipe)"}
/* clang-format on */

/* False if the profile could not be read, which leaves nothing worth planning. */
bool request_from_arguments(struct request *request, const struct arguments *arguments,
                            struct problems *problems);
