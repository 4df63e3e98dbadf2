/* What the commands that read a recording share. */
#pragma once

#include "src/cli/cli.h"
#include "src/report/recording.h"

#define RAW_OPTION                                                               \
    {                                                                            \
        "--raw", 0, "FAMILY", "FILE is bare trace of that family, not perf.data" \
    }

/* Opens the file that the arguments name, calls `look` on it, and reports. Returns the status. */
int with_recording(const struct command *command, const struct arguments *arguments,
                   void (*look)(struct recording *recording, const void *context),
                   const void *context);
