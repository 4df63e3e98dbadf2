/* An alternative for each option of perf record that auxcap does not have. */
#include "src/cli/perf_options.h"

#include "pmu/base/text.h"

#define BRANCHES "Trace every branch with -p branches, or use --call-graph lbr"
#define DRAIN "Leave it out: auxcap decides when and where its threads read the buffers"
#define ONLY_PERF "Use perf record for this"
#define STAT "Use perf stat to count events"
#define SYNTH "Leave it out: auxcap always records the tasks and maps that a decoder needs"
#define TRACEPOINTS "Use perf record, which also records the tracepoints that this option filters"

static const struct {
    const char *short_form; /* "" if there is none */
    const char *long_form;
    const char *alternative;
} perf_options[] = {
    {"", "--affinity", DRAIN},
    {"", "--aio", DRAIN},
    {"", "--all-cgroups", ONLY_PERF},
    {"-b", "--branch-any", BRANCHES},
    {"-j", "--branch-filter", BRANCHES},
    {"", "--buildid-mmap", "Leave it out: build IDs are stored by default"},
    {"-G", "--cgroup", "Attach to the processes with --pid"},
    {"", "--clang-opt", ONLY_PERF},
    {"", "--clang-path", ONLY_PERF},
    {"", "--code-page-size", ONLY_PERF},
    {"-z", "--compression-level", "Compress the file afterwards, for example with zstd"},
    {"", "--data-page-size", ONLY_PERF},
    {"", "--debuginfod", "Leave it out: recording needs no debug files"},
    {"", "--dry-run", "Use \"auxcap check\" with the same arguments"},
    {"", "--exclude-perf", TRACEPOINTS},
    {"", "--group", "Put the events in braces: -e '{A,B}'"},
    {"-I", "--intr-regs", ONLY_PERF},
    {"", "--kernel-callchains", "Use -g with the modifier k, or perf record"},
    {"", "--mmap-flush", DRAIN},
    {"", "--namespaces", ONLY_PERF},
    {"", "--no-buffering", DRAIN},
    {"-i", "--no-inherit", "Use --per-thread or -t, which do not follow new tasks"},
    {"-n", "--no-samples", STAT},
    {"", "--no-switch-events", "Use --switch-events=off"},
    {"", "--no-timestamp", "Use --per-thread, which records no time unless the trace needs it"},
    {"", "--num-thread-synthesize", SYNTH},
    {"", "--off-cpu",
     "Use --switch-events, which records when each thread stops and starts to run"},
    {"-P", "--period",
     "Leave it out: each sample has its period with -F, and with -c the period is fixed"},
    {"", "--pfm-events", "Give the libpfm4 name to -e"},
    {"", "--proc-map-timeout", SYNTH},
    {"-R", "--raw-samples", ONLY_PERF},
    {"-r", "--realtime",
     "Leave it out: auxcap uses a real-time priority wherever that is permitted"},
    {"", "--running-time", STAT},
    {"", "--setup-filter", TRACEPOINTS},
    {"-s", "--stat", STAT},
    {"", "--strict-freq", "Leave it out: a frequency above the limit is always an error"},
    {"", "--switch-max-files", "Delete the older files with a script"},
    {"", "--switch-output-event", "Use --snapshot-on FUNCTION with --switch-output"},
    {"", "--synth", SYNTH},
    {"", "--tail-synthesize", SYNTH},
    {"", "--threads", DRAIN},
    {"", "--timestamp-boundary",
     "Leave it out: \"auxcap summary\" shows how long the recording is"},
    {"", "--timestamp-filename", "Put the time in the name: -o perf.data.$(date +%s)"},
    {"", "--transaction", ONLY_PERF},
    {"-u", "--uid", "Attach to the processes with --pid"},
    {"", "--user-callchains", "Use -g with the modifier u"},
    {"", "--user-regs", ONLY_PERF},
    {"", "--vmlinux", "Use --kcore, or give the file to perf report"},
};

const char *perf_option_alternative(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(perf_options); i++) {
        if (streq(option, perf_options[i].short_form) || streq(option, perf_options[i].long_form))
            return perf_options[i].alternative;
    }
    return NULL;
}
