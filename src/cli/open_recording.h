/* The options and the steps that all commands that read a recording share. */
#pragma once

#include "src/cli/cli.h"
#include "src/trace/recording.h"

#define RAW_OPTION                                                              \
    {                                                                           \
        "--raw", 0, "FAMILY", "FILE is raw trace of that family, not perf.data" \
    }

#define THREADS_OPTION                                                           \
    {                                                                            \
        "--threads", 'j', "N", "decode on N threads (default: one for each CPU)" \
    }

struct reading_command {
    const struct command *command;
    bool with_sideband;
    struct sample_visitor samples; /* optional */
    bool with_progress;
    const void *context;

    /* Does the command's work. Returns the exit status, which applies if there was no error. */
    int (*process)(struct recording *recording, const void *context, struct problems *problems);
};

/*
 * Opens the file that the arguments name, calls process(), and reports problems. Returns the exit
 * status.
 */
int reading_command_run(const struct reading_command *reading, const struct arguments *arguments);

/* Returns false, after a usage error, if --symfs or --buildid-dir names no directory. */
bool cli_check_code_directories(const struct command *command, const struct arguments *arguments);

/* Whether charts may use more than ASCII. */
bool cli_locale_is_utf8(void);

/* Appends the IDs of a list such as "1234,1240". */
bool cli_parse_tids(const char *text, word_list *tids);
