/* auxcap dump: a recording's packets. */
#include "src/report/dump.h"
#include "pmu/base/number.h"
#include "src/cli/open_recording.h"

#include <sys/stat.h>
#include <unistd.h>

static int look(struct recording *recording, const void *options, struct problems *problems)
{
    (void)problems;
    if (!recording->chunks.count)
        out_line(&standard_error, "%s holds no trace. \"auxcap summary\" shows what it has.",
                 recording->input.name);
    dump_recording(recording, options, &standard_output);
    return STATUS_OK;
}

/* Progress must not come between the lines, and a pipe may lead to a pager on the same screen. */
static bool writes_to_a_file(void)
{
    struct stat status;

    return fstat(standard_output.fd, &status) == 0 && !isatty(standard_output.fd) &&
           (S_ISREG(status.st_mode) || S_ISCHR(status.st_mode));
}

static int run(const struct arguments *arguments)
{
    const char *cpu_list = option_value(arguments, "--cpu");
    const char *limit = option_value(arguments, "--limit");
    struct cpuset cpus;
    struct dump_options options = {
        .cpus = cpu_list ? &cpus : NULL,
        .limit = UINT64_MAX,
        .json = option_value(arguments, "--json"),
        .with_info = true,
    };
    const struct reading reading = {&dump_command, .with_progress = writes_to_a_file(), &options,
                                    look};

    if (cpu_list && (!*cpu_list || !cpuset_parse(cpu_list, &cpus)))
        return usage_error(&dump_command, "--cpu needs a list such as 0,2-3, not \"%s\"", cpu_list);
    if (limit && !parse_number(limit, &options.limit))
        return usage_error(&dump_command, "--limit needs a number, not \"%s\"", limit);
    return with_recording(&reading, arguments);
}

const struct command dump_command = {
    .name = "dump",
    .operands = "[FILE]",
    .summary = "List a recording's packets, in perf's line format",
    .options =
        (const struct cli_option[]){
            {"--cpu", 'C', "LIST", "only these CPUs, such as 0,2-3"},
            {"--limit", 'n', "N", "stop after N packets"},
            RAW_OPTION,
            THREADS_OPTION,
            {"--json", 0, NULL, "write one JSON object for each packet"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
