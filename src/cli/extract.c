/* auxcap extract: writes raw trace, for tools that do not read perf.data. */
#include "src/report/extract.h"
#include "src/cli/open_recording.h"

#include <signal.h>

static int extract(struct recording *recording, const void *folder, struct problems *problems)
{
    extract_recording(recording, folder, &cli_stdout, problems);
    return STATUS_OK;
}

static int run(const struct arguments *arguments)
{
    const char *folder = cli_option_value(arguments, "--output");
    const struct reading_command reading = {&extract_command, .with_progress = true, folder,
                                            extract};

    if (!folder)
        return cli_usage_error(&extract_command, "extract needs a directory to write to: -o DIR");
    signal(SIGXFSZ, SIG_IGN);
    return reading_command_run(&reading, arguments);
}

const struct command extract_command = {
    .name = "extract",
    .operands = "[FILE]",
    .summary = "Write the raw trace of each CPU or thread, for ptdump or trc_pkt_lister",
    .options =
        (const struct cli_option[]){
            {"--output", 'o', "DIR", "the directory to write to"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
