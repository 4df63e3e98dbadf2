/* auxcap extract: bare trace, for tools that do not read perf.data. */
#include "src/report/extract.h"
#include "src/cli/open_recording.h"

static int look(struct recording *recording, const void *folder, struct problems *problems)
{
    extract_recording(recording, folder, &standard_output, problems);
    return STATUS_OK;
}

static int run(const struct arguments *arguments)
{
    const char *folder = option_value(arguments, "--output");
    const struct reading reading = {&extract_command, .with_progress = true, folder, look};

    if (!folder)
        return usage_error(&extract_command, "extract needs a folder to write to: -o DIR");
    return with_recording(&reading, arguments);
}

const struct command extract_command = {
    .name = "extract",
    .operands = "[FILE]",
    .summary = "Write the bare trace of each CPU or thread, for ptdump or trc_pkt_lister",
    .options =
        (const struct cli_option[]){
            {"--output", 'o', "DIR", "the folder to write to"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
