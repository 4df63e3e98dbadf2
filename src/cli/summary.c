/* auxcap summary: the quick look, from a file. */
#include "src/report/summary.h"
#include "src/cli/reading.h"

static void look(struct recording *recording, const void *arguments)
{
    struct tally tally = tally_recording(recording, true);

    if (option_value(arguments, "--json"))
        summary_json(recording, &tally, &standard_output);
    else
        summary_text(recording, &tally, &standard_output);
    tally_free(&tally);
}

static int run(const struct arguments *arguments)
{
    return with_recording(&summary_command, arguments, look, arguments);
}

const struct command summary_command = {
    .name = "summary",
    .operands = "[FILE]",
    .summary = "Show what a recording holds, and what it lost",
    .options =
        (const struct cli_option[]){
            RAW_OPTION,
            {"--json", 0, NULL, "write JSON"},
            {0},
        },
    .max_operands = 1,
    .usage_status = STATUS_USAGE,
    .run = run,
};
