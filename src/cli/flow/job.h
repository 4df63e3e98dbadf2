/* What calls, report and convert share: their options, the recording and its binaries. */
#pragma once

#include "src/cli/open_recording.h"
#include "src/flow/flow.h"
#include "src/report/flow/profile.h"

/* clang-format off */
#define FLOW_OPTIONS \
    {"--tid", 't', "LIST", "only these threads, such as 1234,1240"}, \
    {"--cpu", 'C', "LIST", "only these CPUs, such as 0,2-3"}, \
    {"--time", 0, "FROM,TO", "only this span: timestamps, or offsets such as 10ms,25ms"}, \
    {"--function", 0, "NAME", "only the calls of this function, and the calls inside them"}, \
    {"--depth", 0, "N", "count deeper calls as their callers' own work"}, \
    {"--symfs", 0, "DIR", "look for the recorded files under this directory"}, \
    {"--buildid-dir", 0, "DIR", "the build ID cache, instead of ~/.debug"}, \
    {"--strict", 0, NULL, "exit with 3 if the result has gaps"}, \
    THREADS_OPTION
/* clang-format on */

struct flow_job {
    const struct arguments *arguments;
    struct recording *recording;
    struct binaries *binaries;
    struct call_filter filter;
    struct problems *problems;
};

struct flow_command {
    const struct command *command;
    bool with_progress;
    const void *options;

    /* Returns the exit status, which applies if there was no error. */
    int (*process)(const struct flow_job *job, const void *options);
};

int flow_command_run(const struct flow_command *command, const struct arguments *arguments);

/* As flow_open(), and refuses a filter that this trace cannot apply. */
bool flow_job_open(const struct flow_job *job, struct flow *flow);

/* After a run: reports gaps, and a filter that nothing passed. Returns the exit status. */
int flow_job_finish(const struct flow_job *job, const struct flow *flow);

/* Builds a sorted profile from the open flow. Reports and returns what flow_job_finish() does. */
int flow_job_build_profile(const struct flow_job *job, struct flow *flow, struct profile *profile,
                           bool by_time);

/* Leaves `value` alone if the option was not given. Returns false after a usage error. */
bool flow_option_number(const struct command *command, const struct arguments *arguments,
                        const char *name, uint64_t least, uint64_t most, uint64_t *value);
