/* What the commands that read a recording share. */
#pragma once

#include "src/cli/cli.h"
#include "src/trace/recording.h"

#define RAW_OPTION                                                               \
    {                                                                            \
        "--raw", 0, "FAMILY", "FILE is bare trace of that family, not perf.data" \
    }

#define THREADS_OPTION                                                              \
    {                                                                               \
        "--threads", 'j', "N", "decode on N threads (one for each CPU unless told)" \
    }

struct reading {
    const struct command *command;
    bool with_sideband;
    bool with_progress;
    const void *context;

    /* Returns the status, which counts if there was no error. */
    int (*look)(struct recording *recording, const void *context, struct problems *problems);
};

/* Opens the file that the arguments name, looks at it, and reports. Returns the status. */
int with_recording(const struct reading *reading, const struct arguments *arguments);

/* Shows how far a long reading has got, if standard error is a terminal. It always returns true. */
bool show_progress(uint64_t done, uint64_t total);

/* Takes that line off the screen again. */
void hide_progress(void);

/* Whether charts may use more than ASCII. */
bool locale_is_utf8(void);
