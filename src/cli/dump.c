/* auxcap dump: lists a recording's packets. */
#include "src/report/dump.h"
#include "pmu/base/number.h"
#include "src/cli/open_recording.h"
#include "src/cli/progress.h"

static int dump(struct recording *recording, const void *options, struct problems *problems)
{
    if (!recording->index.chunks.count)
        outbuf_line(&cli_stderr,
                    "%s holds no trace. \"auxcap summary\" shows what the file contains.",
                    recording->input.file.name);
    if (!dump_recording(recording, options, &cli_stdout))
        problem_fail(
            problems, recording->input.file.name,
            "no packet is known to belong to the threads of --tid. \"auxcap summary\" lists "
            "the threads. The threads in a per-CPU trace are known only with timestamps and "
            "context switches, or with context IDs");
    return STATUS_OK;
}

static int run(const struct arguments *arguments)
{
    const char *cpu_list = cli_option_value(arguments, "--cpu");
    const char *limit = cli_option_value(arguments, "--limit");
    const char *tids = cli_option_value(arguments, "--tid");
    const char *last = cli_option_value(arguments, "--last");
    struct cpuset cpus;
    struct dump_options options = {
        .cpus = cpu_list ? &cpus : NULL,
        .limit = UINT64_MAX,
        .json = cli_option_value(arguments, "--json"),
        .with_info = true,
    };
    const struct reading_command reading = {&dump_command, .with_sideband = tids,
                                            .with_progress = progress_is_apart_from_output(),
                                            .context = &options, .process = dump};

    if (cpu_list && (!*cpu_list || !cpuset_parse(cpu_list, &cpus)))
        return cli_usage_error(&dump_command, "--cpu needs a list such as 0,2-3, not \"%s\"",
                               cpu_list);
    if (limit && !number_parse(limit, &options.limit))
        return cli_usage_error(&dump_command, "--limit needs a number, not \"%s\"", limit);
    if (last && (!number_parse(last, &options.last) || !options.last))
        return cli_usage_error(&dump_command, "--last needs a number above 0, not \"%s\"", last);

    const int status =
        tids && !cli_parse_tids(tids, &options.tids)
            ? cli_usage_error(&dump_command, "--tid needs a list such as 1234,1240, not \"%s\"",
                              tids)
            : reading_command_run(&reading, arguments);
    free(options.tids.items);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .operands = "[FILE]",
    .summary = "List a recording's packets, in perf's line format",
    .options =
        (const struct cli_option[]){
            {"--cpu", 'C', "LIST", "only these CPUs, such as 0,2-3"},
            {"--tid", 't', "LIST", "only these threads, such as 1234,1240"},
            {"--last", 0, "N", "only the last N packets"},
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
